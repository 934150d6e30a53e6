//! Constant values.

use std::sync::Arc;

use num_bigint::BigInt;

use crate::{AddressSpace, FloatKind, Scalar, Symbol, Text, Type};

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(Arc<(Type, Literal)>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// Read as signed, so `true` is -1.
    Int(BigInt),
    /// The bits, in the type's own format.
    Float(u128),
    /// A null pointer, or a vector or aggregate of zeros.
    Zero,
    Poison,
    /// Comes only from seeds.
    Undef,
    /// The members of an aggregate or the lanes of a vector.
    Elements(Vec<Constant>),
    /// A scalable vector with the same value in each lane.
    Splat(Constant),
    /// The address of a global or a function.
    Address(Symbol),
    /// Any other, such as a constant expression, a string, inline assembly or metadata.
    Other(Text),
}

impl Constant {
    pub fn new(ty: Type, literal: Literal) -> Self {
        Self(Arc::new((ty, literal)))
    }

    /// An integer, or a vector with it in each lane. The value wraps to the type's width.
    pub fn int(ty: &Type, value: impl Into<BigInt>) -> Self {
        let bits = ty.scalar_bits().expect("an integer type");
        let mut value = value.into();
        if value.bits() >= bits.into() {
            let modulus = BigInt::from(1) << bits;
            value &= &modulus - 1;
            if value.bit(u64::from(bits) - 1) {
                value -= modulus;
            }
        }
        Self::new(Type::int(bits), Literal::Int(value)).splat(ty)
    }

    pub fn float(kind: FloatKind, bits: u128) -> Self {
        Self::new(Scalar::Float(kind).into(), Literal::Float(bits))
    }

    pub fn zero(ty: &Type) -> Self {
        match *ty {
            Type::Scalar(Scalar::Int(_)) => Self::int(ty, 0),
            Type::Scalar(Scalar::Float(kind)) => Self::float(kind, 0),
            _ => Self::new(ty.clone(), Literal::Zero),
        }
    }

    pub fn poison(ty: &Type) -> Self {
        Self::new(ty.clone(), Literal::Poison)
    }

    pub fn address(symbol: &Symbol, space: AddressSpace) -> Self {
        Self::new(Type::pointer(space), Literal::Address(symbol.clone()))
    }

    /// The address that is this many bytes after a symbol's.
    pub fn displaced(symbol: &Symbol, offset: i64) -> Self {
        match offset {
            0 => Self::address(symbol, AddressSpace(0)),
            _ => Self::new(Type::PTR, Literal::Other(format!("getelementptr (i8, ptr {symbol}, i64 {offset})").into())),
        }
    }

    /// An array of bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        let escapes: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
        Self::new(Type::array(bytes.len() as u64, Type::I8), Literal::Other(format!("c\"{escapes}\"").into()))
    }

    /// A string as the argument of an intrinsic, such as a rounding mode.
    pub fn metadata_string(word: &str) -> Self {
        Self::new(Type::metadata(), Literal::Other(format!("!\"{word}\"").into()))
    }

    /// A node that holds one such string.
    pub fn metadata_list(word: &str) -> Self {
        Self::new(Type::metadata(), Literal::Other(format!("!{{!\"{word}\"}}").into()))
    }

    /// This scalar in each lane of `ty`, or unchanged if `ty` is no vector.
    pub fn splat(self, ty: &Type) -> Self {
        match ty.lanes() {
            None => self,
            Some(lanes) if lanes.scalable && *self.literal() == Literal::Zero => Self::zero(ty),
            Some(lanes) if lanes.scalable => Self::new(ty.clone(), Literal::Splat(self)),
            Some(lanes) => Self::new(ty.clone(), Literal::Elements(vec![self; lanes.count as usize])),
        }
    }

    pub fn ty(&self) -> &Type {
        &self.0.0
    }

    pub fn literal(&self) -> &Literal {
        &self.0.1
    }

    pub fn as_int(&self) -> Option<&BigInt> {
        match self.literal() {
            Literal::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.literal() {
            Literal::Address(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// Whether the constant means the same in every module.
    pub fn is_portable(&self) -> bool {
        self.ty().is_portable()
            && match self.literal() {
                Literal::Elements(elements) => elements.iter().all(Self::is_portable),
                Literal::Splat(element) => element.is_portable(),
                Literal::Address(_) => false,
                Literal::Other(text) => text.starts_with("!\""),
                _ => true,
            }
    }
}
