//! The kinds of failure.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    /// The compiled code does not do what the IR says.
    WrongCode,
    Crash,
    Assertion,
    FatalError,
    MissingPattern,
    Verifier,
    Hang,
    OutOfMemory,
    /// A refusal that is not a bug.
    Unsupported,
    /// A class that only one oracle gives, with the name that the oracle has chosen for it.
    #[serde(untagged)]
    #[strum(transparent)]
    OfOracle(String),
}

impl Class {
    /// Whether LLVM died without a diagnostic. What crashes a release build often trips an assertion in another.
    pub fn is_crash_or_assertion(&self) -> bool {
        matches!(self, Self::Crash | Self::Assertion)
    }

    /// Whether a pattern of the selector can be at fault, which shows only in the code that it emits.
    pub(crate) fn may_be_of_pattern(&self) -> bool {
        matches!(self, Self::WrongCode | Self::Verifier | Self::OfOracle(_))
    }

    /// Whether LLVM broke a limit. An endless loop that allocates may break either one first.
    pub fn is_runaway(&self) -> bool {
        matches!(self, Self::Hang | Self::OutOfMemory)
    }
}
