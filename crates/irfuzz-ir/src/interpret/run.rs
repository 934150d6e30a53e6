//! One call of a function, with all that went in and came out.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::{Byte, Lane, Object, ObjectKind, Observation, Pointer, Value, known_bits::low_bits};
use crate::{Scalar, ValueId};

#[derive(Clone, Debug)]
pub struct Run {
    pub arguments: Vec<Value>,
    /// What was made up as the contents of memory, in the order in which it was read.
    pub inputs: Vec<(Pointer, Value)>,
    pub result: Value,
    /// By [`ObjectId`](super::ObjectId).
    pub objects: Vec<Object>,
    /// The fuel that it took.
    pub steps: u64,
    /// Whether it ended with an exception, and so has no result.
    pub has_thrown: bool,
    pub observed: Vec<Observation>,
}

impl Run {
    /// Whether it took an address as a number, and so holds only with each object at its [`Object::address`].
    pub fn uses_addresses(&self) -> bool {
        self.objects.iter().any(|it| it.is_pinned)
    }

    /// Whether the instruction's result has reached the output.
    pub fn observes(&self, inst: ValueId) -> bool {
        self.observed.binary_search_by_key(&inst, |it| it.inst).is_ok()
    }

    /// Whether a caller could see anything that can be wrong.
    pub fn is_conclusive(&self) -> bool {
        let is_placed = |pointer: &Pointer| self.objects[pointer.object.0].kind.is_visible();
        let is_definite = |value: &&Value| {
            value.total().is_some()
                || value.lanes().iter().any(|lane| match lane {
                    Lane::Pointer(pointer) => is_placed(pointer),
                    _ => lane.can_be_compared(value.scalar()),
                })
        };
        let shows = |object: &Object| {
            has_repeats(object.written.values().filter_map(|byte| byte.origin()).filter(|it| it.is_fixed))
                || object.written.values().any(|byte| match byte {
                    Byte::Pointer { pointer, .. } => is_placed(pointer),
                    Byte::Nan { .. } | Byte::OneOf { .. } | Byte::Addend { .. } => true,
                    _ => byte.known_bits().is_some(),
                })
        };
        let results = self.result.leaves();
        self.has_thrown
            || results.iter().any(is_definite)
            || has_repeats(results.iter().flat_map(|it| it.lanes()).filter(|it| it.is_fixed_symbol()))
            || self.objects.iter().filter(|it| it.kind.is_visible()).any(shows)
    }

    /// Numbers, floating-point ones too, are shown as their bits.
    pub fn show(&self, value: &Value) -> String {
        match value {
            Value::Lanes(scalar, lanes) if lanes.len() == 1 => {
                format!("{scalar} {}", self.show_lane(*scalar, &lanes[0]))
            }
            Value::Lanes(scalar, lanes) => {
                let shown: Vec<_> = lanes.iter().map(|it| self.show_lane(*scalar, it)).collect();
                let total = value.total().map(|total| format!(" with the sum {total:#x}")).unwrap_or_default();
                format!("<{} x {scalar}> <{}>{total}", lanes.len(), shown.join(", "))
            }
            Value::Members(members) => {
                format!("{{ {} }}", members.iter().map(|it| self.show(it)).collect::<Vec<_>>().join(", "))
            }
            Value::Word(word) => word.to_string(),
        }
    }

    fn show_lane(&self, scalar: Scalar, lane: &Lane) -> String {
        match lane {
            Lane::Bits(bits) => format!("{bits:#x}"),
            Lane::Nan { is_quiet } => if *is_quiet { "nan" } else { "snan" }.into(),
            Lane::Pointer(pointer) => self.show_pointer(*pointer),
            Lane::OneOf(lanes) => lanes.iter().map(|it| self.show_lane(scalar, it)).collect::<Vec<_>>().join(" or "),
            Lane::Between(ends) => format!("{:#x} to {:#x}", ends[0], ends[1]),
            Lane::Symbolic(symbolic) if lane.can_be_compared(scalar) => {
                let mask = low_bits(scalar.bits().unwrap_or_default().into()) ^ &symbolic.known.unknown;
                format!("{:#x} in the bits {mask:#x}", symbolic.known.ones)
            }
            Lane::Symbolic(symbolic) if symbolic.form.is_some() => "any one value".into(),
            Lane::Symbolic(_) => "unspecified".into(),
            Lane::Vague(nondeterministic) => nondeterministic.to_string(),
        }
    }

    pub fn show_pointer(&self, Pointer { object, offset }: Pointer) -> String {
        let name = match &self.objects[object.0].kind {
            ObjectKind::Input => format!("@input{}", object.0),
            ObjectKind::Declared(name)
            | ObjectKind::Initialised(name)
            | ObjectKind::Constant(name)
            | ObjectKind::Function(name) => name.to_string(),
            ObjectKind::Stack => "a stack slot".into(),
            ObjectKind::Block(..) => "a block".into(),
        };
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }
}

fn has_repeats<T: Hash + Eq>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = FxHashSet::default();
    items.any(|item| !seen.insert(item))
}
