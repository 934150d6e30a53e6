//! Idioms of shifts and masks, with constants that are related to each other.

use irfuzz_ir::{BinaryOp::*, CastOp, IntPredicate, Op, Operand, Scalar, Type};

use super::parts::{any_operation, inputs, int};
use crate::{
    constants::{ones, power_of_two},
    editor::Editor,
    strategies::operation::shift_amount,
};

/// The position and length of a bit field.
fn field(editor: &mut Editor, ty: &Type) -> Option<(u32, u32)> {
    let bits = ty.scalar_bits()?;
    let start = editor.random.between(0..=bits - 1);
    let length = editor.random.between(1..=bits - start);
    let unit = editor.random.one_of([1, 1, 8, 16]).min(bits / 2);
    Some((start / unit * unit, length.next_multiple_of(unit).min(bits)))
}

/// A rotate, or a funnel shift of two values.
pub fn rotate(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bits = ty.scalar_bits()?;
    let high = editor.variable(ty);
    let low = if editor.random.percent(70) { high.clone() } else { editor.unknown(ty) };
    let (left, right) = if editor.random.percent(60) {
        let amount = editor.random.between(1..=bits - 1);
        (int(ty, amount), int(ty, bits - amount))
    } else {
        let amount = editor.unknown(ty);
        let negated = editor.binary(Sub, int(ty, 0), amount.clone())?;
        (editor.binary(And, amount, int(ty, bits - 1))?, editor.binary(And, negated, int(ty, bits - 1))?)
    };
    let high = editor.binary(Shl, high, left)?;
    let low = editor.binary(LShr, low, right)?;
    editor.binary(Or, high, low)
}

pub fn shift_and_mask(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bits = ty.scalar_bits()?;
    let (start, length) = field(editor, ty)?;
    let value = editor.variable(ty);
    let right = editor.random.one_of([LShr, AShr]);
    let steps = match editor.random.below(6) {
        0 => [(right, start.into()), (And, ones(length))],
        1 => [(And, ones(length)), (Shl, start.into())],
        2 => [(Shl, start.into()), (And, ones(length) << start)],
        3 => [(Shl, (bits - length).into()), (right, (bits - length).into())],
        4 => [(Shl, start.into()), (right, (bits - length).into())],
        _ => {
            // Most targets ignore the upper bits of a shift amount anyway.
            let amount = editor.unknown(ty);
            let shift = editor.random.one_of([Shl, LShr, AShr]);
            let amount = editor.binary(And, amount, int(ty, bits - 1))?;
            return editor.binary(shift, value, amount);
        }
    };
    steps.into_iter().try_fold(value, |value, (op, constant)| editor.binary(op, value, int(ty, constant)))
}

/// An operation whose second operand is extended, shifted or inverted.
pub fn shifted_operand(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, mut b) = inputs(editor, ty);
    let narrow = ty.with_scalar(Scalar::Int(editor.random.one_of([8, 16, 32])));
    if editor.random.percent(35) && narrow.scalar_bits() < ty.scalar_bits() {
        let part = editor.cast(CastOp::Trunc, b, &narrow)?;
        let extend = editor.random.one_of([CastOp::ZExt, CastOp::SExt]);
        b = editor.cast(extend, part, ty)?;
    }
    if editor.random.percent(80) {
        let shift = editor.random.one_of([Shl, Shl, LShr, AShr]);
        let amount = shift_amount(editor, ty)?;
        b = editor.binary(shift, b, amount)?;
    }
    if editor.random.percent(20) {
        b = editor.binary(Xor, b, int(ty, -1))?;
    }
    let op = editor.random.one_of([Add, Add, Sub, And, Or, Xor]);
    editor.binary(op, a, b)
}

pub fn field_insert(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (start, length) = field(editor, ty)?;
    let (base, mut new) = inputs(editor, ty);
    let mask = if editor.random.percent(75) { int(ty, ones(length) << start) } else { editor.unknown(ty) };
    if editor.random.flip() {
        new = editor.binary(Shl, new, int(ty, start))?;
    }
    let inverse = editor.binary(Xor, mask.clone(), int(ty, -1))?;
    let kept = editor.binary(And, base, inverse)?;
    let new = editor.binary(And, new, mask)?;
    editor.binary(Or, kept, new)
}

