//! Idioms of vectors.

use irfuzz_ir::{BinaryOp, CastOp, Constant, Op, Operand, Scalar, Type};

use super::parts::{any_operation, inputs, int, lane, narrowing, widening};
use crate::{editor::Editor, masks};

/// An operation with a scalar, one lane or a broadcast load as its second operand.
pub fn splat_operand(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let vector = editor.variable(ty);
    let element = Type::Scalar(ty.scalar()?);
    let scalar = match editor.random.below(4) {
        0 => editor.load(&element).into(),
        1 => {
            let other = editor.unknown(ty);
            let index = editor.random.between(0..=ty.lanes()?.count - 1);
            lane(editor, other, index)?
        }
        _ => editor.unknown(&element),
    };
    let splat = editor.splat(scalar, ty)?;
    let op = any_operation(editor, ty);
    match editor.random.below(8) {
        0 => Some(splat),
        1 => editor.compare(vector, splat),
        2 => editor.binary(op, splat, vector),
        _ => editor.binary(op, vector, splat),
    }
}

pub fn build(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = ty.lanes()?.count;
    let element = Type::Scalar(ty.scalar()?);
    let mut vector: Operand =
        editor.random.one_of([Constant::poison(ty), Constant::poison(ty), Constant::zero(ty)]).into();
    let source = editor.random.percent(30).then(|| editor.variable(ty));
    for index in 0..editor.random.one_of([1, 2, count, count]).min(count).min(8) {
        let value = match &source {
            Some(source) => {
                let from = editor.random.between(0..=count - 1);
                lane(editor, source.clone(), from)?
            }
            None => editor.operand(&element),
        };
        vector = editor.compute(Op::InsertElement, vec![vector, value, int(&Type::I64, index)])?;
    }
    Some(vector)
}

/// A scalar operation on the first lane of a vector register.
pub fn first_lane(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b) = inputs(editor, ty);
    let op = any_operation(editor, ty);
    let x = lane(editor, a.clone(), 0)?;
    let y = if editor.random.flip() { lane(editor, b, 0)? } else { lane(editor, a.clone(), 1)? };
    let result = editor.binary(op, x, y)?;
    if editor.random.percent(70) {
        editor.compute(Op::InsertElement, vec![a, result, int(&Type::I64, 0)])
    } else {
        Some(result)
    }
}

/// An operation on neighbouring lanes, or one that alternates from lane to lane.
pub fn pairwise(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = ty.lanes()?.count;
    let (a, b) = inputs(editor, ty);
    let (add, subtract) = if ty.is_int() { (BinaryOp::Add, BinaryOp::Sub) } else { (BinaryOp::FAdd, BinaryOp::FSub) };
    if editor.random.percent(30) {
        let difference = editor.binary(subtract, a.clone(), b.clone())?;
        let sum = editor.binary(add, a, b)?;
        let mask = masks::of((0..count).map(|lane| lane + lane % 2 * count));
        return editor.compute(Op::ShuffleVector, vec![difference, sum, mask.into()]);
    }
    let mut every_other = |first| {
        editor.compute(
            Op::ShuffleVector,
            vec![a.clone(), b.clone(), masks::of((0..count).map(|lane| 2 * lane + first)).into()],
        )
    };
    let even = every_other(0)?;
    let odd = every_other(1)?;
    let op = editor.random.one_of([add, add, subtract]);
    editor.binary(op, even, odd)
}

/// A widening operation on the low, high, even or odd lanes.
pub fn widen_half(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let half = Some(ty.lanes()?.count / 2).filter(|&half| half > 0)?;
    let (extend, wide) = widening(editor, &Type::Vector(ty.lanes()?.with_count(half), ty.scalar()?), 2)?;
    let (first, step) = editor.random.one_of([(0, 1), (half, 1), (half, 1), (0, 2), (1, 2)]);
    let part = |editor: &mut Editor| {
        let whole = editor.unknown(ty);
        let part = editor.lanes_of(whole, (0..half).map(|lane| first + step * lane))?;
        editor.cast(extend, part, &wide)
    };
    let b = part(editor)?;
    let op = any_operation(editor, ty);
    let a = if editor.random.percent(65) { part(editor)? } else { editor.operand(&wide) };
    editor.binary(op, a, b)
}

/// A narrowed vector as the upper half of another.
pub fn narrow_and_join(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = ty.lanes()?.count;
    let (_, wide) = widening(editor, ty, 2)?;
    let narrowed = |editor: &mut Editor, value| editor.cast(narrowing(ty), value, ty);
    let (a, b) = inputs(editor, &wide);
    let high = narrowed(editor, a)?;
    let low = if editor.random.flip() { narrowed(editor, b)? } else { editor.unknown(ty) };
    editor.compute(Op::ShuffleVector, vec![low, high, masks::of(0..2 * count).into()])
}

/// The sum of widened lanes, of their products, or of their distances.
pub fn dot_product(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let factor = editor.random.one_of([2, 4, 4]);
    let (extend, wide) = widening(editor, ty, factor)?;
    let (a, b) = inputs(editor, ty);
    let mut terms = editor.cast(extend, a, &wide)?;
    if editor.random.percent(70) {
        let b = editor.cast(extend, b, &wide)?;
        let op = editor.random.one_of([BinaryOp::Mul, BinaryOp::Mul, BinaryOp::Sub]);
        terms = editor.binary(op, terms, b)?;
        if op == BinaryOp::Sub {
            terms = editor.intrinsic("abs", &wide, vec![terms, int(&Type::BOOL, 0)])?;
        }
    }
    editor.intrinsic("vector.reduce.add", &wide.scalar()?.into(), vec![terms])
}

/// One bit from each lane, and perhaps a test for none or all.
pub fn mask_to_bits(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let a = editor.variable(ty);
    let b = editor.operand(ty);
    let mask = editor.compare(a, b)?;
    let integer = Type::Scalar(Scalar::Int(ty.lanes()?.count));
    let bits = editor.cast(CastOp::BitCast, mask, &integer)?;
    match editor.random.below(3) {
        0 => Some(bits),
        choice => editor.compare(bits, int(&integer, 1 - choice as i32)),
    }
}

/// A reduction of lanes whose upper bits are known, or of a comparison.
pub fn narrow_reduction(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let vector = editor.variable(ty);
    let lanes = match editor.random.below(3) {
        0 => editor.compare(vector, Constant::zero(ty))?,
        1 => editor.binary(BinaryOp::LShr, vector, int(ty, ty.scalar_bits()? - 1))?,
        _ => {
            let mask = editor.random.one_of([1, 15, 255]);
            editor.binary(BinaryOp::And, vector, int(ty, mask))?
        }
    };
    let name = editor.random.one_of(["add", "add", "or", "and", "xor", "umax", "smin"]);
    editor.intrinsic(&format!("vector.reduce.{name}"), &editor.type_of(&lanes).scalar()?.into(), vec![lanes])
}
