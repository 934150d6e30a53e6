//! Sorts a failure into a class, and gives it a signature that its repeats share.

use std::sync::LazyLock;

use irfuzz_llvm::{Ending, Failure};
use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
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

/// The first that matches decides. Its group, or else the whole match, is the signature.
const MESSAGES: &[(&str, Class)] = &[
    (r"out of memory|std::bad_alloc", Class::OutOfMemory),
    (r"Assertion `.*|UNREACHABLE executed.*", Class::Assertion),
    (r"\*\*\* Bad machine code: (.*?) \*\*\*", Class::Verifier),
    (r"LLVM ERROR: (Cannot select: intrinsic .*)", Class::Unsupported),
    (r"LLVM ERROR: (Cannot select: .*? = [\w:]+)", Class::MissingPattern),
    (r"LLVM ERROR: (cannot select: .*?\b[A-Z]\w+)", Class::MissingPattern),
    (r"LLVM ERROR: (unable to .*?(?:\bG_\w+|instruction: [a-z]+|lower \w+|basic block))", Class::Unsupported),
    (
        r"LLVM ERROR: ((?i).*(?:unsupported|not supported|does not support|cannot lower memory intrinsic in address space|failed to perform tail call).*)",
        Class::Unsupported,
    ),
    (r"LLVM ERROR: (.*)", Class::FatalError),
];

/// What differs between repeats of one bug: values, types, symbols and numbers.
const INCIDENTAL: &[(&str, &str)] = &[
    (r"(?i)(cannot select: |instruction: ).* = ", "$1"),
    (r"^<unknown>:0:0: ", ""),
    (r"in function:? \S+.*?\): | \(in function: .*", ""),
    (r"<[^<>]*>|'[^']*'|[%@][\w.]+", "_"),
    (r"\b(?:nx)?(?:v\d+)?(?:i|f|bf|s|p)\d+\b", "_"),
    (r"\b(?:0x[0-9a-fA-F]+|\d+)\b", "N"),
];

pub fn classify(failure: &Failure) -> (Class, String) {
    static PATTERNS: LazyLock<Vec<(Regex, Class)>> = LazyLock::new(|| compile(MESSAGES));
    let recognised = PATTERNS.iter().find_map(|(pattern, class)| {
        let found = pattern.captures(&failure.message)?;
        Some((*class, normalise(found.get(1).or(found.get(0))?.as_str())))
    });
    let diagnostic = failure.message.lines().find_map(|line| line.split_once("error: "));
    match (failure.ending, recognised, diagnostic) {
        (Ending::OutOfTime, ..) => (Class::Hang, failure.ending.to_string()),
        (Ending::OutOfMemory, ..) => (Class::OutOfMemory, failure.ending.to_string()),
        (_, Some(known), _) => known,
        (Ending::Exit(_), _, Some((_, diagnostic))) => (Class::Unsupported, normalise(diagnostic)),
        (ending, ..) => match &failure.function {
            Some(function) => (Class::Crash, format!("{ending} in {}", function.split('.').next().unwrap_or_default())),
            None => (Class::Crash, ending.to_string()),
        },
    }
}

fn normalise(message: &str) -> String {
    static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| compile(INCIDENTAL));
    let general =
        PATTERNS.iter().fold(message.to_owned(), |text, (pattern, with)| pattern.replace_all(&text, *with).into());
    general.trim().chars().take(200).collect()
}

fn compile<T: Copy>(table: &[(&str, T)]) -> Vec<(Regex, T)> {
    table
        .iter()
        .map(|(pattern, value)| (Regex::new(pattern).expect("the tables hold valid patterns"), *value))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classified(ending: Ending, message: &str) -> (Class, String) {
        classify(&Failure { ending, message: message.into(), function: Some("_Z4scani.cold".into()) })
    }

    #[test]
    fn the_message_decides_however_the_process_ends() {
        let message =
            "LLVM ERROR: Cannot select: 0x55d0c8: v4f32,ch = load<(load (s64) from %ir.a0)> t0, t2\nIn function: f0";
        for ending in [Ending::Signal(6), Ending::Exit(1)] {
            assert_eq!(classified(ending, message), (Class::MissingPattern, "Cannot select: load".into()));
        }
    }

    #[test]
    fn refusals_are_not_bugs() {
        let legalizer = "LLVM ERROR: unable to legalize instruction: %3:_(s128) = G_FREM %1:_, %2:_ (in function: f0)";
        assert_eq!(
            classified(Ending::Signal(6), legalizer),
            (Class::Unsupported, "unable to legalize instruction: G_FREM".into())
        );
        let diagnostic = "error: <unknown>:0:0: in function f0 void (i32, ptr): stack arguments are not supported\n";
        assert_eq!(
            classified(Ending::Exit(1), diagnostic),
            (Class::Unsupported, "stack arguments are not supported".into())
        );
    }

    #[test]
    fn a_silent_crash_is_known_by_its_function() {
        assert_eq!(classified(Ending::Signal(11), ""), (Class::Crash, "SIGSEGV in _Z4scani".into()));
    }
}
