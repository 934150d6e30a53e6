//! Says what a symptom leaves open. Many bugs share a *generic* one, and it takes their triggers to tell them apart.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::SHARED;
use crate::{Class, Signature, dispatchers::is_dispatcher, signature::Symptom};

/// Fatal errors of shared code that name the operation, so that each is one bug.
const SPECIFIC_MESSAGES: &str = "masked_compress|Expanding reductions|scalable vector (?:loads|stores)|callbase";
/// These object to a type, whatever the operation.
const TYPE_MESSAGES: [&str; 2] = ["legalize this scalable vector type", "unsupported library call operation"];

/// The type legalizer's switch for one action lacks an operation, whatever the type.
const OPERATION_MESSAGES: [&str; 5] =
    ["how to scalarize", "how to split", "how to widen", "how to soften", "how to soft "];

/// Which parts of their triggers tell apart the bugs with one symptom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specifics {
    pub operations: bool,
    pub types: bool,
}

impl Specifics {
    pub fn of(class: &Class, signature: &Signature) -> Self {
        let message = signature.symptom.message().unwrap_or_default();
        let node = message.split_once("select: ").map(|(_, node)| node).filter(|_| *class == Class::MissingPattern);
        let says = |parts: &[&str]| parts.iter().any(|part| message.contains(part));
        let (operations, types) = match node {
            _ if !is_generic(class, signature) => (false, false),
            Some(node) if node.ends_with("on bfloat") => (true, false),
            Some(node) if !node.contains(' ') || node.ends_with("choice") || node.ends_with("update") => (false, true),
            None if message.ends_with("an intrinsic") => (true, false),
            // A longer text stands for a whole group of nodes and types.
            _ if *class == Class::MissingPattern => (false, false),
            _ => (!says(&TYPE_MESSAGES), !says(&OPERATION_MESSAGES)),
        };
        Self { operations, types }
    }
}

/// Whether many bugs can have this signature.
pub fn is_generic(class: &Class, signature: &Signature) -> bool {
    static SPECIFIC: LazyLock<Regex> = LazyLock::new(|| Regex::new(SPECIFIC_MESSAGES).expect("it is valid"));
    match (class, &signature.symptom) {
        (Class::Unsupported, _) | (_, Symptom::RejectedAssembly(_)) => false,
        (Class::WrongCode | Class::Hang | Class::OutOfMemory | Class::MissingPattern, _) => true,
        (Class::OfOracle(_), Symptom::Message(_)) => true,
        (_, Symptom::CorruptHeap | Symptom::EndlessRecursion { .. }) => true,
        (_, Symptom::Silent { place: function, .. } | Symptom::FailedCheck { function, .. }) => {
            function.as_deref().is_none_or(is_dispatcher)
        }
        (Class::FatalError, Symptom::Message(text)) => signature.component == SHARED && !SPECIFIC.is_match(text),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::{Ending, FailureLog};

    use super::*;
    use crate::Report;

    #[test]
    fn a_trigger_adds_what_the_message_leaves_out() {
        for (message, operations, types) in [
            ("Do not know how to split this operator's operand!", true, false),
            ("Do not know how to expand this operator's operand!", true, true),
            ("unsupported library call operation", false, true),
            ("Expanding reductions for scalable vectors is undefined.", false, false),
            ("Cannot select: t3: nxv8f16,ch = fneg t2", false, true),
            ("Cannot select: intrinsic %llvm.x86.rdpid", true, false),
        ] {
            let log = FailureLog {
                ending: Ending::Exit(1),
                message: format!("LLVM ERROR: {message}\n"),
                stacks: vec![vec!["llvm::DAGTypeLegalizer::run".into()]],
                backend: "X86".into(),
            };
            let Report { class, signature, .. } = Report::of_log(&log);
            assert_eq!(Specifics::of(&class, &signature), Specifics { operations, types }, "{message}");
        }
    }
}
