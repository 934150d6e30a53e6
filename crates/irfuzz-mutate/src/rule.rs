//! The language in which tables say what types an operation takes. A number refers to an earlier type of the row.

use irfuzz_ir::{CastOp, Lanes, Scalar, Type};

use crate::{
    Dialect,
    dice::Dice,
    tables::types::{self, ELEMENTS, SHAPES},
};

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
    fn accepts(self, scalar: Scalar, earlier: &[Type]) -> bool {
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

    fn invent(self, dice: &mut Dice, dialect: &Dialect, earlier: &[Type], scalable: bool) -> Option<Scalar> {
        match self {
            Self::Exactly(scalar) => Some(scalar),
            Self::Of(n) => earlier[n].scalar(),
            _ => {
                let fits = |scalar: &Scalar| self.accepts(*scalar, earlier) && (!scalable || types::can_scale(*scalar));
                let rows = ELEMENTS.iter().filter(|row| row.scalars(dialect).any(|scalar| fits(&scalar)));
                let row = dice.choose(rows)?;
                dice.pick(row.scalars(dialect).filter(fits))
            }
        }
    }
}

impl Form {
    fn accepts(self, lanes: Option<Lanes>, earlier: &[Type]) -> bool {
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

    /// A new type that the rule accepts, if the dialect has one.
    pub fn invent(self, dice: &mut Dice, dialect: &Dialect, earlier: &[Type]) -> Option<Type> {
        match self {
            Self::Value(element, form) => invent_value(element, form, dice, dialect, earlier),
            Self::Same(n) => Some(earlier[n].clone()),
            Self::SameSize(n) => invent_same_size(&earlier[n], dice, dialect),
            Self::Aggregate => types::aggregate(dice, dialect, 2),
            Self::Any if dice.percent(4) => Self::Aggregate.invent(dice, dialect, earlier),
            Self::Any => invent_value(Element::Any, Form::Any, dice, dialect, earlier),
        }
    }
}

fn invent_value(element: Element, form: Form, dice: &mut Dice, dialect: &Dialect, earlier: &[Type]) -> Option<Type> {
    let lanes = match form {
        Form::Scalar => None,
        Form::Of(n) => earlier[n].lanes(),
        Form::OfOrScalar(n) => earlier[n].lanes().filter(|_| dice.percent(75)),
        _ => {
            let shape =
                dice.choose(SHAPES.iter().filter(|row| row.suits(dialect) && form.accepts(row.example(), earlier)))?;
            let scalar = element.invent(dice, dialect, earlier, shape.example().is_some_and(|lanes| lanes.scalable))?;
            return Some(scalar.spread(shape.lanes(dice, dialect, scalar)));
        }
    };
    Some(element.invent(dice, dialect, earlier, lanes.is_some_and(|lanes| lanes.scalable))?.spread(lanes))
}

fn invent_same_size(from: &Type, dice: &mut Dice, dialect: &Dialect) -> Option<Type> {
    let (bits, scalable) = (u32::try_from(from.bits()?).ok()?, from.is_scalable());
    let mut candidates = Vec::new();
    for scalar in ELEMENTS.iter().flat_map(|row| row.scalars(dialect)) {
        if let Some(width) =
            scalar.bits().filter(|width| bits % width == 0 && bits / width <= types::most_lanes(dialect))
        {
            let lanes = Lanes { count: bits / width, scalable };
            let usual = types::can_scale(scalar) && (lanes.count > 1 || scalable);
            if usual || !scalable && dice.percent(10) {
                candidates.push(Type::Vector(lanes, scalar));
            }
            if width == bits && !scalable {
                candidates.push(scalar.into());
            }
        }
    }
    dice.pick(candidates.into_iter().filter(|candidate| candidate != from))
}
