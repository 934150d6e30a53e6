//! A cause as a finding keeps it, and when two are the same.

use std::fmt;

use irfuzz_llvm::Detour;
use serde::{Deserialize, Serialize};

use super::{pattern::SelectedPattern, trigger::Trigger};
use crate::diagnosis::Specifics;

/// So many of the likeliest culprits are hard to tell apart.
const LEADING_CULPRITS: usize = 3;
/// The functions that expand pseudo-instructions have one of these in their names.
const EXPANDERS: [&str; 4] = ["Pseudo", "CustomInserter", "Lowering::Emit", "Lowering::emit"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// The version of its key.
    pub version: u32,
    /// The likeliest first.
    pub culprits: Vec<CulpritFunction>,
    /// Only a reduced input has one.
    pub(crate) trigger: Option<Trigger>,
    /// What its failures have in common before they are examined, and what that leaves open.
    pub(crate) symptom: String,
    pub(crate) specifics: Specifics,
    /// The node that LLVM could not select, if the symptom stands for many. It then tells bugs apart in the trigger's place.
    pub(crate) node: Option<String>,
    /// Whether the wrong code has been seen to come from what all backends share.
    pub(crate) is_shared: bool,
    /// The build that the addresses belong to.
    pub(crate) build: String,
    /// A detour in the first culprit that mends the input and its variants, and that little else depends on.
    pub(crate) repair: Option<Detour>,
    /// The block that this detour leads around.
    pub(crate) landmark: Option<u32>,
    /// The address of each detour that mends the input.
    pub(crate) mending: Vec<u32>,
    /// The first culprit, if that is a pattern and little other code is as suspect.
    pub(crate) pattern: Option<SelectedPattern>,
    /// Whether no other pattern is as suspect as that one.
    pub(crate) is_only_pattern: bool,
    /// Whether that pattern or the repair is the backend's own.
    #[serde(skip)]
    pub(crate) is_of_backend: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CulpritFunction {
    /// A function without its namespace, or a pattern of the selector.
    pub name: String,
    pub method: Method,
    /// These two need a build with debug information.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What points to a culprit. Each displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    #[strum(to_string = "By experiment: the failure goes away when one of its branches is sent the other way.")]
    Branch,
    #[strum(to_string = "By experiment: the failure goes away when it returns nothing.")]
    ReturnsNothing,
    #[strum(to_string = "By comparison: the variants that fail select it, and those that pass do not.")]
    Pattern,
    #[strum(to_string = "By comparison: the variants that fail enter blocks of it that those that pass do not.")]
    Coverage,
    #[strum(
        to_string = "By inference, and no experiment: it says which operations are legal, and this one has no pattern."
    )]
    Legality,
    #[strum(to_string = "It is on the stack when LLVM fails.")]
    Stack,
}

impl Cause {
    fn first_culprit(&self) -> Option<&str> {
        self.culprits.first().map(|it| &it.name[..])
    }

    /// The first culprit, if more than the stack or coverage points to it.
    pub(crate) fn proven_culprit(&self) -> Option<&str> {
        self.first_culprit().filter(|_| self.repair.is_some() || self.pattern.is_some())
    }

    /// The trigger, in words.
    pub fn trigger_text(&self) -> Option<String> {
        self.trigger.as_ref().map(ToString::to_string)
    }

    /// The trigger in a few words, if it has any parts.
    pub(crate) fn trigger_in_brief(&self) -> Option<String> {
        let key = self.trigger.as_ref()?.key(Specifics { operations: true, types: true });
        Some(key.to_string()).filter(|text| !text.is_empty())
    }

    /// Two failures have one cause if each one's repair mends the other, or if one pattern or its siblings are behind
    /// both. Where there is no such evidence either way, they need the same symptom and trigger.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(Self::proven_culprit);
        let is_alike = self.is_like(other);
        if self.mends(other) && other.mends(self) || self.accounts_for(other) || other.accounts_for(self) {
            true
        } else if self.pattern.is_some() || other.pattern.is_some() {
            let patterns = self.pattern.as_ref().zip(other.pattern.as_ref()).filter(|_| self.symptom == other.symptom);
            ours == theirs
                || patterns.is_some_and(|(one, other)| one.is_sibling_of(other))
                || is_alike && self.expander().is_some_and(|it| Some(it) == other.expander())
        } else {
            is_alike && (ours == theirs || ours.is_none() || theirs.is_none() || self.mends(other) || other.mends(self))
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let triggers = self.trigger.as_ref().zip(other.trigger.as_ref());
        let needs_same = match self.node {
            Some(_) => self.node == other.node,
            None => triggers.is_some_and(|(one, other)| one.overlaps(other, self.specifics)),
        };
        needs_same && (self.symptom == other.symptom || self.is_shared && other.is_shared)
    }

    /// The likeliest function, if that expands pseudo-instructions. The patterns that lead there share its faults.
    fn expander(&self) -> Option<&str> {
        let function = self.culprits.iter().find(|it| it.method != Method::Pattern)?;
        EXPANDERS.iter().any(|part| function.name.contains(part)).then_some(&function.name)
    }

    fn mends(&self, other: &Self) -> bool {
        self.build == other.build && self.repair.is_some_and(|it| other.mending.contains(&it.address))
    }

