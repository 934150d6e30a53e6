//! The generic nodes that no one instruction of IR stands for, or whose operands have types of their own.

use irfuzz_ir::{BinaryOp::*, CastOp, Constant, Flags, Lanes, Op, Operand, Scalar, Type};
use irfuzz_patterns::{Node, NodeOp};

use super::{
    Builder,
    builder::Site,
    kinds::{self, name},
    value_type,
};
use crate::{constants::ones, editor::Editor, masks};

pub fn negate<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let value = builder.operand(editor, site.child(0), &site.ty)?;
    editor.compute(Op::FNeg, vec![value])
}

pub fn freeze<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let value = builder.operand(editor, site.child(0), &site.ty)?;
    editor.compute(Op::Freeze, vec![value])
}

pub fn rotate<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let value = builder.operand(editor, site.child(0), &site.ty)?;
    let amount = builder.shift(editor, site.child(1), &site.ty)?;
    editor.intrinsic(
        if name(site.node) == "rotl" { "fshl" } else { "fshr" },
        &site.ty,
        vec![value.clone(), value, amount],
    )
}

fn doubled(ty: &Type) -> Option<Type> {
    Some(ty.with_scalar(Scalar::Int(2 * ty.scalar_bits()?)))
}

/// The high half of a product, an average or an absolute difference.
pub fn in_double_width<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let name = name(site.node);
    let wide = doubled(&site.ty)?;
    let [left, right] = [0, 1].map(|position| {
        let narrow = builder.operand(editor, site.child(position), &site.ty)?;
        editor.cast(if name.ends_with('s') { CastOp::SExt } else { CastOp::ZExt }, narrow, &wide)
    });
    let result = match &name[..name.len() - 1] {
        "mulh" => {
            let product = editor.binary(Mul, left?, right?)?;
            editor.binary(LShr, product, Constant::int(&wide, site.ty.scalar_bits()?))
        }
        "abd" => {
            let difference = editor.binary(Sub, left?, right?)?;
            editor.intrinsic("abs", &wide, vec![difference, Constant::zero(&Type::BOOL).into()])
        }
        average => {
            let sum = editor.binary(Add, left?, right?)?;
            let one = Constant::int(&wide, 1);
            let rounded = if average == "avgceil" { editor.binary(Add, sum, one.clone())? } else { sum };
            editor.binary(LShr, rounded, one)
        }
    };
    editor.cast(CastOp::Trunc, result?, &site.ty)
}

pub fn saturate<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let bits = site.ty.scalar_bits()?;
    let wide = doubled(&site.ty)?;
    let limits = match name(site.node) {
        "truncate_ssat_s" => vec![("smax", !ones(bits - 1)), ("smin", ones(bits - 1))],
        "truncate_ssat_u" => vec![("smax", ones(0)), ("smin", ones(bits))],
        _ => vec![("umin", ones(bits))],
    };
    let mut value = builder.operand(editor, site.child(0), &wide)?;
    for (bound, limit) in limits {
        value = editor.intrinsic(bound, &wide, vec![value, Constant::int(&wide, limit).into()])?;
    }
    editor.cast(CastOp::Trunc, value, &site.ty)
}

pub fn extend_in_place<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let stated = match site.child(1).op {
        NodeOp::Type(name) => value_type(name, editor.capabilities),
        NodeOp::Integer(bits) => u32::try_from(bits).ok().map(Type::int),
        _ => None,
    };
    let narrow = site
        .ty
        .with_scalar(Scalar::Int(stated.and_then(|it| it.scalar_bits()).unwrap_or(editor.random.one_of([8, 16, 32]))));
    let (cast, promise) =
        if name(site.node) == "AssertZext" { (CastOp::ZExt, "zeroext") } else { (CastOp::SExt, "signext") };
    let value = if name(site.node).starts_with("Assert") && narrow.is_scalar() {
        editor.function.add_param(narrow, [promise].into_iter().collect()).into()
    } else {
        let wide = builder.operand(editor, site.child(0), &site.ty)?;
        editor.cast(CastOp::Trunc, wide, &narrow)?
    };
    editor.cast(cast, value, &site.ty)
}

