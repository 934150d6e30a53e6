//! The tails of RISC-V's vector intrinsics. Most read no lane at or past their vector length, so such a lane may be
//! poison, as it is in the result of an intrinsic with no passthru operand.

use super::{Lane, Value};
use crate::{Function, Inst, Operand, Scalar, Type};

/// These read lanes past the vector length, or have none.
const READ_TAILS: &str = "vrgather vslidedown vmv.x.s vfmv.f.s vzip vunzip vpair vaes vsm3 vsm4 vsha vghsh vgmul";

/// A length from which on the call is sure to read no lane.
pub(super) fn tail_start(caller: &Function, inst: &Inst, arguments: &[Value]) -> Option<usize> {
    let name = inst.callee()?.as_str().strip_prefix("llvm.riscv.").filter(|name| name.starts_with('v'))?;
    if READ_TAILS.split(' ').any(|start| name.starts_with(start)) {
        return None;
    }
    let number = |(operand, value): (&Operand, &Value)| {
        value.lane(0).index().ok().filter(|_| matches!(caller.type_of(operand), Type::Scalar(Scalar::Int(_))))
    };
    let mut last = inst.operands.iter().rev().zip(arguments.iter().rev()).map(number);
    let length = last.next()??;
    // A constant may be a policy, which comes after the length.
    match (inst.operands.last()?.as_constant(), last.next().flatten()) {
        (Some(_), Some(before)) => Some(before.max(length)),
        _ => Some(length),
    }
}

/// Gives a value to each open lane of the tail.
pub(super) fn fill_tail(vector: Value, start: usize) -> Value {
    vector.map(&mut |index, lane| if index >= start && lane.bits().is_err() { Lane::number(0) } else { lane })
}

/// The tail of the result may be that of the first operand, and is open where that is. A scalar counts as one lane.
pub(super) fn reopen_tail(result: Value, first: &Value, start: usize) -> Value {
    result.map(&mut |index, lane| match first.lanes().get(index).map(Lane::bits) {
        Some(Err(nondeterministic)) if index >= start => Lane::Vague(nondeterministic),
        _ => lane,
    })
}
