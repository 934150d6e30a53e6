//! A *trigger* is what an input needs in order to fail: the parts of a reduced input that cannot be changed.

use std::{collections::BTreeSet, fmt};

use irfuzz_ir::{Inst, Module};
use irfuzz_mutate::{Variation, operation_name};
use serde::{Deserialize, Serialize};

use super::parts::{self, are_kin};
use crate::{
    diagnosis::{Specifics, group_of, kind},
    signature::TriggerKey,
};

/// An input with one part changed, and whether that fails too.
pub struct VariedInput {
    pub variation: Variation,
    pub module: Module,
    pub fails: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    operations: BTreeSet<NeededOperation>,
    /// Whether the reduced input has another operation, for which an unrelated one can stand.
    has_any_use: bool,
    /// As [`parts::modes`] and [`parts::other_qualifiers`].
    modes: BTreeSet<String>,
    qualifiers: BTreeSet<String>,
    /// The main type of the reduced input, and then the others with which it fails.
    types: Vec<String>,
    kinds: BTreeSet<String>,
    /// Whether it fails with each type that was tried.
    is_any_type: bool,
    needs_constant: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct NeededOperation {
    /// Each of these fails.
    names: BTreeSet<String>,
    /// The kin that were seen to pass.
    spared: BTreeSet<String>,
    qualifiers: BTreeSet<String>,
}

impl NeededOperation {
    fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    fn takes(&self, name: &str) -> bool {
        are_kin(self.name(), name) && !self.spared.contains(name)
    }

    fn is(&self, inst: &Inst) -> bool {
        self.takes(&operation_name(inst)) && self.qualifiers.is_subset(&parts::qualifiers_of(inst))
    }

    fn has_metadata(&self) -> bool {
        self.qualifiers.iter().any(|it| it.starts_with('!'))
    }
}

impl Trigger {
    pub fn of(reduced: &Module, variants: &[VariedInput]) -> Self {
        let mut trigger =
            Self { modes: parts::modes(reduced), qualifiers: parts::other_qualifiers(reduced), ..Self::default() };
        let mut operations = Vec::new();
        for (number, inst) in parts::instructions(reduced).enumerate().filter(|(_, inst)| parts::is_operation(inst)) {
            let kin = |fails: bool| {
                let variants =
                    variants.iter().filter(move |it| it.variation == Variation::Kin(number) && it.fails == fails);
                variants.filter_map(move |it| parts::instructions(&it.module).nth(number)).map(operation_name)
            };
            let names = BTreeSet::from_iter(kin(true).chain([operation_name(inst)]));
            let spared = kin(false).filter(|name| !names.contains(name)).collect();
            if variants.iter().any(|it| it.variation == Variation::Stranger(number) && it.fails) {
                trigger.has_any_use = true;
            } else {
                operations.push(NeededOperation { names, spared, qualifiers: parts::qualifiers_of(inst) });
            }
        }
        let main = parts::main_operations(operations, |it| it.qualifiers.is_empty().then(|| it.name().into()));
        trigger.operations = main.into_iter().collect();

        let retyped = || {
            variants
                .iter()
                .filter_map(|it| if let Variation::Type(ty) = &it.variation { Some((ty, it.fails)) } else { None })
        };
        let failing =
            Vec::from_iter(parts::main_type(reduced).into_iter().chain(retyped().filter(|it| it.1).map(|it| it.0)));
        trigger.types = failing.iter().map(ToString::to_string).collect();
        trigger.kinds = failing.into_iter().filter_map(kind).collect();
        trigger.is_any_type = trigger.types.is_empty() || retyped().count() > 1 && retyped().all(|(_, fails)| fails);
        trigger.needs_constant = variants.iter().any(|it| it.variation == Variation::Parameter && !it.fails);
        trigger
    }

    /// Whether a convention, an attribute or a kind of metadata is at the heart of it. The operations and the types around
    /// those differ from one input to the next.
    pub fn is_of_mode(&self) -> bool {
        !self.modes.is_empty() || self.operations.iter().any(NeededOperation::has_metadata)
    }

    /// The operations that it goes by.
    fn core(&self) -> impl Iterator<Item = &NeededOperation> {
        self.operations.iter().filter(|it| !self.is_of_mode() || it.has_metadata())
    }