/// Gives an `i1`, or a vector with the lanes of `like`.
fn comparison<'a>(
    builder: &mut Builder<'a>,
    editor: &mut Editor<'a>,
    nodes: [&Node; 3],
    like: &Type,
) -> Option<Operand> {
    let [left, right, condition] = nodes;
    let typed = if builder.type_of(left).is_some() { left } else { right };
    let condition = if let NodeOp::Condition(name) = condition.op { Some(name) } else { None };
    let is_strict = editor.function.attributes.has("strictfp");
    let ty = builder.operand_type(editor, typed, like, |ty| {
        ty.lanes() == like.lanes()
            && (ty.is_float() || !is_strict)
            && condition.is_none_or(|it| predicate_of(it, ty).is_some())
    })?;
    let (op, ignores_nans) = match condition {
        Some(condition) => predicate_of(condition, &ty)?,
        None => (editor.comparison(&ty), false),
    };
    let operands = vec![builder.operand(editor, left, &ty)?, builder.operand(editor, right, &ty)?];
    let result = editor.compute(op, operands)?;
    editor.function[result.as_value()?].flags.set(Flags::NNAN, ignores_nans);
    if ignores_nans && is_strict {
        editor.require_attribute(r#""no-nans-fp-math"="true""#);
    }
    Some(result)
}

pub fn compare<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let like = builder.type_of(site.child(0)).unwrap_or(site.ty.clone());
    let result = comparison(builder, editor, [0, 1, 2].map(|it| site.child(it)), &like)?;
    // A mask that no one asks for as such would have its lanes taken apart.
    if site.node.ty.is_some() && site.ty.lanes() == like.lanes() && like.is_vector() {
        super::coerce(editor, result, &site.ty)
    } else {
        Some(result)
    }
}

/// The node itself, or often a comparison if the tree leaves it open.
fn condition<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
    match node.op {
        NodeOp::Any if node.label.is_none() && editor.random.percent(35) => {
            comparison(builder, editor, [node.child(0); 3], ty)
        }
        NodeOp::Named("setcc") => comparison(builder, editor, [0, 1, 2].map(|it| node.child(it)), ty),
        _ => builder.operand(editor, node, ty),
    }
}

pub fn select<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let (condition, first) = match name(site.node) {
        "select_cc" => (comparison(builder, editor, [0, 1, 4].map(|it| site.child(it)), &Type::BOOL)?, 2),
        "select" => (condition(builder, editor, site.child(0), &Type::BOOL)?, 1),
        _ => (condition(builder, editor, site.child(0), &site.ty.mask())?, 1),
    };
    let [yes, no] = [first, first + 1].map(|position| builder.operand(editor, site.child(position), &site.ty));
    editor.select(condition, yes?, no?)
}

pub fn branch<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let condition = match name(site.node) {
        "br_cc" => comparison(builder, editor, [2, 3, 1].map(|it| site.child(it)), &Type::BOOL)?,
        _ => condition(builder, editor, site.child(1), &Type::BOOL)?,
    };
    super::branch(editor, condition)
}

fn lane<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, node: &Node, vector: &Type) -> Option<Operand> {
    let count = vector.lanes()?.count as usize;
    match node.op {
        NodeOp::Named(_) if kinds::is_literal(node) => Some(
            builder.with_gene(editor, node, |_, editor| Constant::int(&Type::I64, editor.random.below(count)).into()),
        ),
        NodeOp::Any if editor.random.flip() => Some(editor.lane_index(vector, &Type::I64)),
        _ => builder.operand(editor, node, &builder.type_of(node).unwrap_or(Type::I64)),
    }
}

pub fn extract_element<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let holds = |vector: &Type| vector.is_vector() && vector.scalar() == site.ty.scalar();
    let ty = builder.type_of(site.child(0)).or_else(|| builder.operand_type(editor, site.child(0), &site.ty, holds))?;
    let operands = vec![builder.operand(editor, site.child(0), &ty)?, lane(builder, editor, site.child(1), &ty)?];
    editor.compute(Op::ExtractElement, operands)
}

pub fn insert_element<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let vector = builder.operand(editor, site.child(0), &site.ty)?;
    let element = builder.operand(editor, site.child(1), &site.ty.scalar()?.into())?;
    let lane = lane(builder, editor, site.child(2), &site.ty)?;
    editor.compute(Op::InsertElement, vec![vector, element, lane])
}

pub fn build_vector<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let count =
        if name(site.node) == "scalar_to_vector" { 1 } else { Some(site.ty.lanes()?.count).filter(|&it| it <= 32)? };
    (0..count).try_fold(Constant::poison(&site.ty).into(), |vector, lane| {
        let element = builder.operand(editor, site.child(lane as usize), &site.ty.scalar()?.into())?;
        editor.compute(Op::InsertElement, vec![vector, element, Constant::int(&Type::I64, lane).into()])
    })
}

