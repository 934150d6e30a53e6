//! Sorts a failure into a class, and gives it a signature that its repeats share.

mod messages;
mod stacks;
mod wrong_code;

use irfuzz_llvm::{Ending, Failure};
use serde::{Deserialize, Serialize};

pub use self::messages::without_overloads;
use self::stacks::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    /// What was compiled does not do what the IR says.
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
}

impl Class {
    /// An endless loop that allocates breaks one limit or the other, depending on the machine.
    pub fn is_runaway(self) -> bool {
        matches!(self, Self::Hang | Self::OutOfMemory)
    }
}

/// The component of what all backends share.
const SHARED: &str = "CodeGen";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub class: Class,
    /// Starts with the component.
    pub signature: String,
    /// The signature without the function that it blames for an assertion or a sanitizer's report.
    #[serde(default)]
    pub family: String,
    /// A backend's name, or `CodeGen`.
    #[serde(default)]
    pub component: String,
    pub pass: Option<String>,
    /// The innermost function first.
    #[serde(default)]
    pub backtrace: Vec<String>,
    /// What the message contributes to the signature, if it says anything.
    #[serde(skip)]
    gist: Option<String>,
}

impl Diagnosis {
    pub fn of(failure: &Failure) -> Self {
        let place = Place::of(&failure.stacks, &failure.backend);
        let (pass, told) = (messages::running_pass(&failure.message), messages::recognise(failure));
        let (class, gist) = match (failure.ending, told) {
            (Ending::OutOfTime, _) => (Class::Hang, None),
            (Ending::OutOfMemory, _) | (_, Some((Class::OutOfMemory, _))) => (Class::OutOfMemory, None),
            (_, Some((class, gist))) => (class, Some(gist)),
            (_, None) => (Class::Crash, None),
        };
        // Shared code notices these, but only the backend can mend them.
        let is_own = place.is_in_backend
            || matches!(
                class,
                Class::MissingPattern | Class::Verifier | Class::Unsupported | Class::Hang | Class::OutOfMemory
            );
        let component = match gist.as_deref() {
            Some(gist) if messages::is_of_shared_code(gist) => SHARED,
            Some(messages::CORRUPTION) => &failure.backend,
            _ if is_own || place.function.is_none() => &failure.backend,
            _ => SHARED,
        };
        let what = gist.clone().unwrap_or_else(|| {
            let event = if place.is_recursive { "endless recursion".into() } else { class.to_string() };
            let function = place.function.as_ref().filter(|_| class != Class::OutOfMemory || failure.stacks.len() > 1);
            format!("{event} in {}", function.or(pass.as_ref()).map_or("an unknown place", String::as_str))
        });
        let family = format!("{component}: {what}");
        // These say which check failed, and the same check guards much of LLVM.
        let is_check = class == Class::Assertion || what.contains("Sanitizer: ") && !what.contains(" in ");
        let culprit =
            is_check.then(|| stacks::culprit(messages::asserting_function(&failure.message), &failure.stacks));
        Self {
            class,
            signature: culprit.flatten().map_or_else(|| family.clone(), |function| format!("{family}, in {function}")),
            family,
            component: component.into(),
            pass,
            backtrace: place.backtrace,
            gist,
        }
    }

    /// For a call of a target's own intrinsic that fails with nothing else around it.
    pub fn of_misused_intrinsic(self, backend: &str, name: &str) -> Self {
        let name = without_overloads(name);
        let signature = format!("{backend}: {name} is not for this CPU, these types or these immediates");
        Self {
            class: Class::Unsupported,
            family: signature.clone(),
            signature,
            component: backend.into(),
            gist: None,
            ..self
        }
    }

    /// Whether a smaller input still shows the same failure.
    pub fn is_kept_by(&self, other: &Self) -> bool {
        if self.class.is_runaway() {
            other.class.is_runaway() && self.pass == other.pass
        } else if self.class == Class::WrongCode {
            other.class == Class::WrongCode
        } else {
            (self.class, &self.signature) == (other.class, &other.signature)
        }
    }

    /// Whether a failure with no stack, such as that of `llc`, is the same as far as one can tell.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_in_same_pass = self.pass.is_none() || other.pass.is_none() || self.pass == other.pass;
        // What a corrupt heap leads to differs from one program to the next.
        let is_corrupt = self.gist.as_deref() == Some(messages::CORRUPTION);
        self.class.is_runaway() && other.class.is_runaway()
            || is_corrupt && other.class == Class::Crash
            || (self.class, &self.gist) == (other.class, &other.gist) && (self.gist.is_some() || is_in_same_pass)
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;

    /// A log has the class and signature that it must get, how it ended and its backend; then its stacks, one to a
    /// line with ` < ` between the frames; then an empty line and the message.
    #[test]
    fn saved_logs_get_their_classes_and_signatures() {
        let all = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/logs.txt")).unwrap();
        let logs: Vec<_> = all.split("\n=== ").skip(1).collect();
        assert!(logs.len() >= 20);
        for log in logs {
            let (head, message) = log.split_once("\n\n").unwrap_or((log, ""));
            let mut lines = head.lines();
            let (expected, (ending, backend)) =
                (lines.next().unwrap(), lines.next().unwrap().rsplit_once(' ').unwrap());
            let stacks = lines.map(|line| line.split(" < ").map(String::from).collect()).collect();
            let failure = Failure {
                ending: serde_json::from_str(ending).unwrap(),
                message: message.into(),
                stacks,
                backend: backend.into(),
            };
            let Diagnosis { class, signature, .. } = Diagnosis::of(&failure);
            assert_eq!(format!("{class} {signature}"), expected);
        }
    }
}
