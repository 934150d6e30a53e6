//! The values that the interpreter computes with.

use std::sync::Arc;

use super::{Halt, Result, known_bits::KnownBits, linear_form::LinearForm};
use crate::{BigInt, Scalar, Text};

/// A value that could be anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Nondeterministic {
    Poison,
    /// LLVM allows results that are not followed, such as those of `sin`. Poison may be among them.
    Unspecified,
}

/// A place in [`Run::objects`](super::Run::objects).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub object: ObjectId,
    pub offset: i64,
}

/// A scalar, or one element of a vector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Never negative, and those of a signalling NaN only if the machine keeps them. As a pointer, it leads to no object.
    Bits(BigInt),
    /// With any sign and payload. One that is not known to be quiet may be signalling.
    Nan {
        is_quiet: bool,
    },
    Pointer(Pointer),
    /// One of two to four lanes of the kinds above.
    OneOf(Arc<[Lane]>),
    Symbolic(Arc<Symbolic>),
    /// An inexact `ppc_fp128`: the least and the greatest that it may be, as the bits of an `fp128`.
    Between(Box<[u128; 2]>),
    Vague(Nondeterministic),
}

/// A value of which some bits are unknown, but which is not poison.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Symbolic {
    pub(super) known: KnownBits,
    /// The value as a linear form, unless each use may see another value, as with `undef`.
    pub(super) form: Option<LinearForm>,
}

/// What an operation on lanes gives, so that `?` passes on a nondeterministic operand.
pub(super) type Computed = Result<Lane, Nondeterministic>;

pub(super) const POISON: Lane = Lane::Vague(Nondeterministic::Poison);
pub(super) const UNSPECIFIED: Lane = Lane::Vague(Nondeterministic::Unspecified);

pub(super) fn poison_if(holds: bool) -> Result<(), Nondeterministic> {
    if holds { Err(Nondeterministic::Poison) } else { Ok(()) }
}

pub(super) fn unspecified_if(holds: bool) -> Result<(), Nondeterministic> {
    if holds { Err(Nondeterministic::Unspecified) } else { Ok(()) }
}

impl Lane {
    pub fn number(number: impl Into<BigInt>) -> Self {
        Self::Bits(number.into())
    }

    /// Whether it may be poison, or another value at each use.
    pub fn is_nondeterministic(&self) -> bool {
        match self {
            Self::Symbolic(symbolic) => symbolic.form.is_none(),
            _ => matches!(self, Self::Vague(_)),
        }
    }

    /// Whether some value of the type would be wrong in its place.
    pub(super) fn can_be_compared(&self, scalar: Scalar) -> bool {
        match self {
            Self::Symbolic(symbolic) => {
                scalar.bits().is_some_and(|bits| symbolic.known.unknown.magnitude().count_ones() < bits.into())
            }
            Self::OneOf(lanes) => scalar != Scalar::Int(1) && lanes.iter().all(|it| matches!(it, Self::Bits(_))),
            _ => !matches!(self, Self::Vague(_)),
        }
    }

    pub(super) fn is_symbolic(&self) -> bool {
        matches!(self, Self::Symbolic(_))
    }

    pub(super) fn bits(&self) -> Result<&BigInt, Nondeterministic> {
        match self {
            Self::Bits(bits) => Ok(bits),
            Self::Vague(nondeterministic) => Err(*nondeterministic),
            _ => Err(Nondeterministic::Unspecified),
        }
    }

    pub(super) fn is_true(&self) -> Result<bool, Nondeterministic> {
        match self {
            Self::Symbolic(symbolic) if symbolic.known.ones != BigInt::ZERO => Ok(true),
            Self::OneOf(lanes) if lanes.iter().all(|it| it.is_true() == Ok(true)) => Ok(true),
            _ => Ok(*self.bits()? != BigInt::ZERO),
        }
    }

    /// An index that is too large for any vector or object saturates.
    pub(super) fn index(&self) -> Result<usize, Nondeterministic> {
        Ok(self.bits()?.try_into().unwrap_or(usize::MAX))
    }
}

impl From<Computed> for Lane {
    fn from(computed: Computed) -> Self {
        computed.unwrap_or_else(Self::Vague)
    }
}

/// For a value that decides what happens next.
impl From<Nondeterministic> for Halt {
    fn from(nondeterministic: Nondeterministic) -> Self {
        Self::Undefined(match nondeterministic {
            Nondeterministic::Poison => "a branch, an address or a divisor depends on poison",
            Nondeterministic::Unspecified => {
                "a branch, an address or a divisor depends on a value that LLVM leaves open"
            }
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A scalar has one lane.
    Lanes(Scalar, Vec<Lane>),
    Members(Vec<Value>),
    /// A string that an intrinsic takes as metadata.
    Word(Text),
}

impl Value {
    pub(super) const VOID: Self = Self::Members(Vec::new());

    pub fn single(scalar: Scalar, lane: Lane) -> Self {
        Self::Lanes(scalar, vec![lane])
    }

    /// An aggregate has none.
    pub fn lanes(&self) -> &[Lane] {
        match self {
            Self::Lanes(_, lanes) => lanes,
            _ => &[],
        }
    }

    /// A scalar stands for each lane of a vector.
    pub fn lane(&self, index: usize) -> &Lane {
        static NONE: Lane = UNSPECIFIED;
        match self.lanes() {
            [only] => only,
            lanes => lanes.get(index).unwrap_or(&NONE),
        }
    }

    /// Every scalar and vector in it, in order.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Members(members) => members.iter().flat_map(Self::leaves).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn scalar(&self) -> Scalar {
        match self {
            Self::Lanes(scalar, _) => *scalar,
            _ => Scalar::Int(1),
        }
    }

    /// Gives each lane, with its position, to `change`.
    pub(super) fn map(self, change: &mut dyn FnMut(usize, Lane) -> Lane) -> Self {
        self.map_typed(&mut |_, index, lane| change(index, lane))
    }

    /// Gives each lane, with its type and its position, to `change`.
    pub(super) fn map_typed(self, change: &mut dyn FnMut(Scalar, usize, Lane) -> Lane) -> Self {
        match self {
            Self::Lanes(scalar, lanes) => {
                let lanes = lanes.into_iter().enumerate().map(|(index, lane)| change(scalar, index, lane));
                Self::Lanes(scalar, lanes.collect())
            }
            Self::Members(members) => Self::Members(members.into_iter().map(|it| it.map_typed(change)).collect()),
            Self::Word(_) => self,
        }
    }
}

/// `compute` sees each alternative of a [`Lane::OneOf`] in turn.
pub(super) fn lanewise<const N: usize>(
    operands: [&Value; N],
    result: Scalar,
    mut compute: impl FnMut([&Lane; N]) -> Computed,
) -> Value {
    let count = operands.iter().map(|it| it.lanes().len()).max().unwrap_or(0);
    let lane = |index| Lane::over_alternatives(operands.map(|it| it.lane(index)), &mut compute);
    Value::Lanes(result, (0..count).map(lane).collect())
}

/// The first three, with the last standing in for any that are missing.
pub(super) fn three(operands: &[Value]) -> Option<[&Value; 3]> {
    let last = operands.last()?;
    Some([0, 1, 2].map(|position| operands.get(position).unwrap_or(last)))
}
