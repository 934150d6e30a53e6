//! What the attributes and metadata of a value demand of it.

use super::{
    Byte, Lane, ObjectKind, Pointer, Result, RunState, Value,
    integers::Width,
    promises::BINDING,
    require, unsupported,
    value::{POISON, UNSPECIFIED, lanewise, poison_if},
};
use crate::{Attribute, Attributes, BigInt};

impl RunState<'_> {
    /// What a value is once it has passed these attributes.
    pub(super) fn admit(&self, mut value: Value, attributes: &Attributes) -> Result<Value> {
        if self.is_unwinding() {
            return Ok(value);
        }
        let number = |attribute: &Attribute| attribute.argument().parse().unwrap_or(1);
        for attribute in attributes.iter() {
            match attribute.name() {
                "nonnull" | "align" => {
                    value = value.map(&mut |_, lane| match (&lane, attribute.name()) {
                        (Lane::Pointer(it), "align") if !self.is_aligned(*it, number(attribute)) => POISON,
                        (Lane::Bits(it), "align") if it % number(attribute) != 0.into() => POISON,
                        (Lane::Pointer(it), "nonnull") if !self.is_in_bounds(*it) => UNSPECIFIED,
                        (Lane::Bits(it), "nonnull") if it.bits() == 0 => POISON,
                        (Lane::OneOf(_) | Lane::Symbolic(_), _) => UNSPECIFIED,
                        _ => lane,
                    })
                }
                "range" => value = self.keep_in_ranges(value, attribute.argument())?,
                "dereferenceable" => _ = self.reach(value.lane(0), number(attribute), 1)?,
                "sret" => {
                    let ty = self.type_named(attribute.argument())?;
                    self.reach(value.lane(0), self.machine.size(&ty), self.machine.align(&ty))?;
                }
                name if BINDING.contains(&name) => return unsupported(name),
                _ => {}
            }
        }
        let is_nondeterministic = || value.leaves().into_iter().flat_map(Value::lanes).any(Lane::is_nondeterministic);
        require(!(attributes.has("noundef") && is_nondeterministic()), "a `noundef` value may be poison")
            .map(|()| value)
    }

    /// Applies what the metadata of a load or a call promises of its value.
    pub(super) fn admit_by_metadata(&self, value: Value, metadata: &Attributes) -> Result<Value> {
        let as_attribute = |attachment: &Attribute| match attachment.name() {
            "!range" => {
                let node = self.module.entity(attachment.argument()).map_or(attachment.argument(), |it| it.body());
                Some(Attribute::with_argument("range", node.trim_end_matches('}')))
            }
            "!nonnull" => Some("nonnull".into()),
            "!noundef" => Some("noundef".into()),
            _ => None,
        };
        self.admit(value, &metadata.iter().filter_map(as_attribute).collect())
    }

    /// `list` has the start and the end of each range, as in `i8 0, i8 10`. A range may wrap round.
    fn keep_in_ranges(&self, value: Value, list: &str) -> Result<Value> {
        let number = |item: &str| match item.split_whitespace().next_back()? {
            "false" => Some(BigInt::ZERO),
            "true" => Some(BigInt::from(1)),
            digits => digits.parse().ok(),
        };
        let Some(ends) = list.split(',').map(number).collect::<Option<Vec<_>>>() else {
            return unsupported(format!("the range {list}"));
        };
        let width = Width(self.machine.bits(value.scalar()));
        let distance = |from: &BigInt, to: &BigInt| width.wrap(to - from).bits().ok().cloned();
        let is_within =
            |bits: &BigInt| ends.as_chunks().0.iter().any(|[start, end]| distance(start, bits) < distance(start, end));
        Ok(lanewise([&value], value.scalar(), |[lane]| poison_if(!is_within(lane.bits()?)).map(|()| lane.clone())))
    }

    /// `noalias` surely holds if the argument is the callee's only way to its object. Nothing is known otherwise.
    pub(super) fn check_unaliased(&mut self, argument: &Value, all: &[Value]) -> Result<()> {
        let Lane::Pointer(Pointer { object, .. }) = *argument.lane(0) else { return Ok(()) };
        self.spend(self.objects.iter().map(|it| 1 + it.written.len() as u64 / 16).sum())?;
        let lanes = all.iter().flat_map(Value::leaves).flat_map(Value::lanes);
        let passed = lanes.filter(|lane| matches!(lane, Lane::Pointer(it) if it.object == object)).count();
        let mut bytes = self.objects.iter().flat_map(|it| it.initial.values().chain(it.written.values()));
        let is_stored = bytes.any(|byte| matches!(byte, Byte::Pointer { pointer, .. } if pointer.object == object));
        let object = &self.objects[object.0];
        let is_nameless =
            matches!(object.kind, ObjectKind::Input | ObjectKind::Stack) && !object.is_exposed && !object.is_pinned;
        require(passed == 1 && !is_stored && is_nameless, "a `noalias` argument may have an alias")
    }
}