    /// Whether a module has all that it goes by.
    pub fn is_in(&self, module: &Module) -> bool {
        let has_type = || parts::types(module).filter_map(kind).any(|it| self.kinds.contains(&it));
        self.core().all(|operation| parts::instructions(module).any(|inst| operation.is(inst)))
            && (self.modes.is_empty() || self.modes.is_subset(&parts::modes(module)))
            && (self.is_of_mode()
                || (self.is_any_type || has_type()) && self.qualifiers.is_subset(&parts::other_qualifiers(module)))
    }

    /// Whether it is in a reduced module, and that needs nothing else. Kin that were not tried may have a bug of their own.
    pub fn is_all_of(&self, reduced: &Module) -> bool {
        let is_named = |name: &String| self.has_any_use || self.operations.iter().any(|it| it.names.contains(name));
        self.is_in(reduced)
            && self.modes == parts::modes(reduced)
            && (self.is_of_mode() || parts::main_operations_of(reduced).iter().all(is_named))
    }

    /// The module without it. Gives `None` if it is only a type, or otherwise cannot be taken out.
    pub fn taken_out_of(&self, module: &Module) -> Option<Module> {
        let rest = match self.modes.is_empty() {
            true => irfuzz_mutate::without_instructions(module, |inst| self.core().any(|it| it.is(inst))),
            false => parts::without_modes(module, &self.modes),
        };
        Some(rest).filter(|rest| !self.is_in(rest))
    }

    /// Whether two failures with one symptom need the same, as far as that symptom leaves it open.
    pub fn overlaps(&self, other: &Self, specifics: Specifics) -> bool {
        let covers = |one: &Self, other: &Self| {
            one.core().all(|ours| other.core().any(|it| ours.takes(it.name()) && ours.qualifiers == it.qualifiers))
        };
        let has_same_type = self.is_any_type || other.is_any_type || !self.kinds.is_disjoint(&other.kinds);
        let has_same_modes = self.modes.iter().map(|it| group_of(it)).eq(other.modes.iter().map(|it| group_of(it)));
        let has_same_operations =
            covers(self, other) && covers(other, self) || self.subsumes(other) || other.subsumes(self);
        (!specifics.operations || has_same_modes && has_same_operations)
            && (!specifics.types || specifics.operations && self.is_of_mode() || has_same_type)
    }

    /// Whether it needs only a type, and has been seen to fail with what little the other does: that only moves values, or
    /// is the plain arithmetic that has stood in for this one's operation.
    fn subsumes(&self, other: &Self) -> bool {
        let is_seen = |it: &NeededOperation| match self.has_any_use {
            true => it.takes("add") || it.takes("fadd"),
            false => parts::is_glue(it.name()),
        };
        self.operations.is_empty()
            && !self.is_any_type
            && self.qualifiers.is_subset(&other.qualifiers)
            && !self.kinds.is_disjoint(&other.kinds)
            && other.operations.iter().all(|it| it.qualifiers.is_empty() && is_seen(it))
    }

