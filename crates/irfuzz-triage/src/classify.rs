//! The one place that says a failure is no bug. Each excuse is a named rule, and none applies where the baseline gets
//! the input right.

use std::sync::LazyLock;

use irfuzz_exec::Caveat;
use irfuzz_llvm::ASSEMBLING;
use regex::Regex;

use crate::{BaselineOutcome, Class, Report, diagnosis};

/// What is known of a failure besides its report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Circumstance {
    Plain,
    /// The input guesses at how to call a target intrinsic, and no call like it has compiled.
    Guess,
    /// The input asks whether the target has something, such as a constraint of inline assembly.
    Trial,
    /// The input is the one that a campaign compiles at start-up for a feature, such as scalable vectors.
    FeatureSample,
    /// An experiment has shown this about the one call that fails.
    Misuse(Misuse),
    /// A statement of inline assembly has run out of registers with nothing around it.
    AssemblyFailsAlone,
    /// The input has finished under a longer limit.
    Finished,
    /// The input has passed when it was tried again.
    NotRepeated,
    /// LLVM's own tools do not fail in the same way.
    NotInLlc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Misuse {
    #[strum(serialize = "is another target's")]
    Foreign,
    #[strum(serialize = "has patterns only for other CPUs")]
    DisabledPatterns,
    #[strum(serialize = "needs a feature that this CPU lacks")]
    MissingFeature,
    #[strum(serialize = "has an immediate out of range")]
    BadImmediate,
}

pub struct Excuse {
    pub name: &'static str,
    pub reason: &'static str,
    /// Whether it shows that LLVM is not meant to compile the input. The failure then gets the class `unsupported`.
    is_unsupported: bool,
    applies: fn(&Report, Circumstance) -> bool,
}

/// Whether some text matches a pattern, which is compiled once.
macro_rules! has {
    ($text:expr, $pattern:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("it is valid"));
        $text.is_some_and(|text| PATTERN.is_match(text))
    }};
}

const SLOW: &str = "slow";
const NOT_REPEATED: &str = "not-repeated";

