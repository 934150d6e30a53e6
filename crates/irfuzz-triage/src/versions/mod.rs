//! Compares what several versions of LLVM make of one input.

mod rewrite;

use std::borrow::Cow;

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::Version;
use serde::{Deserialize, Serialize};

use crate::{
    Class, Priority, Rank, Reproducer, Verdict,
    import::{self, Refusal},
};

/// What one LLVM makes of an input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Ok,
    /// The input compiles, but none of its functions could be run and judged.
    Unchecked,
    /// That LLVM cannot read the input, or lacks the target or one of the input's intrinsics.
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
            Verdict::Unchecked(_) => Self::Unchecked,
            Verdict::Refused(_) => Self::NotApplicable,
            Verdict::Fails(report) => Self::Fails(report.class.clone()),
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
    pub fn of(mut results: Vec<(Version, Standing)>) -> Option<Self> {
        results.retain(|(_, standing)| *standing == Standing::Ok || standing.is_bug());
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

impl Reproducer {
    /// The input as this LLVM needs it written, or why it cannot be. An LLVM takes an intrinsic that it lacks for an
    /// ordinary function, and so would pass an input that it knows nothing about.
    pub fn adapt<'a>(&mut self, input: &'a [u8]) -> Result<Result<Cow<'a, [u8]>, Refusal>> {
        let obstacle = if import::may_call_intrinsics(input) { self.obstacle(input)? } else { None };
        let Some(mut obstacle) = obstacle else { return Ok(Ok(input.into())) };
        let Some(module) = str::from_utf8(input).ok().and_then(|text| irfuzz_ir::parse(text).ok()) else {
            return Ok(Err(obstacle));
        };
        let mut module = Module { syntax: self.backend().syntax, ..module };
        rewrite::restore_names(&mut module, self.oracle.compiler())?;
        let renamed = module.to_string();
        rewrite::restore_signatures(&mut module);
        for text in [renamed, module.to_string()] {
            match self.obstacle(text.as_bytes())? {
                None => return Ok(Ok(text.into_bytes().into())),
                Some(unknown @ Refusal::UnknownIntrinsic(_)) => obstacle = unknown,
                Some(_) => {}
            }
        }
        Ok(Err(obstacle))
    }

    fn obstacle(&mut self, input: &[u8]) -> Result<Option<Refusal>> {
        match self.import(input)? {
            Ok(module) => {
                let called = module.definitions().flat_map(|it| it.insts()).filter_map(|inst| inst.callee());
                let names = called.filter(|name| name.is_reserved()).map(|name| name.as_str().into()).collect();
                Ok(self.oracle.compiler().unknown_intrinsics(names)?.pop().map(Refusal::UnknownIntrinsic))
            }
            Err(invalid @ Refusal::Invalid(_)) => Ok(Some(invalid)),
            Err(_) => Ok(None),
        }
    }
}
