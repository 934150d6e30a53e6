//! The fast-math flags.

use rustc_apfloat::Float;

use super::{
    Value,
    floats::number_in,
    value::{poison_if, unspecified_if},
};
use crate::{Flags, Scalar};

/// What is left of an instruction's result under its fast-math flags.
pub(super) fn relax(flags: Flags, operands: &[Value], result: Value) -> Value {
    if !flags.intersects(Flags::FAST) {
        return result;
    }
    let exact = result.clone();
    let check = |index: usize| {
        let values = operands.iter().chain([&exact]).flat_map(Value::leaves);
        for (value, kind) in
            values.filter_map(|it| if let Scalar::Float(kind) = it.scalar() { Some((it, kind)) } else { None })
        {
            let lanes = value.lanes();
            for lane in if lanes.len() == exact.lanes().len() { &lanes[index..=index] } else { lanes } {
                let number = number_in(kind, lane)?;
                poison_if(flags.contains(Flags::NNAN) && number.is_nan())?;
                poison_if(flags.contains(Flags::NINF) && number.is_infinite())?;
                unspecified_if(flags.contains(Flags::NSZ) && number.is_zero())?;
            }
        }
        unspecified_if(flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::CONTRACT | Flags::AFN))
    };
    result.map(&mut |index, lane| check(index).map(|()| lane).into())
}
