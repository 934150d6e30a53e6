//! Compares what several versions of LLVM make of one input.

use irfuzz_llvm::Version;

use crate::triage::Class;

pub const OK: &str = "ok";
/// For an LLVM that cannot read the input, or lacks the target.
pub const NOT_APPLICABLE: &str = "n/a";

/// Says where the latest change between working and failing lies. Each result is a class, or one of the words above.
pub fn trend(mut results: Vec<(Version, String)>) -> Option<String> {
    results.retain(|(_, result)| result != NOT_APPLICABLE && *result != Class::Unsupported.to_string());
    results.sort();
    results.windows(2).rev().find_map(|pair| match [0, 1].map(|it| (pair[it].0, pair[it].1 == OK)) {
        [(old, true), (new, false)] => Some(format!("a regression after {old}, by {new}")),
        [(old, false), (new, true)] => Some(format!("fixed after {old}, by {new}")),
        _ => None,
    })
}
