//! What the repeats of one bug have in common. A signature is printed for people, and is never read back from that
//! text.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{Class, dispatchers::is_dispatcher};

/// Raise this whenever a cause gets another [key](Signature::key), so that old and new ones cannot be mixed up.
pub const KEY_VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// A backend's name, or `CodeGen` for the code that all backends share.
    pub component: String,
    pub(crate) symptom: Symptom,
    /// What tells apart the bugs that share a generic symptom. It is known only once the input has been reduced.
    pub(crate) subject: Option<Topic>,
    /// The part of LLVM that an experiment blames, unless the backtrace has it.
    pub(crate) culprit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Topic {
    Text(String),
    Trigger(TriggerKey),
}

/// What a [trigger](crate::cause::Trigger) adds to a signature, such as `add on <1 x i128>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TriggerKey {
    pub operations: BTreeSet<String>,
    pub qualifiers: BTreeSet<String>,
    pub ty: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symptom {
    /// What LLVM or an oracle said, without the values, types and numbers that vary.
    Message(String),
    /// An assertion, or a sanitizer's report. One check can guard much of LLVM, so its caller is part of the symptom.
    FailedCheck {
        check: String,
        function: Option<String>,
    },
    RejectedAssembly(String),
    CorruptHeap,
    /// LLVM printed nothing. The place is a function, or else a pass.
    Silent {
        class: Class,
        place: Option<String>,
    },
    EndlessRecursion {
        place: Option<String>,
    },
    /// Until wrong code has been examined, the input's traits stand in for its cause.
    WrongCode {
        selection: SelectionMode,
        traits: BTreeSet<Trait>,
    },
}

/// How instructions were selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SelectionMode {
    Usual,
    Unoptimised,
    Chosen(irfuzz_llvm::Selector),
}

/// Something that an input has, which may matter to how it is compiled. Types go by their kind, such as `wide int`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    /// A cast has two kinds of type, and most other operations have one.
    Operation { name: String, kinds: Vec<String> },
    /// A parameter or a result of a kind that no operation has.
    Passing(String),
    /// An attribute or a calling convention.
    Attribute(String),
    /// The node of the DAG that LLVM could not select.
    Node(String),
}

impl Signature {
    pub(crate) fn new(component: &str, symptom: Symptom) -> Self {
        Self { component: component.into(), symptom, subject: None, culprit: None }
    }

    /// The coarser signature that leaves out the subject, the culprit and the caller of a failed check.
    pub fn family(&self) -> Self {
        let mut family = Self::new(&self.component, self.symptom.clone());
        if let Symptom::FailedCheck { function, .. } = &mut family.symptom {
            *function = None;
        }
        family
    }

    /// What the failures that may be this bug have in common before they are examined.
    pub(crate) fn group(&self) -> String {
        match &self.symptom {
            Symptom::WrongCode { selection, .. } => format!("{}: wrong code, {selection:?}", self.component),
            // One fault of shared code shows like this on each backend. The trigger tells it from others.
            Symptom::Silent { class, place: Some(place) } if place.ends_with("Instruction Selection") => {
                format!("{class} in instruction selection")
            }
            symptom @ Symptom::Silent { place: Some(place), .. } if is_dispatcher(place) && place.contains("::") => {
                symptom.to_string()
            }
            symptom => format!("{}: {symptom}", self.component),
        }
    }

    /// What an id is made from, if the signature has a part of a cause. Any other goes by its text.
    pub(crate) fn key(&self) -> Option<String> {
        let has_cause = self.culprit.is_some() || matches!(self.subject, Some(Topic::Trigger(_)));
        let key = (KEY_VERSION, &self.component, self.bare_symptom(), &self.subject, &self.culprit);
        has_cause.then(|| serde_json::to_string(&key).expect("it has no map"))
    }

    /// The symptom without what only stands in for a cause that is now known.
    fn bare_symptom(&self) -> Symptom {
        match self.symptom {
            Symptom::WrongCode { selection, .. } if self.culprit.is_some() || self.subject.is_some() => {
                let selection = if self.culprit.is_some() { SelectionMode::Usual } else { selection };
                Symptom::WrongCode { selection, traits: BTreeSet::new() }
            }
            _ => self.symptom.clone(),
        }
    }

    /// What goes wrong, and where that comes from.
    pub(crate) fn headline(&self) -> String {
        match (self.bare_symptom(), &self.culprit) {
            (symptom, None) => symptom.to_string(),
            (symptom @ Symptom::WrongCode { .. }, Some(culprit)) => format!("{symptom} from {culprit}"),
            (symptom, Some(culprit)) => format!("{symptom}, from {culprit}"),
        }
    }

    /// The signature without its component.
    pub(crate) fn title(&self) -> String {
        self.subject.iter().fold(self.headline(), |headline, subject| format!("{headline} [{subject}]"))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Trigger(key) => key.fmt(f),
        }
    }
}

impl fmt::Display for TriggerKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let listed = |words: &BTreeSet<String>| Vec::from_iter(words.iter().map(String::as_str)).join(", ");
        let parts = [
            ("", listed(&self.operations)),
            (" on ", self.ty.clone().unwrap_or_default()),
            (" with ", listed(&self.qualifiers)),
        ];
        let mut parts = parts.into_iter().filter(|(_, text)| !text.is_empty());
        f.write_str(&parts.next().unwrap_or_default().1)?;
        parts.try_for_each(|(word, text)| write!(f, "{word}{text}"))
    }
}

impl Symptom {
    pub fn is_of_assembler(&self) -> bool {
        matches!(self, Self::RejectedAssembly(_))
    }

    /// The part that comes from LLVM's message, which is all that a failure of `llc` can be compared by.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Message(text) | Self::FailedCheck { check: text, .. } | Self::RejectedAssembly(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.component, self.title())
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const UNKNOWN: &str = "an unknown place";
        match self {
            Self::FailedCheck { check, function: Some(function) } => write!(f, "{check}, in {function}"),
            Self::Message(text) | Self::FailedCheck { check: text, .. } | Self::RejectedAssembly(text) => {
                f.write_str(text)
            }
            Self::CorruptHeap => f.write_str("the heap is corrupt"),
            Self::Silent { class, place } => write!(f, "{class} in {}", place.as_deref().unwrap_or(UNKNOWN)),
            Self::EndlessRecursion { place } => {
                write!(f, "endless recursion in {}", place.as_deref().unwrap_or(UNKNOWN))
            }
            Self::WrongCode { selection, traits } => {
                let mut traits: Vec<_> = traits.iter().map(Trait::to_string).collect();
                traits.sort();
                match selection {
                    SelectionMode::Usual => f.write_str("wrong code"),
                    SelectionMode::Unoptimised => f.write_str("wrong code at -O0"),
                    SelectionMode::Chosen(selector) => write!(f, "wrong code from {selector}"),
                }?;
                if traits.is_empty() { Ok(()) } else { write!(f, " for {}", traits.join(", ")) }
            }
        }
    }
}

impl fmt::Display for Trait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Operation { name, kinds } if !kinds.is_empty() => write!(f, "{name}({})", kinds.join(" to ")),
            Self::Operation { name, .. } | Self::Attribute(name) | Self::Node(name) => f.write_str(name),
            Self::Passing(kind) => write!(f, "passing {kind}"),
        }
    }
}