    /// What it adds to a symptom that leaves these things open.
    pub fn key(&self, specifics: Specifics) -> TriggerKey {
        let mut key = TriggerKey::default();
        let is_of_mode = specifics.operations && self.is_of_mode();
        if specifics.operations {
            key.operations = self.core().map(|it| it.name().into()).collect();
            key.qualifiers = self.core().flat_map(|it| &it.qualifiers).chain(&self.modes).cloned().collect();
            key.qualifiers.extend(self.qualifiers.iter().filter(|_| !is_of_mode).cloned());
        }
        key.ty = self.types.first().filter(|_| specifics.types && !is_of_mode && !self.is_any_type).cloned();
        key
    }
}

/// Such as "any use of `load` with `!nontemporal`, on `i8` or `i16`".
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fn listed<'a>(words: impl IntoIterator<Item = &'a String>, conjunction: &str) -> String {
            Vec::from_iter(words.into_iter().map(|word| format!("`{}`", word.replace('`', "'")))).join(conjunction)
        }
        let operation = |it: &NeededOperation| match it.qualifiers.is_empty() {
            true => listed(&it.names, " or "),
            false => format!("{} with {}", listed(&it.names, " or "), listed(&it.qualifiers, " and ")),
        };
        let operations = Vec::from_iter(self.operations.iter().map(operation)).join(", together with ");
        match (self.has_any_use, operations.is_empty()) {
            (true, true) => f.write_str("any operation"),
            (true, false) => write!(f, "any use of {operations}"),
            (false, true) => f.write_str("a function that computes nothing"),
            (false, false) => f.write_str(&operations),
        }?;
        match &self.types[..] {
            [] => Ok(()),
            _ if self.is_any_type => f.write_str(", on each type that was tried"),
            types => write!(f, ", on {}", listed(types, " or ")),
        }?;
        f.write_str(if self.needs_constant { ", with a constant operand" } else { "" })?;
        let qualifiers = listed(self.modes.iter().chain(&self.qualifiers), " and ");
        if qualifiers.is_empty() { Ok(()) } else { write!(f, ", under {qualifiers}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Specifics = Specifics { operations: true, types: true };

    fn module(ty: &str, operation: &str, metadata: &str) -> Module {
        let body = format!("%v = load {ty}, ptr %p{metadata}\n%w = {operation} {ty} %a, %v\nret {ty} %w");
        irfuzz_ir::parse(&format!("define {ty} @f({ty} %a, ptr %p) {{\n{body}\n}}\n!0 = !{{i32 1}}")).unwrap()
    }

    /// The trigger of a made-up bug, which a module has if its text does.
    fn trigger(reduced: &Module, fails: fn(&str) -> bool) -> Trigger {
        let all = irfuzz_mutate::variations(reduced, parts::main_type(reduced), are_kin).into_iter();
        let judge =
            |(variation, module): (_, Module)| VariedInput { variation, fails: fails(&module.to_string()), module };
        Trigger::of(reduced, &Vec::from_iter(all.map(judge)))
    }

    #[test]
    fn what_can_be_changed_is_no_part_of_a_trigger() {
        let fails =
            |text: &str| text.contains("!nontemporal") && ["load i8", "load i16"].iter().any(|it| text.contains(it));
        let found = trigger(&module("i8", "and", ", !nontemporal !0"), fails);
        assert_eq!(found.to_string(), "any use of `load` with `!nontemporal`, on `i8` or `i16`");
        assert_eq!(found.key(ALL).to_string(), "load with !nontemporal");
        let other = module("i16", "sdiv", ", !nontemporal !0");
        assert!(found.is_all_of(&other) && !found.is_in(&module("i8", "and", "")));
        assert!(!fails(&found.taken_out_of(&other).unwrap().to_string()));
    }

    #[test]
    fn kindred_operations_are_one_trigger_only_if_both_fail() {
        let signed = |text: &str| text.contains("sdiv i32") || text.contains("srem i32");
        let [division, remainder] = ["sdiv", "srem"].map(|it| trigger(&module("i32", it, ""), signed));
        let unsigned = trigger(&module("i32", "udiv", ""), |text| text.contains("udiv i32"));
        assert_eq!([&division, &remainder].map(|it| it.key(ALL).to_string()), ["sdiv on i32"; 2]);
        assert!(division.overlaps(&remainder, ALL) && !division.overlaps(&unsigned, ALL));
    }

    #[test]
    fn a_type_that_cannot_be_passed_covers_moving_it_but_not_computing_with_it() {
        let of = |body: &str| {
            let text = format!("define bfloat @f(bfloat %a, ptr %p) {{\nb:\n{body}\nret bfloat %a\n}}");
            Trigger::of(&irfuzz_ir::parse(&text).unwrap(), &[])
        };
        assert!(of("").overlaps(&of("store bfloat %a, ptr %p"), ALL));
        assert!(!of("").overlaps(&of("%v = fdiv bfloat %a, %a"), ALL));
    }

    #[test]
    fn only_kindred_conventions_overlap() {
        let of = |name: &str| Trigger { modes: [name.into()].into(), ..Trigger::default() };
        assert!(of("tailcc").overlaps(&of("swifttailcc"), ALL) && !of("tailcc").overlaps(&of("coldcc"), ALL));
    }

    #[test]
    fn kin_that_were_not_tried_are_not_taken_for_it() {
        let update = |operation: &str| {
            let body = format!("%v = atomicrmw {operation} ptr %p, i8 %a monotonic, align 1\nret i8 %v");
            irfuzz_ir::parse(&format!("define i8 @f(ptr %p, i8 %a) {{\nb:\n{body}\n}}")).unwrap()
        };
        let trigger = Trigger::of(&update("and"), &[]);
        assert!(trigger.is_all_of(&update("and")));
        assert!(!trigger.is_all_of(&update("max")));
    }
}
