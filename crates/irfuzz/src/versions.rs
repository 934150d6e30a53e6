//! Compares what several versions of LLVM make of one input.

use anyhow::Result;
use irfuzz_llvm::{Limits, Llvm, Target, Version};

use crate::{
    examiner::{Examiner, Trial},
    triage::Class,
};

pub const OK: &str = "ok";
/// For an LLVM that cannot read the input, or lacks the target.
pub const NOT_APPLICABLE: &str = "n/a";
/// For an input that compiles, and of which no function could be run and judged.
pub const UNCHECKED: &str = "unchecked";

/// The class of what an examiner has just made of an input, or one of the words above.
pub fn result(examiner: &Examiner, trial: &Trial) -> String {
    match trial {
        Ok(Some(incident)) => incident.diagnosis.class.to_string(),
        Ok(None) => if examiner.is_undecided() { UNCHECKED } else { OK }.into(),
        Err(_) => NOT_APPLICABLE.into(),
    }
}

/// What one LLVM makes of an input for a target, which it may lack.
pub fn try_on(llvm: &Llvm, target: &Target, input: &[u8], limits: Limits, executes: bool) -> Result<String> {
    let Ok(mut examiner) = Examiner::new(llvm, target, limits, executes) else { return Ok(NOT_APPLICABLE.into()) };
    examiner.judge(input).map(|trial| result(&examiner, &trial))
}

/// Says where the latest change between working and failing lies. Each result is a class, or one of the words above.
pub fn trend(mut results: Vec<(Version, String)>) -> Option<String> {
    results.retain(|(_, result)| {
        ![NOT_APPLICABLE, UNCHECKED].contains(&result.as_str()) && *result != Class::Unsupported.to_string()
    });
    results.sort();
    results.windows(2).rev().find_map(|pair| match [0, 1].map(|it| (pair[it].0, pair[it].1 == OK)) {
        [(old, true), (new, false)] => Some(format!("a regression after {old}, by {new}")),
        [(old, false), (new, true)] => Some(format!("fixed after {old}, by {new}")),
        _ => None,
    })
}
