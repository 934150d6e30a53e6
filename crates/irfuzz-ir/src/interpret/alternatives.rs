//! Lanes that have one of a few values, such as a zero of either sign. An operation is done on each of them.

use super::{
    Lane, Nondeterministic, Value,
    value::{Computed, POISON, UNSPECIFIED},
};

pub(super) const MOST_ALTERNATIVES: usize = 4;

impl Lane {
    /// A lane that is any one of these. The first is the one that a library routine gives.
    pub(super) fn one_of(lanes: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for lane in lanes {
            for alternative in lane.alternatives() {
                if !all.contains(alternative) {
                    all.push(alternative.clone());
                }
            }
        }
        let is_plain = |lane: &Self| matches!(lane, Self::Bits(_) | Self::Nan { .. } | Self::Pointer(_));
        match &all[..] {
            [only] => only.clone(),
            _ if all.contains(&POISON) => POISON,
            [_, ..] if all.len() <= MOST_ALTERNATIVES && all.iter().all(is_plain) => Self::OneOf(all.into()),
            _ if all.iter().any(Self::is_symbolic) => {
                Self::OneOf(all.into()).known_bits().map(|known| Self::symbolic(known, None)).into()
            }
            _ => UNSPECIFIED,
        }
    }

    /// Any other lane is its own only alternative.
    pub(super) fn alternatives(&self) -> &[Self] {
        match self {
            Self::OneOf(lanes) => lanes,
            _ => std::slice::from_ref(self),
        }
    }

    /// What an operation may give, whichever alternatives its operands have.
    pub(super) fn over_alternatives<const N: usize>(
        operands: [&Self; N],
        compute: &mut dyn FnMut([&Self; N]) -> Computed,
    ) -> Self {
        let Some(place) = operands.iter().position(|it| matches!(it, Self::OneOf(_))) else {
            return compute(operands).into();
        };
        Self::one_of(operands[place].alternatives().iter().map(|alternative| {
            let mut operands = operands;
            operands[place] = alternative;
            Self::over_alternatives(operands, compute)
        }))
    }

    /// What a `select` gives. A condition that may be poison makes anything possible.
    pub(super) fn select(&self, a: &Self, b: &Self) -> Computed {
        match self.is_true() {
            Ok(holds) => Ok(if holds { a } else { b }.clone()),
            Err(Nondeterministic::Unspecified) if self.known_bits().is_ok() => {
                Ok(match Self::one_of([a.clone(), b.clone()]) {
                    Self::Symbolic(either) if a != b => Self::derived("select", &[self, a, b], either.known.clone()),
                    either => either,
                })
            }
            Err(nondeterministic) => Err(nondeterministic),
        }
    }
}

impl Value {
    /// Combines the lanes of two values of one type.
    pub(super) fn zip(self, other: &Self, combine: &mut dyn FnMut(&Lane, &Lane) -> Lane) -> Self {
        match (self, other) {
            (Self::Members(ours), Self::Members(theirs)) => {
                Self::Members(ours.into_iter().zip(theirs).map(|(ours, theirs)| ours.zip(theirs, combine)).collect())
            }
            (ours, theirs) => ours.map(&mut |index, lane| combine(&lane, theirs.lane(index))),
        }
    }
}
