//! `ppc_fp128` is the sum of two doubles, and LLVM does not say how it rounds. So the interpreter holds one as an
//! `fp128`, and only while it is finite, exact, and far enough from zero for both doubles to be normal.

use rustc_apfloat::{
    Float, FloatConvert, Status,
    ieee::{Double, Quad},
};

use super::{Lane, value::UNSPECIFIED};

const LEAST_EXPONENT: i32 = -900;
/// LLVM folds constants with this many bits.
const PRECISION: i32 = 106;

fn widen(double: Double) -> Quad {
    FloatConvert::<Quad>::convert(double, &mut false).value
}

/// The greater double and the lesser.
pub(super) fn split(number: Quad) -> Option<[Double; 2]> {
    let high: Double = number.convert(&mut false).value;
    let rest = (number - widen(high)).value;
    let low = FloatConvert::<Double>::convert(rest, &mut false);
    let is_near = number.to_bits().trailing_zeros() as i32 >= Quad::PRECISION as i32 - PRECISION;
    let is_usual = high.is_finite() && (number.is_zero() || number.ilogb() >= LEAST_EXPONENT);
    (is_usual && is_near && low.status == Status::OK).then_some([high, low.value])
}

/// The greater double is in the low half of the bits.
pub(super) fn from_bits(bits: u128) -> Lane {
    let [high, low] = [bits as u64, (bits >> 64) as u64].map(|it| Double::from_bits(it.into()));
    let sum = if low.is_zero() { Status::OK.and(widen(high)) } else { widen(high) + widen(low) };
    let is_canonical = sum.status == Status::OK && split(sum.value).is_some_and(|[first, _]| first.bitwise_eq(high));
    if is_canonical { Lane::number(sum.value.to_bits()) } else { UNSPECIFIED }
}
