//! Compares what several versions of LLVM make of one input.

mod rewrite;
mod translation;

use irfuzz_llvm::Version;
use serde::{Deserialize, Serialize};

pub use self::translation::{Translator, adapt};
use crate::{Circumstance, Class, Classified, Priority, Rank, Verdict, classify};

/// What one LLVM makes of an input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VersionResult {
    Ok,
    /// The input compiles, but none of its functions could be run and judged.
    Unchecked,
    /// The LLVM cannot read the input, or lacks the target or one of the input's intrinsics.
    #[default]
    #[serde(rename = "n/a")]
    #[strum(serialize = "n/a")]
    NotApplicable,
    #[serde(untagged)]
    #[strum(transparent)]
    Fails(Class),
}

impl VersionResult {
    pub fn of(verdict: Verdict, backend: &str) -> Self {
        match verdict {
            Verdict::Passes => Self::Ok,
            Verdict::Unchecked(_) => Self::Unchecked,
            Verdict::Refused(_) => Self::NotApplicable,
            Verdict::Fails(report) => Self::of_failure(&classify(*report, Circumstance::Plain, backend)),
        }
    }

    /// An excuse such as an emulator's fault leaves open whether the code is right.
    pub fn of_failure(Classified { report, excuse }: &Classified) -> Self {
        match excuse {
            Some(_) if report.class != Class::Unsupported => Self::Unchecked,
            _ => Self::Fails(report.class.clone()),
        }
    }

    pub fn is_bug(&self) -> bool {
        matches!(self, Self::Fails(class) if *class != Class::Unsupported)
    }
}

/// The latest change from working to failing, or the other way round.
#[derive(Clone, Copy, strum::Display)]
pub enum Trend {
    #[strum(to_string = "a regression after {0}, by {1}")]
    Regression(Version, Version),
    #[strum(to_string = "fixed after {0}, by {1}")]
    Fixed(Version, Version),
}

impl Trend {
    pub fn of(mut results: Vec<(Version, VersionResult)>) -> Option<Self> {
        results.retain(|(_, outcome)| *outcome == VersionResult::Ok || outcome.is_bug());
        results.sort();
        results.windows(2).rev().find_map(|pair| match [0, 1].map(|it| (pair[it].0, pair[it].1.is_bug())) {
            [(old, false), (new, true)] => Some(Self::Regression(old, new)),
            [(old, true), (new, false)] => Some(Self::Fixed(old, new)),
            _ => None,
        })
    }

    /// A regression is of high priority. Either trend shows that some version is meant to compile the input.
    pub fn apply_to(self, rank: &mut Rank) {
        if let Self::Regression(..) = self {
            *rank = Rank::new(Priority::High, format!("it is {self}"));
        } else if let Some(undoubted) = rank.priority_without_doubt.take() {
            *rank = *undoubted;
        }
    }
}
