//! Sums of unknown numbers. They say which values are the same, as after `x + 1 - x`, though none of them is known.

use std::collections::BTreeMap;

use super::known_bits::low_bits;
use crate::BigInt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum UnknownNumber {
    /// The address of an object, by its place among the run's objects.
    Address(usize),
    /// Any other that fits in `bits`. The `id` is a hash of how it came about.
    Other { id: u64, bits: u32 },
}

/// The `constant` plus each unknown number times its factor. No factor is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LinearForm {
    pub constant: BigInt,
    pub terms: BTreeMap<UnknownNumber, BigInt>,
}

impl LinearForm {
    pub fn constant(constant: impl Into<BigInt>) -> Self {
        Self { constant: constant.into(), terms: BTreeMap::new() }
    }

    pub fn unknown(number: UnknownNumber) -> Self {
        Self { constant: BigInt::ZERO, terms: [(number, 1.into())].into() }
    }

    pub fn as_constant(&self) -> Option<&BigInt> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// The unknown number, if the form is only that plus its constant.
    pub fn only_term(&self) -> Option<UnknownNumber> {
        let (number, factor) = self.terms.first_key_value()?;
        (self.terms.len() == 1 && *factor == 1.into()).then_some(*number)
    }

    /// Adds `factor` times another form.
    pub fn plus(mut self, factor: impl Into<BigInt>, other: &Self) -> Self {
        let factor = factor.into();
        self.constant += &factor * &other.constant;
        for (number, theirs) in &other.terms {
            *self.terms.entry(*number).or_default() += &factor * theirs;
        }
        self.terms.retain(|_, factor| *factor != BigInt::ZERO);
        self
    }

    pub fn times(&self, factor: impl Into<BigInt>) -> Self {
        Self::constant(0).plus(factor, self)
    }

    pub fn wrapped(mut self, width: u32) -> Self {
        let mask = low_bits(width.into());
        self.constant &= &mask;
        self.terms.values_mut().for_each(|factor| *factor &= &mask);
        self.terms.retain(|_, factor| *factor != BigInt::ZERO);
        self
    }

    /// What a form of this width comes to if `zero`, a form of one bit, is zero.
    pub fn assuming(mut self, zero: &Self, width: u32) -> Self {
        if width == 1 && self.terms == zero.terms {
            return self.plus(-1, zero).wrapped(1);
        }
        if let Some(bit @ UnknownNumber::Other { bits: 1, .. }) = zero.only_term()
            && let Some(factor) = self.terms.remove(&bit)
        {
            self.constant += factor * &zero.constant;
        }
        self.wrapped(width)
    }
}