/// A value combined with a close relative of itself or of another, such as `x & (x - 1)` or `x | ~y`.
pub fn trick(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (x, y) = inputs(editor, ty);
    let mut relative = match editor.random.below(6) {
        0 => editor.binary(Add, x.clone(), int(ty, -1))?,
        1 => editor.binary(Add, x.clone(), int(ty, 1))?,
        2 => editor.binary(Sub, int(ty, 0), x.clone())?,
        3 => editor.binary(Shl, int(ty, 1), y)?,
        4 => editor.binary(Shl, int(ty, -1), y)?,
        _ => y,
    };
    if editor.random.flip() {
        relative = editor.binary(Xor, relative, int(ty, -1))?;
    }
    let op = editor.random.one_of([And, And, Or, Xor]);
    let result = editor.binary(op, x, relative)?;
    if editor.random.percent(25) { editor.binary(Xor, result, int(ty, -1)) } else { Some(result) }
}

pub fn test(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (start, length) = field(editor, ty)?;
    let value = editor.variable(ty);
    let mask = match editor.random.below(4) {
        0 => int(ty, power_of_two(start)),
        1 => int(ty, ones(length) << start),
        2 => editor.unknown(ty),
        _ => {
            let position = editor.unknown(ty);
            editor.binary(Shl, int(ty, 1), position)?
        }
    };
    let masked = editor.binary(And, value, mask.clone())?;
    let predicate = editor.random.one_of([IntPredicate::Eq, IntPredicate::Ne]);
    let expected = editor.random.one_of([int(ty, 0), int(ty, 0), mask]);
    editor.compute(Op::ICmp(predicate), vec![masked, expected])
}

/// A value from two halves, or the halves of a value, each used apart.
pub fn halves(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bits = ty.scalar_bits()?;
    let wide = Some(ty.with_scalar(Scalar::Int(2 * bits))).filter(|_| bits <= 64)?;
    let (low, high) = inputs(editor, ty);
    let low = editor.cast(CastOp::ZExt, low, &wide)?;
    let high = editor.cast(CastOp::ZExt, high, &wide)?;
    let high = editor.binary(Shl, high, int(&wide, bits))?;
    let mut whole = editor.binary(Or, high, low)?;
    if editor.random.flip() {
        return Some(whole);
    }
    let op = any_operation(editor, ty);
    let other = editor.operand(&wide);
    whole = editor.binary(op, whole, other)?;
    editor.cast(CastOp::Trunc, whole.clone(), ty)?;
    let upper = editor.binary(LShr, whole, int(&wide, bits))?;
    editor.cast(CastOp::Trunc, upper, ty)
}

/// The bits of one value or of another, in the form that the optimiser prefers.
pub fn merge(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b) = inputs(editor, ty);
    let mask = editor.operand(ty);
    let difference = editor.binary(Xor, a, b.clone())?;
    let chosen = editor.binary(And, difference, mask)?;
    editor.binary(Xor, chosen, b)
}

/// Masks, tests and choices of constants that use each other's results more than once, as code for flags does.
pub fn flags(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let mut values = vec![editor.variable(ty)];
    for _ in 0..editor.random.between(3..=6) {
        let last = values.last()?.clone();
        let constant = Operand::from(editor.constant(ty));
        let earlier = editor.random.pick(&values[..values.len() - 1]).cloned();
        let next = match editor.random.below(4) {
            0 => {
                let predicate = editor.random.one_of([IntPredicate::Eq, IntPredicate::Ne]);
                let is_clear = editor.compute(Op::ICmp(predicate), vec![last, int(ty, 0)])?;
                let extend = editor.random.one_of([CastOp::ZExt, CastOp::ZExt, CastOp::SExt]);
                editor.cast(extend, is_clear, ty)?
            }
            1 => {
                let bound = editor.operand(ty);
                let condition = editor.compare(last, bound)?;
                let otherwise = earlier.filter(|_| editor.random.percent(30));
                editor.select(condition, constant, otherwise.unwrap_or(int(ty, 0)))?
            }
            2 => editor.binary(And, last, constant)?,
            _ => {
                let op = editor.random.one_of([Or, Or, Xor, Add, And]);
                editor.binary(op, last, earlier.unwrap_or(constant))?
            }
        };
        values.push(next);
    }
    values.pop()
}
