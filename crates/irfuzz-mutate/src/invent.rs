//! Makes up types that satisfy a rule.

use std::sync::Arc;

use irfuzz_ir::{Lanes, Scalar, Struct, Type};

use crate::{
    TargetCapabilities,
    random::Random,
    rule::{Element, Form, Rule},
    tables::types::{self, ELEMENTS, SHAPES},
};

impl Rule {
    /// A new type that the rule accepts, if the target has one.
    pub fn invent(self, random: &mut Random, capabilities: &TargetCapabilities, earlier: &[Type]) -> Option<Type> {
        match self {
            Self::Value(element, form) => invent_value(element, form, random, capabilities, earlier),
            Self::Same(n) => Some(earlier[n].clone()),
            Self::SameSize(n) => invent_same_size(&earlier[n], random, capabilities),
            Self::Aggregate => aggregate(random, capabilities, 2),
            Self::Any if random.percent(4) => Self::Aggregate.invent(random, capabilities, earlier),
            Self::Any => invent_value(Element::Any, Form::Any, random, capabilities, earlier),
        }
    }
}

impl Element {
    fn invent(
        self,
        random: &mut Random,
        capabilities: &TargetCapabilities,
        earlier: &[Type],
        scalable: bool,
    ) -> Option<Scalar> {
        match self {
            Self::Exactly(scalar) => Some(scalar),
            Self::Of(n) => earlier[n].scalar(),
            _ => {
                let fits = |scalar: &Scalar| self.accepts(*scalar, earlier) && (!scalable || types::can_scale(*scalar));
                let rows = ELEMENTS.iter().filter(|row| row.scalars(capabilities).any(|scalar| fits(&scalar)));
                let row = random.choose(rows)?;
                random.pick(row.scalars(capabilities).filter(fits))
            }
        }
    }
}

fn invent_value(
    element: Element,
    form: Form,
    random: &mut Random,
    capabilities: &TargetCapabilities,
    earlier: &[Type],
) -> Option<Type> {
    let lanes = match form {
        Form::Scalar => None,
        Form::Of(n) => earlier[n].lanes(),
        Form::OfOrScalar(n) => earlier[n].lanes().filter(|_| random.percent(75)),
        _ => {
            let shape = random
                .choose(SHAPES.iter().filter(|row| row.suits(capabilities) && form.accepts(row.example(), earlier)))?;
            let scalar =
                element.invent(random, capabilities, earlier, shape.example().is_some_and(|lanes| lanes.scalable))?;
            return Some(scalar.spread(shape.lanes(random, capabilities, scalar)));
        }
    };
    Some(element.invent(random, capabilities, earlier, lanes.is_some_and(|lanes| lanes.scalable))?.spread(lanes))
}

fn invent_same_size(from: &Type, random: &mut Random, capabilities: &TargetCapabilities) -> Option<Type> {
    let bits = u32::try_from(from.bits()?).ok()?;
    let scalable = from.is_scalable();
    let mut candidates = Vec::new();
    for scalar in ELEMENTS.iter().flat_map(|row| row.scalars(capabilities)) {
        if let Some(width) =
            scalar.bits().filter(|width| bits % width == 0 && bits / width <= types::most_lanes(capabilities))
        {
            let lanes = Lanes { count: bits / width, scalable };
            let usual = types::can_scale(scalar) && (lanes.count > 1 || scalable);
            if usual || !scalable && random.percent(10) {
                candidates.push(Type::Vector(lanes, scalar));
            }
            if width == bits && !scalable {
                candidates.push(scalar.into());
            }
        }
    }
    random.pick(candidates.into_iter().filter(|candidate| candidate != from))
}

/// A small struct or array, nested at most `depth` deep.
fn aggregate(random: &mut Random, capabilities: &TargetCapabilities, depth: u32) -> Option<Type> {
    let member = |random: &mut Random| match random.below(10) {
        0 if depth > 1 => aggregate(random, capabilities, depth - 1),
        1 => Rule::Value(Element::Any, Form::FixedVector).invent(random, capabilities, &[]),
        _ => Rule::Value(Element::Any, Form::Scalar).invent(random, capabilities, &[]),
    };
    let count = random.between(1..=4);
    if random.percent(40) {
        return Some(Type::array(count.into(), member(random)?));
    }
    let fields = (0..count).map(|_| member(random)).collect::<Option<_>>()?;
    Some(Type::Struct(Arc::new(Struct::new(None, random.percent(15), fields))))
}
