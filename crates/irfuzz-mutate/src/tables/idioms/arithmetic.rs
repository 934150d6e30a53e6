//! Idioms of arithmetic.

use irfuzz_ir::{BinaryOp::*, CastOp, IntPredicate, Op, Operand, Scalar, Type};

use super::parts::{any_operation, inputs, int, narrowing, widening};
use crate::{constants, editor::Editor};

pub fn multiply_add(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (mut a, mut b) = inputs(editor, ty);
    if let Some((extend, wide)) = widening(editor, ty, 2).filter(|_| editor.random.flip()) {
        (a, b) = (editor.cast(extend, a, &wide)?, editor.cast(extend, b, &wide)?);
    }
    let product = editor.binary(Mul, a, b)?;
    let total = editor.unknown(&editor.type_of(&product));
    let op = editor.random.one_of([Add, Sub]);
    editor.binary(op, total, product)
}

/// With each of the negations that instructions can absorb.
pub fn fused_multiply_add(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let maybe_negate = |editor: &mut Editor, value: Operand| {
        if editor.random.percent(30) { editor.compute(Op::FNeg, vec![value]) } else { Some(value) }
    };
    let (a, b) = inputs(editor, ty);
    let c = editor.unknown(ty);
    let a = maybe_negate(editor, a)?;
    let c = maybe_negate(editor, c)?;
    let result = match editor.random.one_of(["fma", "fma", "fmuladd", ""]) {
        "" => {
            let product = editor.binary(FMul, a, b)?;
            let op = editor.random.one_of([FAdd, FSub]);
            let sum = editor.binary(op, product.clone(), c)?;
            for step in [&product, &sum] {
                editor.function[step.as_value()?].flags |= irfuzz_ir::Flags::CONTRACT;
            }
            sum
        }
        name => editor.intrinsic(name, ty, vec![a, b, c])?,
    };
    maybe_negate(editor, result)
}

/// Includes widening operations, and the high half of a product.
pub fn extend_operate_truncate(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let factor = editor.random.one_of([2, 2, 2, 4]);
    let (extend, wide) = widening(editor, ty, factor)?;
    let (a, b) = inputs(editor, ty);
    let a = editor.cast(extend, a, &wide)?;
    let b = if editor.random.percent(75) { editor.cast(extend, b, &wide)? } else { editor.operand(&wide) };
    let op = if editor.random.percent(30) { Mul } else { any_operation(editor, ty) };
    let mut result = if editor.random.flip() { editor.binary(op, a, b)? } else { editor.binary(op, b, a)? };
    if editor.random.percent(35) {
        return Some(result);
    }
    if editor.random.percent(60) {
        let bits = ty.scalar_bits()?;
        let amount = editor.random.one_of([bits, bits, bits - 1, 3]);
        let shift = editor.random.one_of([LShr, AShr]);
        if editor.random.percent(25) {
            result = editor.binary(Add, result, int(&wide, constants::power_of_two(amount - 1)))?;
        }
        result = editor.binary(shift, result, int(&wide, amount))?;
    }
    editor.cast(CastOp::Trunc, result, ty)
}

pub fn average(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (extend, wide) = widening(editor, ty, 2)?;
    let (a, b) = inputs(editor, ty);
    let a = editor.cast(extend, a, &wide)?;
    let b = editor.cast(extend, b, &wide)?;
    let mut sum = editor.binary(Add, a, b)?;
    if editor.random.flip() {
        sum = editor.binary(Add, sum, int(&wide, 1))?;
    }
    let half = editor.binary(LShr, sum, int(&wide, 1))?;
    editor.cast(CastOp::Trunc, half, ty)
}

pub fn absolute_difference(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b) = inputs(editor, ty);
    let (max, min) = editor.random.one_of([("smax", "smin"), ("umax", "umin")]);
    let larger = editor.intrinsic(max, ty, vec![a.clone(), b.clone()])?;
    let smaller = editor.intrinsic(min, ty, vec![a, b])?;
    let mut result = editor.binary(Sub, larger, smaller)?;
    if let Some((_, wide)) = widening(editor, ty, 2).filter(|_| editor.random.flip()) {
        result = editor.cast(CastOp::ZExt, result, &wide)?;
    }
    let total = editor.operand(&editor.type_of(&result));
    editor.binary(Add, total, result)
}

