//! Compares what several versions of LLVM make of one input.

use irfuzz_llvm::Version;
use serde::{Deserialize, Serialize};

use crate::{Class, Verdict};

/// What one LLVM makes of an input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Ok,
    /// The input compiles, but none of its functions could be run and judged.
    Unchecked,
    /// That LLVM cannot read the input, or lacks the target.
    #[default]
    #[serde(rename = "n/a")]
    #[strum(serialize = "n/a")]
    NotApplicable,
    #[serde(untagged)]
    #[strum(transparent)]
    Fails(Class),
}

impl Standing {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Passes => Self::Ok,
            Verdict::Unchecked => Self::Unchecked,
            Verdict::Refused(_) => Self::NotApplicable,
            Verdict::Fails(report) => Self::Fails(report.class.clone()),
        }
    }

    pub fn is_bug(&self) -> bool {
        matches!(self, Self::Fails(class) if *class != Class::Unsupported)
    }
}

/// Says between which versions the latest change from working to failing lies, or the other way round.
pub fn trend(mut results: Vec<(Version, Standing)>) -> Option<String> {
    results.retain(|(_, standing)| *standing == Standing::Ok || standing.is_bug());
    results.sort();
    results.windows(2).rev().find_map(|pair| match [0, 1].map(|it| (pair[it].0, pair[it].1.is_bug())) {
        [(old, false), (new, true)] => Some(format!("a regression after {old}, by {new}")),
        [(old, true), (new, false)] => Some(format!("fixed after {old}, by {new}")),
        _ => None,
    })
}