    /// Whether the other has its pattern, or is mended by its repair, and the other's own evidence points there too. A
    /// repair alone may lie on the way to two faults.
    fn accounts_for(&self, other: &Self) -> bool {
        let mut leading = other.culprits.iter().take(LEADING_CULPRITS);
        let has_pattern = self.is_only_pattern && !other.is_only_pattern && self.symptom == other.symptom;
        // A symptom that says nothing of the operation, such as wrong code, is no sign of one bug.
        let has_telling_symptom = self.symptom == other.symptom && !self.specifics.operations;
        let is_other_bug = other.is_only_pattern || other.repair.is_some() && !has_telling_symptom;
        (has_pattern || self.mends(other) && !is_other_bug)
            && leading.any(|it| Some(&it.name[..]) == self.first_culprit())
    }
}

impl CulpritFunction {
    pub(super) fn new(name: String, method: Method) -> Self {
        Self { name, method, file: None, line: None }
    }
}

impl fmt::Display for CulpritFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.file.iter().zip(self.line).try_for_each(|(file, line)| write!(f, " at {file}:{line}"))
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::DetourKind;

    use super::*;

    fn cause(symptom: &str, function: &str, mending: &[u32]) -> Cause {
        Cause {
            culprits: vec![CulpritFunction::new(function.into(), Method::Branch)],
            trigger: Some(Trigger::default()),
            symptom: symptom.into(),
            repair: mending.first().map(|&address| Detour { address, kind: DetourKind::Invert }),
            mending: mending.into(),
            ..Cause::default()
        }
    }

    #[test]
    fn patterns_of_different_trees_stay_apart_although_their_instructions_look_alike() {
        let of = |root: &str, instructions: &str| {
            let pattern = SelectedPattern { root: root.into(), instructions: instructions.into() };
            Cause {
                pattern: Some(pattern.clone()),
                is_only_pattern: true,
                ..cause("wrong code", &pattern.to_string(), &[])
            }
        };
        let shift = of("(srl:i32 _, _)", "SHL32rr");
        assert!(shift.is_same_as(&of("(srl:i64 _, _)", "SHL64rr")));
        assert!(!shift.is_same_as(&of("(srl:i32 _, Constant)", "SHL32ri")));
    }

    #[test]
    fn patterns_are_one_bug_if_one_function_expands_both() {
        let of = |instructions: &str, function: &str| {
            let pattern = SelectedPattern { root: instructions.to_lowercase(), instructions: instructions.into() };
            let culprits = [(pattern.to_string(), Method::Pattern), (function.into(), Method::Coverage)];
            Cause {
                culprits: culprits.map(|(name, method)| CulpritFunction::new(name, method)).into(),
                pattern: Some(pattern),
                is_only_pattern: true,
                ..cause("wrong code", "", &[])
            }
        };
        assert!(of("MAX", "ExpandPseudo::expandAtomic").is_same_as(&of("MIN", "ExpandPseudo::expandAtomic")));
        assert!(!of("MAX", "Encoder::encode").is_same_as(&of("MIN", "Encoder::encode")));
    }

    #[test]
    fn wrong_code_on_two_backends_is_one_bug_only_if_it_is_shared() {
        let [one, other] = ["A: wrong code", "B: wrong code"].map(|it| cause(it, "expand", &[]));
        assert!(!one.is_same_as(&other));
        assert!(Cause { is_shared: true, ..one }.is_same_as(&Cause { is_shared: true, ..other }));
    }

    #[test]
    fn wrong_code_with_a_repair_of_its_own_is_not_taken_for_a_bug_on_its_way() {
        let of = |operation: &str, function: &str, mending: &[u32]| {
            let text = format!("define i8 @f(i8 %a) {{\n%v = {operation} i8 %a, %a\nret i8 %v\n}}");
            let trigger = Some(Trigger::of(&irfuzz_ir::parse(&text).unwrap(), &[]));
            let specifics = Specifics { operations: true, types: true };
            Cause { trigger, specifics, ..cause("wrong code", function, mending) }
        };
        let mut shift = of("shl", "lowerShift", &[2, 1]);
        shift.culprits.push(CulpritFunction::new("combineAnd".into(), Method::Branch));
        let and = of("and", "combineAnd", &[1]);
        assert!(!and.is_same_as(&shift) && and.is_same_as(&Cause { repair: None, ..shift }));
    }

    #[test]
    fn a_repair_joins_symptoms_and_keeps_like_ones_apart() {
        let crash = cause("crash", "combineAdd", &[1, 2]);
        assert!(crash.is_same_as(&cause("hang", "combineSub", &[2, 1])));
        assert!(!crash.is_same_as(&cause("crash", "lowerShift", &[3])));
        // A branch on the way to both faults mends both inputs.
        assert!(!crash.is_same_as(&cause("hang", "lowerShift", &[3, 1])));
        assert!(crash.is_same_as(&cause("crash", "combineAdd", &[])));
        let mut hang = cause("hang", "lowerShift", &[3, 1]);
        hang.culprits.push(CulpritFunction::new("combineAdd".into(), Method::Branch));
        assert!(!crash.is_same_as(&hang) && crash.is_same_as(&Cause { repair: None, ..hang }));
        assert!(!crash.is_same_as(&Cause { repair: None, ..cause("hang", "lowerShift", &[1]) }));
        assert!(!crash.is_same_as(&Cause { build: "another".into(), ..cause("hang", "combineAdd", &[1, 2]) }));
    }
}
