//! Binary fractions of any size, for the floating-point operations that are easiest to do exactly and round once.

use rustc_apfloat::{Float, Status, StatusAnd, ieee::Quad};

use crate::BigInt;

/// Beyond this power of two, every format has overflowed or underflowed.
const FARTHEST: i64 = 100_000;

/// `mantissa` times two to the power of `exponent`.
pub(super) struct Exact {
    mantissa: BigInt,
    exponent: i64,
}

impl Exact {
    pub fn whole(mantissa: BigInt) -> Self {
        Self { mantissa, exponent: 0 }
    }

    /// Only a finite number has one.
    pub fn of(number: Quad) -> Option<Self> {
        let fraction_bits = Quad::PRECISION as i64 - 1;
        let biased = (number.abs().to_bits() >> fraction_bits) as i64;
        let leading = 1u128 << fraction_bits;
        let magnitude = BigInt::from(number.to_bits() % leading + if biased == 0 { 0 } else { leading });
        let mantissa = if number.is_negative() { -magnitude } else { magnitude };
        number
            .is_finite()
            .then_some(Self { mantissa, exponent: biased.max(1) - i64::from(Quad::MAX_EXP) - fraction_bits })
    }

    pub fn is_zero(&self) -> bool {
        self.mantissa == BigInt::ZERO
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { mantissa: &self.mantissa * &other.mantissa, exponent: self.exponent + other.exponent }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    /// The remainder has the sign of the dividend. The divisor must not be zero.
    pub fn remainder(&self, divisor: &Self) -> Self {
        self.combine(divisor, |a, b| a % b)
    }

    fn combine(&self, other: &Self, join: fn(BigInt, BigInt) -> BigInt) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let [a, b] = [self, other].map(|it| &it.mantissa << (it.exponent - exponent));
        Self { mantissa: join(a, b), exponent }
    }

    pub fn scaled(self, power: BigInt) -> Self {
        let power = i64::try_from(power.clamp((-FARTHEST).into(), FARTHEST.into())).unwrap_or_default();
        Self { exponent: self.exponent + power, ..self }
    }

    /// Of a positive number. It has more bits than any format, and an odd last one unless it is exact.
    pub fn square_root(&self) -> Self {
        let shift = 4 * Quad::PRECISION as i64 + (self.exponent & 1);
        let square = &self.mantissa << shift;
        let root = square.sqrt();
        let is_inexact = &root * &root != square;
        Self { mantissa: root << 1 | BigInt::from(is_inexact), exponent: (self.exponent - shift) / 2 - 1 }
    }

    /// Rounded towards zero.
    pub fn truncated(&self) -> BigInt {
        match self.exponent {
            0.. => &self.mantissa << self.exponent,
            _ => BigInt::from_biguint(self.mantissa.sign(), self.mantissa.magnitude() >> -self.exponent),
        }
    }

    /// The nearest number of a format, or the even one of two.
    pub fn rounded<F: Float>(&self) -> StatusAnd<F> {
        let magnitude = self.mantissa.magnitude();
        let Some(zeros) = magnitude.trailing_zeros() else { return Status::OK.and(F::ZERO) };
        let top = (self.exponent + magnitude.bits() as i64).max(i64::from(F::MIN_EXP) + 1);
        let last_place = (top - F::PRECISION as i64).max(self.exponent);
        let dropped = (last_place - self.exponent) as u64;
        let kept = u128::try_from(magnitude >> dropped).expect("no format has that many bits");
        let goes_up = dropped > 0 && magnitude.bit(dropped - 1) && (zeros < dropped - 1 || kept % 2 == 1);
        let value = F::from_u128(kept + u128::from(goes_up)).value.scalbn(last_place.min(FARTHEST) as i32);
        let status = if zeros < dropped || value.is_infinite() { Status::INEXACT } else { Status::OK };
        status.and(if self.mantissa < BigInt::ZERO { -value } else { value })
    }
}
