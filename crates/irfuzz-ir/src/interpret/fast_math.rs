//! The fast-math flags.

use rustc_apfloat::Float;

use super::{
    Lane, Machine, Nondeterministic, Value, base_name,
    floats::number_in,
    value::{Computed, poison_if, unspecified_if},
    versions::SELECT_FLAGS_ONLY_ON_RESULT,
};
use crate::{BigInt, Flags, FloatKind, Inst, Op, Scalar};

/// These flags let LLVM rewrite an expression, with results that cannot be listed.
const REWRITING: Flags = Flags::REASSOC.union(Flags::ARCP).union(Flags::CONTRACT).union(Flags::AFN);

/// Under `nsz`, a zero may have either sign.
pub(super) fn open_zeros(flags: Flags, value: Value) -> Value {
    if !flags.contains(Flags::NSZ) {
        return value;
    }
    value.map_typed(&mut |scalar, _, lane| match scalar {
        Scalar::Float(kind) => Lane::over_alternatives([&lane], &mut |[lane]| with_either_zero(kind, lane)),
        _ => lane,
    })
}

fn with_either_zero(kind: FloatKind, lane: &Lane) -> Computed {
    if matches!(lane, Lane::Between(_)) || !number_in(kind, lane)?.is_zero() {
        return Ok(lane.clone());
    }
    Ok(Lane::one_of([Lane::number(0), Lane::Bits(BigInt::from(1) << (kind.bits() - 1))]))
}

impl Machine {
    /// What is left of an instruction's result under its fast-math flags.
    pub(super) fn relax(&self, inst: &Inst, operands: &[Value], result: Value) -> Value {
        if !inst.flags.intersects(Flags::FAST) {
            return result;
        }
        let spares_operands = inst.op == Op::Select && self.major >= SELECT_FLAGS_ONLY_ON_RESULT;
        let operands = if spares_operands { &[] } else { operands };
        let exact = result.clone();
        let check = |index: usize| {
            for value in operands.iter().chain([&exact]).flat_map(Value::leaves) {
                let Value::Lanes(Scalar::Float(kind), lanes) = value else { continue };
                let lanes = if lanes.len() == exact.lanes().len() { &lanes[index..=index] } else { lanes };
                lanes.iter().flat_map(Lane::alternatives).try_for_each(|lane| admit(inst.flags, *kind, lane))?;
            }
            unspecified_if(inst.flags.intersects(rewriting_flags(inst)))
        };
        open_zeros(inst.flags, result.map(&mut |index, lane| check(index).map(|()| lane).into()))
    }
}

fn admit(flags: Flags, kind: FloatKind, lane: &Lane) -> Result<(), Nondeterministic> {
    if matches!(lane, Lane::Between(_)) || !flags.intersects(Flags::NNAN | Flags::NINF) {
        return Ok(());
    }
    let number = number_in(kind, lane)?;
    poison_if(flags.contains(Flags::NNAN) && number.is_nan() || flags.contains(Flags::NINF) && number.is_infinite())
}

/// An instruction that only moves bits has nothing to rewrite.
fn rewriting_flags(inst: &Inst) -> Flags {
    let intrinsic = inst.callee().filter(|it| it.is_reserved()).map(|it| base_name(it.as_str()));
    match (&inst.op, intrinsic) {
        (Op::Select | Op::Phi | Op::FNeg, _) | (_, Some("fabs" | "copysign")) => Flags::empty(),
        (Op::FCmp(_), _) => Flags::REASSOC,
        _ => REWRITING,
    }
}
