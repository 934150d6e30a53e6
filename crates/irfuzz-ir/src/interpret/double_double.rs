//! `ppc_fp128` is the sum of two doubles, and LLVM does not say how it rounds. So the interpreter holds an exact one as
//! an `fp128`, and an inexact one as an interval. Either must be finite, and far enough from zero for both doubles to be
//! normal.

use rustc_apfloat::{
    Float, FloatConvert, Status,
    ieee::{Double, Quad},
};

use super::{Lane, value::UNSPECIFIED};

const LEAST_EXPONENT: i32 = -900;
/// LLVM folds constants with this many bits.
const PRECISION: i32 = 106;
/// An inexact operation gets this many bits right. Its library routines lose up to three of the 106.
const ACCURACY: i32 = 100;
/// A pair that needs more bits than the format's precision is held with this many.
const READING_ACCURACY: i32 = 110;

fn widen(double: Double) -> Quad {
    FloatConvert::<Quad>::convert(double, &mut false).value
}

/// The greater double and the lesser of the nearest pair.
pub(super) fn nearest_pair(number: Quad) -> [Double; 2] {
    let high: Double = number.convert(&mut false).value;
    [high, (number - widen(high)).value.convert(&mut false).value]
}

fn is_in_range(number: Quad) -> bool {
    nearest_pair(number)[0].is_finite() && !number.is_zero() && number.ilogb() >= LEAST_EXPONENT
}

/// The pair that is exactly the number.
pub(super) fn split(number: Quad) -> Option<[Double; 2]> {
    let is_near = number.to_bits().trailing_zeros() as i32 >= Quad::PRECISION as i32 - PRECISION;
    (is_near && (number.is_zero() || is_in_range(number))).then(|| nearest_pair(number))
}

/// The result of an inexact operation, if the exact one lies between these.
pub(super) fn approximate(ends: [Quad; 2]) -> Lane {
    widened(ends, ACCURACY)
}

fn widened([least, most]: [Quad; 2], accuracy: i32) -> Lane {
    let error = least.abs().maximum(most.abs()).scalbn(-accuracy);
    let ends = [(least - error).value, (most + error).value];
    let is_usable = ends.into_iter().all(is_in_range) && ends[0].is_negative() == ends[1].is_negative();
    if is_usable { Lane::Between(ends.map(Quad::to_bits).into()) } else { UNSPECIFIED }
}

/// The greater double is in the low half of the bits.
pub(super) fn from_bits(bits: u128) -> Lane {
    let [high, low] = [bits as u64, (bits >> 64) as u64].map(|it| Double::from_bits(it.into()));
    let sum = if low.is_zero() { Status::OK.and(widen(high)) } else { widen(high) + widen(low) };
    match split(sum.value) {
        _ if !nearest_pair(sum.value)[0].bitwise_eq(high) => UNSPECIFIED,
        Some(_) if sum.status == Status::OK => Lane::number(sum.value.to_bits()),
        _ => widened([sum.value; 2], READING_ACCURACY),
    }
}
