//! The signatures of intrinsics, in the terms in which LLVM describes them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{AddressSpace, Attributes, FloatKind, Function, Scalar, Type, print};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intrinsic {
    /// Without the suffixes that name its overloads.
    pub name: String,
    /// The types that the caller chooses.
    pub overloads: Vec<Overload>,
    pub result: Shape,
    pub params: Vec<IntrinsicParam>,
    pub variadic: bool,
    pub is_convergent: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IntrinsicParam {
    pub shape: Shape,
    /// Whether the argument must be a literal (`immarg`).
    pub immediate: bool,
    /// The values that it may have, if LLVM says.
    pub range: Option<Range<i64>>,
}

/// What the caller may choose for one overloaded type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overload {
    Any,
    /// An integer, or a vector of them.
    Int,
    /// A floating-point number, or a vector of them.
    Float,
    Vector,
    Pointer,
    /// A vector of pointers with as many lanes as another overload.
    PointersLike(usize),
    IntScalar,
    IntVector,
    FloatScalar,
    FloatVector,
    PointerVector,
}

impl Overload {
    /// `chosen` are the types of all the overloads.
    pub fn admits(self, ty: &Type, chosen: &[Type]) -> bool {
        match self {
            Self::Any => true,
            Self::Int => ty.is_int(),
            Self::Float => ty.is_float(),
            Self::Vector => ty.is_vector(),
            Self::Pointer => ty.is_scalar() && ty.is_pointer(),
            Self::IntScalar => ty.is_scalar() && ty.is_int(),
            Self::IntVector => ty.is_vector() && ty.is_int(),
            Self::FloatScalar => ty.is_scalar() && ty.is_float(),
            Self::FloatVector => ty.is_vector() && ty.is_float(),
            Self::PointerVector => ty.is_vector() && ty.is_pointer(),
            Self::PointersLike(other) => {
                ty.is_vector() && ty.is_pointer() && chosen.get(other).is_some_and(|other| other.lanes() == ty.lanes())
            }
        }
    }
}

/// A type in a signature. Each number is a position among the overloads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Fixed(Type),
    Tuple(Vec<Shape>),
    Same(usize),
    /// Elements twice as wide.
    Extended(usize),
    /// Elements half as wide.
    Truncated(usize),
    /// A vector with one in this many of the lanes.
    Fraction(usize, u32),
    /// This many times the lanes, in a vector of the same size.
    Subdivided(usize, u32),
    /// The same lanes, if any, with these elements.
    SameLanes(usize, Scalar),
    Element(usize),
    /// Integers of the same width.
    AsInt(usize),
}

impl Shape {
    /// The overload that the type is derived from.
    pub fn overload(&self) -> Option<usize> {
        use Shape::*;
        match *self {
            Fixed(_) | Tuple(_) => None,
            Same(n) | Extended(n) | Truncated(n) | Element(n) | AsInt(n) => Some(n),
            Fraction(n, _) | Subdivided(n, _) | SameLanes(n, _) => Some(n),
        }
    }

    pub fn instantiate(&self, overloads: &[Type]) -> Option<Type> {
        let resized = |ty: &Type, factor: u32, divisor: u32| {
            let bits = ty.scalar_bits()?.checked_mul(factor).filter(|bits| bits % divisor == 0)? / divisor;
            if ty.is_int() {
                return Some(Scalar::Int(bits));
            }
            let kinds = [FloatKind::Half, FloatKind::Float, FloatKind::Double];
            kinds.into_iter().find(|kind| kind.bits() == bits).map(Scalar::Float)
        };
        let overload = |number: &usize| overloads.get(*number);
        Some(match self {
            Self::Fixed(ty) => ty.clone(),
            Self::Tuple(fields) => {
                Type::tuple(fields.iter().map(|field| field.instantiate(overloads)).collect::<Option<_>>()?)
            }
            Self::Same(n) => overload(n)?.clone(),
            Self::Extended(n) => {
                overload(n).filter(|ty| ty.is_int()).and_then(|ty| Some(ty.with_scalar(resized(ty, 2, 1)?)))?
            }
            Self::Truncated(n) => overload(n)?.with_scalar(resized(overload(n)?, 1, 2)?),
            Self::Fraction(n, parts) => {
                let lanes = overload(n)?.lanes().filter(|lanes| lanes.count % parts == 0)?;
                Type::Vector(lanes.with_count(lanes.count / parts), overload(n)?.scalar()?)
            }
            Self::Subdivided(n, parts) => {
                let lanes = overload(n)?.lanes()?;
                Type::Vector(lanes.with_count(lanes.count * parts), resized(overload(n)?, 1, *parts)?)
            }
            Self::SameLanes(n, scalar) => overload(n)?.with_scalar(*scalar),
            Self::Element(n) => overload(n).filter(|ty| ty.is_vector())?.scalar()?.into(),
            Self::AsInt(n) => Type::Vector(overload(n)?.lanes()?, Scalar::Int(overload(n)?.scalar_bits()?)),
        })
    }
}

impl Intrinsic {
    /// The overloads that a call with this result and these leading arguments implies.
    pub fn overloads_for(&self, result: &Type, arguments: &[Type]) -> Option<Vec<Type>> {
        let results: Vec<_> = match (&self.result, result) {
            (Shape::Tuple(shapes), Type::Struct(body)) => shapes.iter().zip(&body.fields).collect(),
            pair => vec![pair],
        };
        let known = || self.params.iter().map(|param| &param.shape).zip(arguments).chain(results.iter().copied());
        let find = |number| known().find(|(shape, _)| **shape == Shape::Same(number)).map(|(_, ty)| ty.clone());
        (0..self.overloads.len()).map(find).collect()
    }

    /// The declaration for one choice of overloads, if the signature allows that choice.
    pub fn declare(&self, overloads: &[Type], program_space: AddressSpace) -> Option<Function> {
        let admitted = self.overloads.iter().zip(overloads).all(|(overload, ty)| overload.admits(ty, overloads));
        if !admitted || overloads.len() != self.overloads.len() {
            return None;
        }
        let name = print::mangle(&self.name, overloads)?;
        let mut function = Function::new(name, self.result.instantiate(overloads)?, program_space);
        function.variadic = self.variadic;
        for param in &self.params {
            let attributes: Attributes = param.immediate.then_some("immarg").into_iter().collect();
            function.add_param(param.shape.instantiate(overloads)?, attributes);
        }
        Some(function)
    }
}