/// The first that applies is taken.
pub const EXCUSES: &[Excuse] = &[
    Excuse {
        name: "guess",
        reason: "LLVM turned down a guess at the types or immediates of a target intrinsic",
        is_unsupported: false,
        applies: |report, circumstance| circumstance == Circumstance::Guess && turns_down_call(report),
    },
    Excuse {
        name: "trial",
        reason: "a diagnostic objects to a constraint, a register or an instruction that irfuzz was trying out",
        is_unsupported: false,
        applies: |report, circumstance| {
            let names_register = has!(Some(&report.message), r#"LLVM ERROR: .*(?i)register (?:name )?""#);
            circumstance == Circumstance::Trial && (diagnostic(report).is_some() || names_register)
        },
    },
    Excuse {
        name: "feature-sample",
        reason: "LLVM stopped with an error on the sample of a feature that a backend need not have",
        is_unsupported: false,
        applies: |report, circumstance| circumstance == Circumstance::FeatureSample && is_error(report),
    },
    Excuse {
        name: "foreign-intrinsic",
        reason: "the intrinsic is another target's",
        is_unsupported: true,
        applies: |_, circumstance| circumstance == Circumstance::Misuse(Misuse::Foreign),
    },
    Excuse {
        name: "disabled-intrinsic",
        reason: "the intrinsic has patterns only for other CPUs",
        is_unsupported: true,
        applies: |_, circumstance| circumstance == Circumstance::Misuse(Misuse::DisabledPatterns),
    },
    Excuse {
        name: "missing-feature",
        reason: "the call of the intrinsic compiles with more features",
        is_unsupported: true,
        applies: |_, circumstance| circumstance == Circumstance::Misuse(Misuse::MissingFeature),
    },
    Excuse {
        name: "bad-immediate",
        reason: "an immediate of the intrinsic lies outside the range that compiles",
        is_unsupported: true,
        applies: |_, circumstance| circumstance == Circumstance::Misuse(Misuse::BadImmediate),
    },
    Excuse {
        name: "assembly-registers",
        reason: "a statement of inline assembly needs more registers than there are",
        is_unsupported: true,
        applies: |_, circumstance| circumstance == Circumstance::AssemblyFailsAlone,
    },
    Excuse {
        name: SLOW,
        reason: "the input finishes under a longer time limit",
        is_unsupported: false,
        applies: |_, circumstance| circumstance == Circumstance::Finished,
    },
    Excuse {
        name: NOT_REPEATED,
        reason: "the input passes in new processes with no instrumentation",
        is_unsupported: false,
        applies: |_, circumstance| circumstance == Circumstance::NotRepeated,
    },
    Excuse {
        name: "not-in-llc",
        reason: "the llc or llvm-mc beside the library does not fail in the same way",
        is_unsupported: false,
        applies: |report, circumstance| {
            // A build directory may have an `llc` from before the change.
            let is_new = report.baseline_outcome().is_some_and(BaselineOutcome::is_new);
            // `llc` may survive a stray read by luck. Only the assembler is driven otherwise than LLVM's tools do it.
            let is_crash = report.class == Class::Crash && !report.message.contains(ASSEMBLING);
            circumstance == Circumstance::NotInLlc && !is_new && !is_crash
        },
    },
    Excuse {
        name: "globalisel-fallback",
        reason: "GlobalISel leaves such a function to SelectionDAG, unless it is told to abort",
        is_unsupported: true,
        applies: |report, _| {
            has!(
                Some(&report.message),
                r"LLVM ERROR: (?:cannot select: .*G_INTRINSIC\w* intrinsic\(|unable to (?:(?:legalize|map) instruction|translate [a-z]|lower (?:arguments|function)))"
            )
        },
    },
    Excuse {
        name: "inline-assembly",
        reason: "a diagnostic objects to the input's inline assembly",
        is_unsupported: true,
        applies: |report, _| has!(diagnostic(report), r"(?i)inline.asm|inline assembly|constraint|<instantiation>"),
    },
    Excuse {
        name: "intrinsic-operand",
        reason: "a diagnostic objects to an operand of an intrinsic",
        is_unsupported: true,
        applies: |report, _| {
            has!(diagnostic(report), r"(?i)\bllvm\.\w|__builtin_|\bintrinsic\b|(?:invalid|non-reserved) register")
        },
    },
    Excuse {
        name: "resource-limit",
        reason: "a diagnostic says that the input needs more than the target has",
        is_unsupported: true,
        applies: |report, _| has!(diagnostic(report), r"(?i)exceed|too (?:many|large)"),
    },
    Excuse {
        name: "declared-unsupported",
        reason: "the backend gives its diagnostic for what it does not support",
        is_unsupported: true,
        applies: |report, _| {
            has!(
                diagnostic(report),
                r"(?i):\d+:\d+: in function |unsupported|not supported|n(?:ot|'t) support|disabled"
            )
        },
    },
    Excuse {
        name: "emulator-fault",
        reason: "the emulator is known, or was seen, to run such code wrongly",
        is_unsupported: false,
        applies: |report, _| matches!(report.caveat(), Some(Caveat::EmulatorFault(_))),
    },
    Excuse {
        name: "unfit-runtime",
        reason: "the code needs another runtime than the one that irfuzz links",
        is_unsupported: false,
        applies: |report, _| matches!(report.caveat(), Some(Caveat::UnfitRuntime(_))),
    },
    Excuse {
        name: "other-compilation",
        reason: "the code is wrong only beside that of another level, which is not right alone either",
        is_unsupported: false,
        applies: |report, _| matches!(report.caveat(), Some(Caveat::OtherCompilation(_))),
    },
    Excuse {
        name: "requested-instruction",
        reason: "the CPU lacks an instruction that the input may have asked for, by an intrinsic or in assembly",
        is_unsupported: false,
        applies: |report, _| matches!(report.caveat(), Some(Caveat::RequestedInstruction(_))),
    },
    Excuse {
        name: "linking",
        reason: "the code does not link, for a cause in the linker, in irfuzz's driver or in the input's own layout",
        is_unsupported: false,
        applies: |report, _| matches!(report.caveat(), Some(Caveat::Linking(_))),
    },
];

/// A diagnostic with one of these objects to the code that LLVM has made, and not to its input. The MC layer gives no
/// column for a place that is not in any inline assembly.
const OWN_FAULTS: &str = concat!(
    "(?i)<unknown>:0: |fixup|relocation|branch target|value evaluated as|ran out of registers|illegal .*copy",
    "|illegal instruction detected|more registers than available",
    // With no modifier to object to, the printer has failed on an operand that LLVM chose.
    r"|invalid operand in inline asm: '(?:[^{]|\{(?:\d+|:\w+)\})*$",
);

/// Whether LLVM stopped with a message, and did not crash or hang.
fn is_error(report: &Report) -> bool {
    matches!(report.class, Class::FatalError | Class::MissingPattern)
}

/// Whether it is an error that a bad call of an intrinsic explains. One that LLVM calls internal is not, and nor is a
/// generic node with no pattern, which other code may need too.
fn turns_down_call(report: &Report) -> bool {
    let is_internal = |frame: &String| has!(Some(frame), "reportFatalInternalError|reportInvalidSizeRequest");
    match report.class {
        Class::MissingPattern => !has!(Some(&report.message), r"Cannot select: \w+: \S+ = [a-z]"),
        _ => is_error(report) && !report.backtrace.iter().any(is_internal),
    }
}

/// The line of a diagnostic that may be about the input.
fn diagnostic(report: &Report) -> Option<&str> {
    let is_clean = report.class == Class::FatalError && !report.message.contains("LLVM ERROR");
    diagnosis::diagnostic_in(&report.message).filter(|line| is_clean && !has!(Some(line), OWN_FAULTS))
}

#[derive(Clone)]
pub struct Classified {
    pub report: Report,
    /// The rule by which the failure is no bug, if one applies.
    pub excuse: Option<&'static Excuse>,
}

impl Classified {
    /// Whether its excuse is that the input did not fail when it was tried again.
    pub fn has_gone(&self) -> bool {
        self.excuse.is_some_and(|excuse| [SLOW, NOT_REPEATED].contains(&excuse.name))
    }
}

/// The baseline must have been asked already, if there is one.
pub fn classify(mut report: Report, circumstance: Circumstance, backend: &str) -> Classified {
    let is_excusable = report.baseline_outcome() != Some(BaselineOutcome::Passes);
    let excuse = EXCUSES.iter().find(|excuse| is_excusable && (excuse.applies)(&report, circumstance));
    if excuse.is_some_and(|excuse| excuse.is_unsupported) {
        report.class = Class::Unsupported;
        report.signature.component = backend.into();
    }
    Classified { report, excuse }
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::{Ending, FailureLog};

    use super::*;
    use crate::BaselineVerdict;

    fn report(ending: Ending, message: &str) -> Report {
        Report::of_log(&FailureLog { ending, message: message.into(), stacks: Vec::new(), backend: "X86".into() })
    }

    fn excuse(report: Report, circumstance: Circumstance) -> Option<&'static str> {
        classify(report, circumstance, "X86").excuse.map(|excuse| excuse.name)
    }

    #[test]
    fn a_diagnostic_is_excused_only_if_it_is_about_the_input() {
        for (message, rule) in [
            ("error: couldn't allocate input reg for constraint 'x'", Some("inline-assembly")),
            ("error: <unknown>:0:0: in function f void (): no stack here", Some("declared-unsupported")),
            ("error: <unknown>:0:0: in function f void (): illegal VGPR to SGPR copy", None),
            ("error: <unknown>:0: unsupported relocation type", None),
            ("error: invalid operand in inline asm: 'mov ${0:q}, $1'", Some("inline-assembly")),
            ("error: invalid operand in inline asm: '${:comment} ${0} $1'", None),
            ("error: symbol 'x' is already defined", None),
            ("error: Illegal instruction detected: Operand has incorrect register class.", None),
        ] {
            assert_eq!(excuse(report(Ending::Exit(1), message), Circumstance::Plain), rule, "{message}");
        }
    }

    #[test]
    fn an_input_that_may_be_wrong_excuses_only_the_errors_that_this_explains() {
        use Circumstance::{FeatureSample, Guess, Trial};
        for (message, excusing) in [
            ("LLVM ERROR: Cannot select: intrinsic %llvm.x86.xtest", &[Guess, FeatureSample][..]),
            ("LLVM ERROR: Cannot select: 0x1: i32,ch = X86ISD::XTEST 0x2", &[Guess, FeatureSample]),
            ("LLVM ERROR: Cannot select: 0x1: ch = store<(store (s8))> 0x2", &[FeatureSample]),
            ("LLVM ERROR: Unknown mismatch in getCopyFromParts!", &[Guess, FeatureSample]),
            ("LLVM ERROR: Invalid register name \"x\".", &[Guess, Trial, FeatureSample]),
            ("error: all tmm registers must be distinct", &[Guess, Trial, FeatureSample]),
        ] {
            for circumstance in [Guess, Trial, FeatureSample] {
                let is_excused = excuse(report(Ending::Exit(1), message), circumstance).is_some();
                assert_eq!(is_excused, excusing.contains(&circumstance), "{circumstance:?}: {message}");
                assert_eq!(excuse(report(Ending::Signal(11), ""), circumstance), None);
            }
        }
    }

    #[test]
    fn a_guess_excuses_no_internal_error() {
        let error = report(Ending::Signal(6), "LLVM ERROR: Invalid size request on a scalable vector.");
        let internal = Report { backtrace: vec!["llvm::reportInvalidSizeRequest".into()], ..error.clone() };
        assert_eq!([error, internal].map(|it| excuse(it, Circumstance::Guess)), [Some("guess"), None]);
    }

    #[test]
    fn llc_clears_a_crash_only_in_the_assembler() {
        let crashes = ["", ASSEMBLING].map(|message| report(Ending::Signal(11), message));
        assert_eq!(crashes.map(|it| excuse(it, Circumstance::NotInLlc)), [None, Some("not-in-llc")]);
    }

    #[test]
    fn nothing_is_excused_that_the_baseline_gets_right() {
        let refusal = report(Ending::Exit(1), "LLVM ERROR: unable to legalize instruction: G_ADD");
        let regression = Report { baseline: Some(BaselineVerdict::PASSES), ..refusal.clone() };
        for circumstance in [Circumstance::Plain, Circumstance::Guess, Circumstance::Misuse(Misuse::BadImmediate)] {
            assert!(excuse(refusal.clone(), circumstance).is_some());
            assert_eq!(excuse(regression.clone(), circumstance), None);
        }
    }
}