pub fn carry(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let (a, b) = inputs(editor, ty);
    let op = editor.random.one_of([Add, Sub]);
    let low = editor.binary(op, a.clone(), b.clone())?;
    let compared = if op == Add { vec![low.clone(), a] } else { vec![a, b] };
    let carry = editor.compute(Op::ICmp(IntPredicate::Ult), compared)?;
    let carry = editor.cast(CastOp::ZExt, carry, ty)?;
    let other = editor.operand(ty);
    let high = editor.unknown(ty);
    let high = editor.binary(op, high, other)?;
    editor.store(low);
    editor.binary(op, high, carry)
}

pub fn remainder_test(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let value = editor.variable(ty);
    let op = editor.random.one_of([URem, SRem]);
    let divisor = editor.random.one_of([3, 4, 6, 7, 10, 100, -5]);
    let remainder = editor.binary(op, value, int(ty, divisor))?;
    let predicate = editor.random.one_of([IntPredicate::Eq, IntPredicate::Ne]);
    let expected = editor.random.one_of([0, 0, 1]);
    editor.compute(Op::ICmp(predicate), vec![remainder, int(ty, expected)])
}

/// Conversions with rounding or a fixed-point scale folded in, and there and back again.
pub fn convert(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bits = editor.random.one_of([ty.scalar_bits()?.min(64), 32, 64]);
    let integer = ty.with_scalar(Scalar::Int(bits));
    let (to_int, to_float) = editor.random.one_of([(CastOp::FPToSI, CastOp::SIToFP), (CastOp::FPToUI, CastOp::UIToFP)]);
    let scale = constants::float_power_of_two(ty, editor.random.between(1..=12) as i32)?;
    if editor.random.percent(25) {
        let value = editor.unknown(&integer);
        let value = editor.cast(to_float, value, ty)?;
        return editor.binary(FDiv, value, scale);
    }
    let value = editor.variable(ty);
    let value =
        match editor.random.one_of(["floor", "ceil", "trunc", "round", "roundeven", "rint", "scale", "scale", "widen"])
        {
            "scale" => editor.binary(FMul, value, scale)?,
            "widen" => {
                let (extend, wide) = widening(editor, ty, 2)?;
                let value = editor.cast(extend, value, &wide)?;
                let other = editor.unknown(&wide);
                let op = any_operation(editor, ty);
                let result = editor.binary(op, value, other)?;
                return editor.cast(narrowing(ty), result, ty);
            }
            name => editor.intrinsic(name, ty, vec![value])?,
        };
    let converted = match editor.random.below(4) {
        0 => editor.intrinsic(&format!("{to_int}.sat"), &integer, vec![value])?,
        _ => editor.cast(to_int, value, &integer)?,
    };
    if editor.random.percent(20) { editor.cast(to_float, converted, ty) } else { Some(converted) }
}

pub fn reciprocal(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let mut steps = vec![editor.variable(ty)];
    if editor.random.flip() {
        steps.push(editor.intrinsic("sqrt", ty, vec![steps[0].clone()])?);
    }
    steps.push(editor.binary(FDiv, constants::float_power_of_two(ty, 0)?, steps.last()?.clone())?);
    for step in &steps[1..] {
        editor.function[step.as_value()?].flags = irfuzz_ir::Flags::FAST;
    }
    steps.pop()
}

/// Divisions that share a divisor, and so a reciprocal or one instruction.
pub fn shared_divisor(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let dividend = editor.variable(ty);
    let divisor = editor.operand(ty);
    if ty.is_int() {
        let [quotient, remainder] = editor.random.one_of([[UDiv, URem], [SDiv, SRem]]);
        editor.binary(quotient, dividend.clone(), divisor.clone())?;
        return editor.binary(remainder, dividend, divisor);
    }
    let quotients = [dividend, editor.unknown(ty), editor.unknown(ty)].map(|dividend| {
        let quotient = editor.binary(FDiv, dividend, divisor.clone())?;
        editor.function[quotient.as_value()?].flags |= irfuzz_ir::Flags::ARCP;
        Some(quotient)
    });
    quotients.into_iter().last()?
}
