//! Idioms of comparison and selection.

use irfuzz_ir::{BinaryOp::*, CastOp, Constant, FloatKind, IntPredicate, Op, Operand, Scalar, Type};

use super::parts::{any_operation, inputs, int, widening};
use crate::{
    constants::{ones, power_of_two},
    editor::Editor,
    rule::{Element, lanewise},
};

/// Two values and the result of comparing them. The second is often zero, which has instructions of its own.
fn comparison(editor: &mut Editor, ty: &Type) -> Option<(Operand, Operand, Operand)> {
    let a = editor.variable(ty);
    let b = if editor.random.percent(25) { Constant::zero(ty).into() } else { editor.operand(ty) };
    Some((a.clone(), b.clone(), editor.compare(a, b)?))
}

pub fn compare_select(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b, condition) = comparison(editor, ty)?;
    let other = lanewise(Element::Number).invent(&mut editor.random, editor.capabilities, std::slice::from_ref(ty))?;
    let (yes, no) = match editor.random.below(6) {
        0 | 1 => (a, b),
        2 => (editor.operand(ty), editor.operand(ty)),
        3 => (editor.constant(&other).into(), editor.constant(&other).into()),
        _ => (editor.unknown(&other), editor.operand(&other)),
    };
    if editor.random.flip() { editor.select(condition, yes, no) } else { editor.select(condition, no, yes) }
}

pub fn compare_extend(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (.., condition) = comparison(editor, ty)?;
    let bits = if ty.is_vector() { ty.scalar_bits()? } else { editor.random.one_of([8, 32, 32, 64]) };
    let integer = ty.with_scalar(Scalar::Int(bits));
    let extend = editor.random.one_of([CastOp::ZExt, CastOp::SExt, CastOp::SExt]);
    let extended = editor.cast(extend, condition, &integer)?;
    if editor.random.flip() {
        return Some(extended);
    }
    let other = editor.operand(&integer);
    let op = editor.random.one_of([Add, Sub, And, Or]);
    editor.binary(op, other, extended)
}

pub fn two_comparisons(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (.., first) = comparison(editor, ty)?;
    let (.., second) = comparison(editor, ty)?;
    let op = editor.random.one_of([And, And, Or, Or, Xor]);
    let both = editor.binary(op, first, second)?;
    let yes = editor.unknown(ty);
    let no = editor.operand(ty);
    editor.select(both, yes, no)
}

/// An operation whose inactive lanes keep an operand, another value or zero.
pub fn masked_operation(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let result = match editor.existing(ty).filter(|&id| editor.function[id].op != Op::Parameter && editor.random.flip())
    {
        Some(computed) => computed.into(),
        None => {
            let (a, b) = inputs(editor, ty);
            let op = any_operation(editor, ty);
            editor.binary(op, a, b)?
        }
    };
    let inst = &editor.function[result.as_value()?];
    let operand = inst.operands.iter().find(|it| inst.is_pure() && editor.function.type_of(it) == ty).cloned();
    let inactive = match (editor.random.below(3), operand) {
        (0, Some(operand)) => operand,
        (1, _) => Constant::zero(ty).into(),
        _ => editor.unknown(ty),
    };
    let mask = match ty.lanes().filter(|lanes| !lanes.scalable && lanes.count >= 8 && editor.random.flip()) {
        Some(lanes) => {
            let bits = editor.unknown(&Type::int(lanes.count));
            editor.cast(CastOp::BitCast, bits, &ty.mask())?
        }
        None if editor.random.flip() => comparison(editor, ty)?.2,
        None => editor.unknown(&ty.mask()),
    };
    editor.select(mask, result, inactive)
}

/// Saturates a wider value to the range of this type.
pub fn clamp(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bits = ty.scalar_bits()?;
    let (_, wide) = widening(editor, ty, 2)?;
    let steps = match editor.random.below(3) {
        0 => vec![("smin", ones(bits - 1)), ("smax", -power_of_two(bits - 1))],
        1 => vec![("smax", 0.into()), ("smin", ones(bits))],
        _ => vec![("umin", ones(bits))],
    };
    let mut value = match editor.random.percent(25) {
        true => {
            let kind = editor.random.one_of([FloatKind::Half, FloatKind::Float, FloatKind::Double]);
            let real = editor.unknown(&ty.with_scalar(Scalar::Float(kind)));
            editor.cast(if steps.len() == 1 { CastOp::FPToUI } else { CastOp::FPToSI }, real, &wide)?
        }
        false => editor.variable(&wide),
    };
    for (name, limit) in steps {
        value = editor.intrinsic(name, &wide, vec![value, int(&wide, limit)])?;
    }
    if editor.random.percent(80) { editor.cast(CastOp::Trunc, value, ty) } else { Some(value) }
}

pub fn absolute_value(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let value = editor.variable(ty);
    let negated = editor.binary(Sub, int(ty, 0), value.clone())?;
    let predicate = editor.random.one_of([IntPredicate::Slt, IntPredicate::Sgt]);
    let sign = editor.compute(Op::ICmp(predicate), vec![value.clone(), int(ty, 0)])?;
    editor.select(sign, negated, value)
}

/// A sum or a difference that stops at the end of its range, written with a comparison.
pub fn saturate(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let a = editor.variable(ty);
    let b = editor.operand(ty);
    let op = editor.random.one_of([Add, Sub]);
    let wrapped = editor.binary(op, a.clone(), b.clone())?;
    let (compared, limit) = if op == Add { (vec![wrapped.clone(), a], -1) } else { (vec![a, b], 0) };
    let has_wrapped = editor.compute(Op::ICmp(IntPredicate::Ult), compared)?;
    let result = editor.select(has_wrapped, int(ty, limit), wrapped)?;
    let narrow = ty.with_scalar(Scalar::Int(ty.scalar_bits()? / 2));
    if editor.random.percent(30) { editor.cast(CastOp::Trunc, result, &narrow) } else { Some(result) }
}

/// Choices of which each goes on from the one before, on comparisons of the same two values.
pub fn cascade(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b, first) = comparison(editor, ty)?;
    let second = editor.compare(a, b)?;
    let chosen = lanewise(Element::Number).invent(&mut editor.random, editor.capabilities, std::slice::from_ref(ty))?;
    let [yes, other, no] = [(); 3].map(|()| editor.operand(&chosen));
    let inner = editor.select(first, yes.clone(), no)?;
    let outer = editor.random.one_of([yes, other]);
    editor.select(second, outer, inner)
}
