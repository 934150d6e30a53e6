//! The language in which tables say what types an operation takes. A number refers to an earlier type of the row.

use irfuzz_ir::{CastOp, Lanes, Scalar, Type};

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// A scalar or a vector.
    Value(Element, Form),
    Same(usize),
    /// Another type that the earlier one can be bitcast to.
    SameSize(usize),
    Aggregate,
    /// Any type that a value can have.
    Any,
}

#[derive(Clone, Copy, Debug)]
pub enum Element {
    Any,
    Int,
    Float,
    Number,
    Pointer,
    Exactly(Scalar),
    /// An integer whose width is a multiple of this.
    MultipleOf(u32),
    Of(usize),
    NarrowerThan(usize),
    WiderThan(usize),
    /// A pointer into another address space.
    OtherSpaceThan(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Any,
    Scalar,
    Vector,
    FixedVector,
    Of(usize),
    OfOrScalar(usize),
}

pub const INT: Rule = Rule::Value(Element::Int, Form::Any);
pub const FLOAT: Rule = Rule::Value(Element::Float, Form::Any);
pub const NUMBER: Rule = Rule::Value(Element::Number, Form::Any);
pub const POINTERS: Rule = Rule::Value(Element::Pointer, Form::Any);
pub const SCALAR_INT: Rule = Rule::Value(Element::Int, Form::Scalar);
pub const SCALAR_FLOAT: Rule = Rule::Value(Element::Float, Form::Scalar);
pub const POINTER: Rule = Rule::Value(Element::Pointer, Form::Scalar);
pub const VECTOR: Rule = Rule::Value(Element::Any, Form::Vector);
pub const FIXED_VECTOR: Rule = Rule::Value(Element::Any, Form::FixedVector);
pub const INT_VECTOR: Rule = Rule::Value(Element::Int, Form::Vector);
pub const FLOAT_VECTOR: Rule = Rule::Value(Element::Float, Form::Vector);
pub const FIRST: Rule = Rule::Same(0);

/// The lanes of the first type, if it has any, with these elements.
pub const fn lanewise(element: Element) -> Rule {
    Rule::Value(element, Form::Of(0))
}

pub const fn int(bits: u32) -> Rule {
    Rule::Value(Element::Exactly(Scalar::Int(bits)), Form::Scalar)
}

impl Element {
    pub fn accepts(self, scalar: Scalar, earlier: &[Type]) -> bool {
        let same_kind = |n: usize| earlier[n].is_int() == matches!(scalar, Scalar::Int(_)) && scalar.bits().is_some();
        match self {
            Self::Any => true,
            Self::Int => matches!(scalar, Scalar::Int(_)),
            Self::Float => matches!(scalar, Scalar::Float(_)),
            Self::Number => scalar.bits().is_some(),
            Self::Pointer => matches!(scalar, Scalar::Pointer(_)),
            Self::Exactly(wanted) => scalar == wanted,
            Self::MultipleOf(unit) => matches!(scalar, Scalar::Int(bits) if bits % unit == 0),
            Self::Of(n) => earlier[n].scalar() == Some(scalar),
            Self::NarrowerThan(n) => same_kind(n) && scalar.bits() < earlier[n].scalar_bits(),
            Self::WiderThan(n) => same_kind(n) && scalar.bits() > earlier[n].scalar_bits(),
            Self::OtherSpaceThan(n) => matches!(scalar, Scalar::Pointer(_)) && earlier[n].scalar() != Some(scalar),
        }
    }
}

impl Form {
    pub fn accepts(self, lanes: Option<Lanes>, earlier: &[Type]) -> bool {
        match self {
            Self::Any => true,
            Self::Scalar => lanes.is_none(),
            Self::Vector => lanes.is_some(),
            Self::FixedVector => lanes.is_some_and(|lanes| !lanes.scalable),
            Self::Of(n) => lanes == earlier[n].lanes(),
            Self::OfOrScalar(n) => lanes.is_none() || lanes == earlier[n].lanes(),
        }
    }
}

impl Rule {
    pub fn accepts(self, ty: &Type, earlier: &[Type]) -> bool {
        match self {
            Self::Value(element, form) => {
                ty.scalar().is_some_and(|scalar| element.accepts(scalar, earlier)) && form.accepts(ty.lanes(), earlier)
            }
            Self::Same(n) => *ty == earlier[n],
            Self::SameSize(n) => *ty != earlier[n] && ty.bits().is_some() && CastOp::BitCast.converts(&earlier[n], ty),
            Self::Aggregate => ty.member_count() > 0,
            Self::Any => true,
        }
    }
}
