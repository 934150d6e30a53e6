//! What the interpreter knows of one byte of memory.

use super::{Nondeterministic, Pointer, alternatives::MOST_ALTERNATIVES};
use crate::FloatKind;

/// An `index` counts the bytes of one value in the order in which they lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Byte {
    Bits(u8),
    /// Part of a value whose `width` is no whole number of bytes. Only a load of that width can read it, and only
    /// the bits of the `mask` have a place that others can rely on.
    Ragged {
        bits: u8,
        mask: u8,
        width: u32,
    },
    Nan {
        kind: FloatKind,
        is_quiet: bool,
        index: u8,
    },
    Pointer {
        pointer: Pointer,
        index: u8,
    },
    /// Part of a value of `size` bytes, all of which take the same one of their `choices`.
    OneOf {
        choices: [u8; MOST_ALTERNATIVES],
        index: u16,
        size: u16,
    },
    /// Only the bits of the `mask` are known, but it is not poison. The other `bits` are ones that it may have.
    Partial {
        bits: u8,
        mask: u8,
        origin: Option<LaneOrigin>,
    },
    /// Part of lane `place` of a vector whose `lanes` add up to a known number, which has the byte `total` here.
    Addend {
        total: u8,
        place: u16,
        lanes: u16,
        vector: u16,
        origin: LaneOrigin,
    },
    Vague(Nondeterministic),
}

/// The lane that a byte was stored from, so that a load can have it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneOrigin {
    /// A hash of the lane.
    pub(super) id: u64,
    pub(super) index: u16,
    pub(super) size: u16,
    /// Whether all bytes with this origin have one value.
    pub(super) is_fixed: bool,
}

impl Byte {
    pub(super) const UNDEF: Self = Self::Partial { bits: 0, mask: 0, origin: None };

    /// The bits that it is sure to have, and the mask of those, if there are any.
    pub fn known_bits(self) -> Option<(u8, u8)> {
        let (bits, mask) = match self {
            Self::Bits(bits) => (bits, u8::MAX),
            Self::Ragged { bits, mask, .. } | Self::Partial { bits, mask, .. } => (bits, mask),
            Self::OneOf { choices: [first, rest @ ..], .. } => {
                (first, rest.iter().fold(u8::MAX, |mask, choice| mask & !(first ^ choice)))
            }
            Self::Nan { .. } | Self::Pointer { .. } | Self::Addend { .. } | Self::Vague(_) => return None,
        };
        (mask != 0).then_some((bits & mask, mask))
    }

    pub(super) fn origin(self) -> Option<LaneOrigin> {
        match self {
            Self::Partial { origin, .. } => origin,
            Self::Addend { origin, .. } => Some(origin),
            _ => None,
        }
    }

    /// What a load makes of it if it does not fit.
    pub(super) fn nondeterminism(self) -> Nondeterministic {
        if let Self::Vague(nondeterministic) = self { nondeterministic } else { Nondeterministic::Unspecified }
    }

    /// A byte that is either of the two.
    pub(super) fn join(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let values = |byte| match byte {
            Self::Bits(bits) => Some([bits; MOST_ALTERNATIVES]),
            Self::OneOf { choices, .. } => Some(choices),
            _ => None,
        };
        if let Some(mut all) = values(self).zip(values(other)).map(|(ours, theirs)| [ours, theirs].concat()) {
            let first = all[0];
            all.sort_by_key(|value| value ^ first);
            all.dedup();
            if all.len() <= MOST_ALTERNATIVES {
                return Self::OneOf { choices: padded(&all), index: 0, size: 1 };
            }
        }
        match self.known_bits().zip(other.known_bits()) {
            Some(((bits, ours), (others, theirs))) => {
                Self::Partial { bits, mask: ours & theirs & !(bits ^ others), origin: None }
            }
            None => Self::Vague(Nondeterministic::Unspecified),
        }
    }
}

/// The first stands in for any that are missing.
pub(super) fn padded(choices: &[u8]) -> [u8; MOST_ALTERNATIVES] {
    std::array::from_fn(|place| *choices.get(place).unwrap_or(&choices[0]))
}

/// The bytes of each value that these may be, if they are all the parts of one [`Byte::OneOf`].
pub(super) fn alternatives(bytes: &[Byte]) -> Option<[Vec<u8>; MOST_ALTERNATIVES]> {
    let choices_of = |(place, byte): (usize, &Byte)| match *byte {
        Byte::OneOf { choices, index, size } if (place, bytes.len()) == (index.into(), size.into()) => Some(choices),
        _ => None,
    };
    let columns = bytes.iter().enumerate().map(choices_of).collect::<Option<Vec<_>>>()?;
    Some(std::array::from_fn(|choice| columns.iter().map(|choices| choices[choice]).collect()))
}
