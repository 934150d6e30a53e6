//! What the repeats of one bug have in common. A signature is printed for people, and is never read back from that
//! text.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::Class;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// A backend's name, or `CodeGen` for the code that all backends share.
    pub component: String,
    pub(crate) symptom: Symptom,
    /// What tells apart the bugs that share a generic symptom, such as `add on wide int vector`. It is known only once
    /// the input has been reduced.
    pub(crate) subject: Option<String>,
    /// The pass at fault, for wrong code.
    pub(crate) culprit: Option<String>,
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
            symptom => format!("{}: {symptom}", self.component),
        }
    }

    /// The signature without its component.
    pub(crate) fn title(&self) -> String {
        match (&self.symptom, &self.subject, &self.culprit) {
            (symptom, None, _) => symptom.to_string(),
            (Symptom::WrongCode { .. }, Some(subject), Some(culprit)) => {
                format!("wrong code from {culprit} [{subject}]")
            }
            (Symptom::WrongCode { .. }, Some(subject), None) => format!("wrong code [{subject}]"),
            (symptom, Some(subject), _) => format!("{symptom} [{subject}]"),
        }
    }
}

impl Symptom {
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
                let traits = if traits.is_empty() { "a plain call".into() } else { traits.join(", ") };
                match selection {
                    SelectionMode::Usual => write!(f, "wrong code for {traits}"),
                    SelectionMode::Unoptimised => write!(f, "wrong code at -O0 for {traits}"),
                    SelectionMode::Chosen(selector) => write!(f, "wrong code from {selector} for {traits}"),
                }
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