pub fn splat<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    match builder.operand(editor, site.child(0), &site.ty.scalar()?.into())? {
        Operand::Constant(constant) => Some(constant.splat(&site.ty).into()),
        variable => editor.splat(variable, &site.ty),
    }
}

pub fn shuffle<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let mask = masks::any(&mut editor.random, site.ty.lanes()?, site.ty.lanes()?);
    let [first, second] = [0, 1].map(|position| builder.operand(editor, site.child(position), &site.ty));
    editor.compute(Op::ShuffleVector, vec![first?, second?, mask.into()])
}

/// How many times `part` fits into `whole`, if that is twice or more.
fn times(part: &Type, whole: &Type) -> Option<u32> {
    let few = part.lanes()?;
    let many = whole.lanes()?;
    let fits = part.scalar() == whole.scalar() && many.count % few.count == 0 && few.scalable <= many.scalable;
    (fits && few != many).then(|| many.count / few.count)
}

/// The first lane of a part, which must be a multiple of its length.
fn start(editor: &mut Editor, node: &Node, part: &Type, whole: &Type) -> Option<Operand> {
    let length = part.lanes()?.count;
    let places = times(part, whole)?;
    let place = if let NodeOp::Integer(lane) = node.op {
        u32::try_from(lane).ok()? / length
    } else {
        editor.random.between(0..=places - 1)
    };
    (place < places).then(|| Constant::int(&Type::I64, place * length).into())
}

fn resized(ty: &Type, count: impl Fn(u32) -> u32) -> Option<Type> {
    let lanes = ty.lanes().map(|lanes| Lanes { count: count(lanes.count), ..lanes }).filter(|lanes| lanes.count > 0)?;
    Some(Type::Vector(lanes, ty.scalar()?))
}

pub fn extract_subvector<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let twice = resized(&site.ty, |count| 2 * count)?;
    let whole = builder.type_of(site.child(0)).unwrap_or(twice);
    let arguments =
        vec![builder.operand(editor, site.child(0), &whole)?, start(editor, site.child(1), &site.ty, &whole)?];
    editor.intrinsic("vector.extract", &site.ty, arguments)
}

pub fn insert_subvector<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let whole = &site.ty;
    let part = builder.type_of(site.child(1)).or_else(|| resized(whole, |count| count / 2))?;
    if name(site.node) == "concat_vectors" {
        let lanes = part.lanes().filter(|_| times(&part, whole) == Some(2))?;
        let [low, high] = [0, 1].map(|position| builder.operand(editor, site.child(position), &part));
        if !lanes.scalable {
            return editor.compute(Op::ShuffleVector, vec![low?, high?, masks::of(0..2 * lanes.count).into()]);
        }
        return [(low?, 0), (high?, lanes.count)].into_iter().try_fold(
            Constant::poison(whole).into(),
            |vector, (half, lane)| {
                editor.intrinsic("vector.insert", whole, vec![vector, half, Constant::int(&Type::I64, lane).into()])
            },
        );
    }
    let outer = builder.operand(editor, site.child(0), whole)?;
    let inner = builder.operand(editor, site.child(1), &part)?;
    let start = start(editor, site.child(2), &part, whole)?;
    editor.intrinsic("vector.insert", whole, vec![outer, inner, start])
}

pub fn extend_low_lanes<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let count = site.ty.lanes()?.count;
    let fits = |ty: &Type| {
        ty.is_int()
            && ty.lanes().is_some_and(|it| it.count > count && !it.scalable)
            && ty.scalar_bits() < site.ty.scalar_bits()
    };
    let ty = builder.operand_type(editor, site.child(0), &site.ty, fits)?;
    let whole = builder.operand(editor, site.child(0), &ty)?;
    let low = editor.lanes_of(whole, 0..count)?;
    editor.cast(if name(site.node).starts_with("sign") { CastOp::SExt } else { CastOp::ZExt }, low, &site.ty)
}

/// What a `setcc` with this condition, such as `setult`, is in IR. One that ignores NaNs also gives `true`.
pub fn predicate_of(condition: &str, ty: &Type) -> Option<(Op, bool)> {
    let relation = condition.trim_start_matches("set");
    if !ty.is_float() {
        return Some((Op::ICmp(relation.parse().or_else(|_| format!("s{relation}").parse()).ok()?), false));
    }
    let spelling = match relation {
        "o" => "ord",
        "uo" => "uno",
        other => other,
    };
    let plain = spelling.parse().map(|predicate| (Op::FCmp(predicate), false));
    plain.or_else(|_| format!("o{relation}").parse().map(|predicate| (Op::FCmp(predicate), true))).ok()
}
