//! The types of values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum FloatKind {
    Half,
    #[strum(serialize = "bfloat")]
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }

    /// The widths of the exponent and the fraction. For a pair of doubles, they are those of the first.
    pub fn fields(self) -> (u32, u32) {
        match self {
            Self::Half => (5, 10),
            Self::BFloat => (8, 7),
            Self::Float => (8, 23),
            Self::Double | Self::PpcFp128 => (11, 52),
            Self::X86Fp80 => (15, 63),
            Self::Fp128 => (15, 112),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AddressSpace(pub u32);

/// What a vector can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Int(u32),
    Float(FloatKind),
    Pointer(AddressSpace),
}

impl Scalar {
    /// A pointer's size depends on the target, so it has none here.
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::Int(bits) => Some(bits),
            Self::Float(kind) => Some(kind.bits()),
            Self::Pointer(_) => None,
        }
    }

    /// A vector if there are lanes, and the scalar itself if not.
    pub fn spread(self, lanes: Option<Lanes>) -> Type {
        lanes.map_or(Type::Scalar(self), |lanes| Type::Vector(lanes, self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lanes {
    pub count: u32,
    /// Whether the count is multiplied by `vscale`.
    pub scalable: bool,
}

impl Lanes {
    pub const fn fixed(count: u32) -> Self {
        Self { count, scalable: false }
    }

    pub fn with_count(self, count: u32) -> Self {
        Self { count, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Lanes, Scalar),
    Array(u64, Arc<Type>),
    Struct(Arc<Struct>),
    /// Any other, such as `token`, `metadata`, a target's own type or a struct with no body.
    Other(Text),
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Struct {
    /// With its `%`. The module holds the definition.
    pub name: Option<Text>,
    pub packed: bool,
    pub fields: Vec<Type>,
    /// Kept here, since named structs share parts and a walk over them could take exponential time.
    leaves: Option<u64>,
    depth: usize,
}

impl Struct {
    pub fn new(name: Option<Text>, packed: bool, fields: Vec<Type>) -> Self {
        let leaves = fields.iter().try_fold(0u64, |sum, field| Some(sum.saturating_add(field.leaves()?.max(1))));
        let depth = 1 + fields.iter().map(Type::depth).max().unwrap_or(0);
        Self { name, packed, fields, leaves, depth }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Type {
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const PTR: Self = Self::pointer(AddressSpace(0));

    pub fn metadata() -> Self {
        Self::Other("metadata".into())
    }

    pub const fn int(bits: u32) -> Self {
        Self::Scalar(Scalar::Int(bits))
    }

    pub const fn pointer(space: AddressSpace) -> Self {
        Self::Scalar(Scalar::Pointer(space))
    }

    pub fn array(length: u64, element: Self) -> Self {
        Self::Array(length, Arc::new(element))
    }

    pub fn tuple(fields: Vec<Self>) -> Self {
        Self::Struct(Arc::new(Struct::new(None, false, fields)))
    }

    /// A scalar itself, or a vector's element.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            Self::Scalar(scalar) | Self::Vector(_, scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn lanes(&self) -> Option<Lanes> {
        match *self {
            Self::Vector(lanes, _) => Some(lanes),
            _ => None,
        }
    }

    /// The type of the same shape with other elements.
    pub fn with_scalar(&self, scalar: Scalar) -> Self {
        scalar.spread(self.lanes())
    }

    /// What comparing two values of this type gives.
    pub fn mask(&self) -> Self {
        self.with_scalar(Scalar::Int(1))
    }

    /// An integer, or a vector of them.
    pub fn is_int(&self) -> bool {
        matches!(self.scalar(), Some(Scalar::Int(_)))
    }

    /// A floating-point number, or a vector of them.
    pub fn is_float(&self) -> bool {
        matches!(self.scalar(), Some(Scalar::Float(_)))
    }

    /// A pointer, or a vector of them.
    pub fn is_pointer(&self) -> bool {
        matches!(self.scalar(), Some(Scalar::Pointer(_)))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Scalar(_))
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn is_scalable(&self) -> bool {
        self.lanes().is_some_and(|lanes| lanes.scalable)
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct(_))
    }

    /// The width of a number, or of one lane of a vector of numbers.
    pub fn scalar_bits(&self) -> Option<u32> {
        self.scalar()?.bits()
    }

    /// The width of a number or of a vector of numbers, when `vscale` is one.
    pub fn bits(&self) -> Option<u64> {
        Some(u64::from(self.scalar_bits()?) * u64::from(self.lanes().map_or(1, |lanes| lanes.count)))
    }

    /// How many members an aggregate has.
    pub fn member_count(&self) -> u64 {
        match self {
            Self::Array(length, _) => *length,
            Self::Struct(body) => body.fields.len() as u64,
            _ => 0,
        }
    }

    pub fn member(&self, index: u64) -> Option<&Self> {
        match self {
            Self::Array(length, element) => (index < *length).then_some(element),
            Self::Struct(body) => body.fields.get(usize::try_from(index).ok()?),
            _ => None,
        }
    }

    /// The member that a path of indices leads to.
    pub fn member_at(&self, path: &[u32]) -> Option<&Self> {
        path.iter().try_fold(self, |outer, &index| outer.member(index.into()))
    }

    /// How many scalars a value holds, if it is made of scalars alone and its size is fixed.
    pub fn leaves(&self) -> Option<u64> {
        match self {
            Self::Scalar(_) => Some(1),
            Self::Vector(lanes, _) => (!lanes.scalable).then_some(lanes.count.into()),
            Self::Array(length, element) => Some(element.leaves()?.max(1).saturating_mul(*length)),
            Self::Struct(body) => body.leaves,
            Self::Void | Self::Other(_) => None,
        }
    }

    /// How deeply aggregates nest.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(_, element) => 1 + element.depth(),
            Self::Struct(body) => body.depth,
            _ => 0,
        }
    }

    /// Whether the type means the same in every module.
    pub fn is_portable(&self) -> bool {
        match self {
            Self::Array(_, element) => element.is_portable(),
            Self::Struct(body) => body.name.is_none() && body.fields.iter().all(Self::is_portable),
            Self::Other(text) => !text.contains('%'),
            _ => true,
        }
    }
}
