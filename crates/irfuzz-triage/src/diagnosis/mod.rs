//! Works out the class and the signature of a failure.

mod messages;
mod specifics;
mod stacks;
mod trait_set;
mod traits;

use irfuzz_llvm::{Ending, FailureLog};

use self::stacks::Blame;
pub use self::{
    messages::{diagnostic_in, doubt_about, unselected_node, without_overloads},
    specifics::{Specifics, is_generic},
    stacks::{belongs_to, is_helper, plain},
    trait_set::{TraitSet, group_of},
    traits::{kind, reachable, traits_of},
};
use crate::{Class, Report, Signature, signature::Symptom};

/// The component of the code that all backends share.
pub const SHARED: &str = "CodeGen";

impl Report {
    /// The node that LLVM could not select, if the signature stands for all the nodes of its type.
    pub(crate) fn unnamed_node(&self) -> Option<&str> {
        let is_unnamed = self.signature.symptom.message().is_some_and(|text| text.ends_with("on bfloat"));
        let (_, name) = messages::unselected_node(&self.message).filter(|_| is_unnamed)?;
        Some(name.trim_start_matches("strict_"))
    }

    pub fn of_log(log: &FailureLog) -> Self {
        let blame = Blame::of(&log.stacks, &log.backend);
        let pass = messages::running_pass(&log.message);
        let silent = |class: Class| {
            // A single stack shows only which allocation was the last, and not which loop made the others.
            let function = blame.function.clone().filter(|_| class != Class::OutOfMemory || log.stacks.len() > 1);
            let place = function.or(pass.clone());
            let symptom = if blame.is_recursive {
                Symptom::EndlessRecursion { place }
            } else {
                Symptom::Silent { class: class.clone(), place }
            };
            (class, symptom)
        };
        let (class, mut symptom) = match (log.ending, messages::recognise(log)) {
            (Ending::OutOfTime, _) => silent(Class::Hang),
            (Ending::OutOfMemory, _) | (_, Some((Class::OutOfMemory, _))) => silent(Class::OutOfMemory),
            (_, Some(recognised)) => recognised,
            (_, None) => silent(Class::Crash),
        };
        if let Symptom::FailedCheck { function, .. } = &mut symptom {
            *function = stacks::caller_of_check(messages::asserting_function(&log.message), &log.stacks);
        }
        let component = if is_in_shared_code(&class, &symptom, &blame) { SHARED } else { &log.backend };
        Self {
            pass,
            backtrace: blame.backtrace,
            ir_function: messages::ir_function(&log.message),
            ..Self::new(class, Signature::new(component, symptom), format!("{}[{}]", log.message, log.ending))
        }
    }
}

fn is_in_shared_code(class: &Class, symptom: &Symptom, blame: &Blame) -> bool {
    match (class, symptom) {
        (_, Symptom::Message(text)) if messages::is_left_by_shared_code(text) => true,
        // The allocator notices this far from its cause.
        (_, Symptom::CorruptHeap) => false,
        // Shared code notices these, but only the backend can mend them.
        (Class::MissingPattern | Class::Verifier | Class::Hang | Class::OutOfMemory, _) => false,
        _ => blame.function.is_some() && !blame.is_in_backend,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Circumstance, classify};

    /// A log has the class and signature that it must get, how it ended and its backend; then its stacks, one to a
    /// line with ` < ` between the frames; then an empty line and the message.
    #[test]
    fn saved_logs_get_their_classes_and_signatures() {
        let all = include_str!("logs.txt");
        let logs: Vec<_> = all.split("\n=== ").skip(1).collect();
        assert!(logs.len() >= 20);
        for log in logs {
            let (head, message) = log.split_once("\n\n").unwrap_or((log, ""));
            let mut lines = head.lines();
            let expected = lines.next().unwrap();
            let (ending, backend) = lines.next().unwrap().rsplit_once(' ').unwrap();
            let stacks = lines.map(|line| line.split(" < ").map(String::from).collect()).collect();
            let failure = FailureLog {
                ending: serde_json::from_str(ending).unwrap(),
                message: message.into(),
                stacks,
                backend: backend.into(),
            };
            let Report { class, signature, .. } =
                classify(Report::of_log(&failure), Circumstance::Plain, backend).report;
            assert_eq!(format!("{class} {signature}"), expected);
        }
    }
}
