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
/// Groups of nodes that a backend may handle for some types and forget for others.
const TYPED_GROUPS: [&str; 3] = ["a comparison or a choice", "an atomic update", "a masked access"];
/// These passes run the lowering of every operation, so the verifier's complaint after one does not say which is at fault.
const SELECTING_PASSES: [&str; 6] =
    ["Instruction Selection", "Finalize ISel", "IRTranslator", "Legalizer", "RegBankSelect", "InstructionSelect"];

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
            Some(node) if !node.contains(' ') || TYPED_GROUPS.contains(&node) => (false, true),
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
        (Class::Verifier, Symptom::Message(text)) => {
            SELECTING_PASSES.iter().any(|pass| text.contains(&format!(", after {pass}")))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::{Ending, FailureLog};

    use super::*;
    use crate::Report;

    fn specifics_of(message: String) -> Specifics {
        let stacks = vec![vec!["llvm::DAGTypeLegalizer::run".into()]];
        let log = FailureLog { ending: Ending::Exit(1), message, stacks, backend: "X86".into() };
        let Report { class, signature, .. } = Report::of_log(&log);
        Specifics::of(&class, &signature)
    }

    #[test]
    fn a_trigger_adds_what_the_message_leaves_out() {
        for (message, operations, types) in [
            ("Do not know how to split this operator's operand!", true, false),
            ("Do not know how to expand this operator's operand!", true, true),
            ("unsupported library call operation", false, true),
            ("Expanding reductions for scalable vectors is undefined.", false, false),
            ("Cannot select: t3: nxv8f16,ch = fneg t2", false, true),
            ("Cannot select: t3: ch = masked_scatter t0, t1, t2", false, true),
            ("Cannot select: intrinsic %llvm.x86.rdpid", true, false),
        ] {
            assert_eq!(specifics_of(format!("LLVM ERROR: {message}\n")), Specifics { operations, types }, "{message}");
        }
    }

    #[test]
    fn bad_machine_code_goes_by_its_trigger_only_after_a_pass_that_selects() {
        for (pass, is_open) in [("Instruction Selection", true), ("Legalizer", true), ("Register Coalescer", false)] {
            let message = format!("# After {pass}\n*** Bad machine code: Illegal virtual register ***\n");
            assert_eq!(specifics_of(message), Specifics { operations: is_open, types: is_open }, "{pass}");
        }
    }
}
