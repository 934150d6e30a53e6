//! The ends of a tree: constants, addresses of symbols, and operands that a check in C++ looks into.

use irfuzz_ir::{Attributes, BigInt, BinaryOp, CastOp, Constant, Lanes, Op, Operand, Scalar, Type};
use irfuzz_patterns::{Node, NodeOp};

use super::{
    Builder, coerce,
    kinds::{is_checked, is_literal, is_symbol},
};
use crate::{
    constants,
    editor::Editor,
    random::Random,
    restrictions,
    rule::{NUMBER, Rule, SCALAR_FLOAT, SCALAR_INT, VECTOR},
    strategies::operation::shift_amount,
};

/// The types that a leaf can have.
pub fn rule(node: &Node) -> Rule {
    match node.op {
        NodeOp::Named("ConstantFP" | "TargetConstantFP") => SCALAR_FLOAT,
        NodeOp::Named("BUILD_VECTOR") | NodeOp::AllOnes | NodeOp::AllZeros => VECTOR,
        _ if is_literal(node) || is_symbol(node) => SCALAR_INT,
        _ => NUMBER,
    }
}

/// A number for an immediate field, of which nothing is known.
pub fn immediate(random: &mut Random, bits: u32) -> BigInt {
    match random.below(10) {
        0..=1 => random.between(0..=3).into(),
        2 => random.between(0..=16).into(),
        3 => random.between(0..=bits.min(255)).into(),
        4 => (random.between(0..=16) << random.between(0..=4)).into(),
        _ => constants::integer(random, bits),
    }
}

fn constant(editor: &mut Editor, ty: &Type) -> Constant {
    match ty.scalar() {
        Some(Scalar::Int(bits)) if ty.is_scalar() || editor.random.percent(80) => {
            Constant::int(ty, immediate(&mut editor.random, bits))
        }
        // Conversions to fixed point fold these.
        Some(Scalar::Float(_)) if editor.random.percent(25) => {
            let exponent = editor.random.one_of([-16, -4, -1, 1, 4, 15]);
            constants::float_power_of_two(ty, exponent).expect("it is floating point")
        }
        Some(_) => editor.constant(ty),
        None => Constant::poison(ty),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn leaf(&mut self, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
        Some(match node.op {
            NodeOp::Integer(value) if ty.is_int() => Constant::int(ty, value).into(),
            NodeOp::Integer(value) => Constant::int(&Type::int(ty.scalar_bits().unwrap_or(64)), value).into(),
            NodeOp::AllOnes => Constant::int(&ty.with_scalar(Scalar::Int(ty.scalar_bits()?)), -1).into(),
            NodeOp::AllZeros => Constant::zero(ty).into(),
            NodeOp::Named("undef" | "poison") => Constant::poison(ty).into(),
            NodeOp::Named(name) if name.ends_with("FrameIndex") => editor.stack_slot(&Type::I64).into(),
            _ if is_symbol(node) => editor.global(&Type::I64).into(),
            NodeOp::Named("BUILD_VECTOR") if editor.random.percent(30) => splat_of_variable(editor, ty)?,
            NodeOp::Named(_) => constant(editor, ty).into(),
            NodeOp::Any if ty.bits().is_some() && restrictions::is_workable(ty) => {
                let is_shaped = editor.random.percent(if is_checked(node) { 85 } else { self.looseness });
                is_shaped.then(|| shaped(editor, ty)).flatten().unwrap_or_else(|| plain(editor, ty))
            }
            NodeOp::Any => plain(editor, ty),
            _ => return None,
        })
    }
}

/// A parameter, of which there may be any number.
pub fn plain(editor: &mut Editor, ty: &Type) -> Operand {
    // On a GPU, this makes a value the same for all threads.
    let is_uniform = editor.function.convention.is_some() && ty.is_scalar() && editor.random.percent(40);
    editor.function.add_param(ty.clone(), is_uniform.then_some("inreg").into_iter().collect::<Attributes>()).into()
}

fn splat_of_variable(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let scalar = plain(editor, &ty.lanes().and(ty.scalar())?.into());
    editor.splat(scalar, ty)
}

/// One of the shapes that instructions can fold into an operand.
fn shaped(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    use BinaryOp::*;
    let is_fixed_vector = ty.is_vector() && !ty.is_scalable();
    match editor.random.below(if is_fixed_vector { 19 } else { 16 }) {
        16.. => upper_half(editor, ty),
        0..=5 => Some(constant(editor, ty).into()),
        6 => Some(Constant::zero(ty).into()),
        7 => Some(editor.load(ty).into()),
        8..=9 if ty.is_vector() => splat_of_variable(editor, ty),
        10..=11 => extended(editor, ty),
        _ if ty.is_float() => {
            let value = plain(editor, ty);
            if editor.random.flip() {
                editor.compute(Op::FNeg, vec![value])
            } else {
                editor.intrinsic("fabs", ty, vec![value])
            }
        }
        8 if ty.scalar_bits() >= Some(32) => {
            let address = editor.address(&Type::I32);
            coerce(editor, address, ty)
        }
        12..=14 => {
            let value =
                editor.random.percent(30).then(|| extended(editor, ty)).flatten().unwrap_or_else(|| plain(editor, ty));
            let op = editor.random.one_of([Shl, Shl, LShr, AShr]);
            let amount = shift_amount(editor, ty)?;
            editor.binary(op, value, amount)
        }
        _ => {
            let op = editor.random.one_of([And, And, Add, Or, Xor]);
            let value = plain(editor, ty);
            let other = constant(editor, ty);
            editor.binary(op, value, other)
        }
    }
}

fn upper_half(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let Lanes { count, .. } = ty.lanes()?;
    let whole = plain(editor, &Type::Vector(Lanes { count: 2 * count, scalable: false }, ty.scalar()?));
    editor.lanes_of(whole, count..2 * count)
}

fn extended(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let cast = if ty.is_float() { CastOp::FPExt } else { editor.random.one_of([CastOp::ZExt, CastOp::SExt]) };
    let narrower = super::palette::NUMBERS[1..].iter().map(|&it| ty.with_scalar(it)).filter(|it| cast.converts(it, ty));
    let narrow = editor.random.pick_late(narrower)?;
    let value = plain(editor, &narrow);
    editor.cast(cast, value, ty)
}
