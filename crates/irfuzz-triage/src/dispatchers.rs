//! Knows the functions of LLVM that only pass the work on, so that a failure there says little.

use std::sync::LazyLock;

use regex::Regex;

/// Functions that dispatch on an opcode, and the passes that stand in for them when there is no stack. In a release
/// build, each opcode that one of them forgets crashes in the same place.
const DISPATCHERS: &str = r" |::(?:LegalizeOp|Combine|combine|Run|run|runImpl|Select|SelectCodeCommon|DoInstructionSelection|LowerOperation|ReplaceNodeResults|PerformDAGCombine|ExpandNode|PromoteNode|executeMatchTable|select|translate)$";

pub fn is_dispatcher(function: &str) -> bool {
    static DISPATCHER: LazyLock<Regex> = LazyLock::new(|| Regex::new(DISPATCHERS).expect("it is valid"));
    DISPATCHER.is_match(function)
}
