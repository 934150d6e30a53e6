//! Makes any oracle differential: it asks the same oracle of the LLVM before the user's change.

use anyhow::Result;
use irfuzz_llvm::{Limits, Target};

use crate::{
    Artifacts,
    BaselineOutcome::{CannotJudge, Fails, FailsLoudly, FailsOtherwise},
    BaselineVerdict, Circumstance, Class, Depth, Inapplicable, Oracle, OracleKind, Report, Toolchain, Verdict,
    applicable, classify,
    versions::Translator,
};

/// One oracle for one target, on the baseline. Its processes end with the thread that starts them.
pub struct Baseline {
    oracle: Result<Box<dyn Oracle>, Inapplicable>,
    translator: Translator,
    /// The parts of the target that the baseline lacks, in words.
    omitted: Vec<String>,
}

impl Baseline {
    /// Starts the oracle on the toolchain's baseline, if it has one. Any trouble with the baseline is an error.
    pub fn start(
        toolchain: &dyn Toolchain,
        kind: &OracleKind,
        target: &Target,
        limits: Limits,
    ) -> Result<Option<Self>> {
        let Some(baseline) = toolchain.baseline() else { return Ok(None) };
        let oracle = applicable(baseline.oracle(kind, target, limits, &Artifacts::default()))?;
        Ok(Some(Self { oracle, translator: Translator::default(), omitted: baseline.omitted_from(target) }))
    }

    /// `ours` is the report of the LLVM under test on the same input.
    pub fn judge(&mut self, input: &[u8], ours: &Report, limits: Limits, depth: Depth) -> Result<BaselineVerdict> {
        let oracle = match &mut self.oracle {
            Ok(oracle) => oracle,
            Err(reason) => return Ok(BaselineVerdict::new(CannotJudge, reason)),
        };
        let verdict = match self.translator.translate(oracle.compiler(), input, limits)? {
            Ok(input) => oracle.check_for(ours, &input, limits, depth)?,
            Err(refusal) => Verdict::Refused(refusal),
        };
        let mut verdict = match verdict {
            Verdict::Passes => BaselineVerdict::PASSES,
            Verdict::Unchecked(reason) => BaselineVerdict::new(CannotJudge, reason),
            Verdict::Refused(refusal) => BaselineVerdict::new(CannotJudge, refusal.about("the input".as_ref())),
            Verdict::Fails(theirs) => compare(ours, *theirs, &oracle.compiler().backend().name),
        };
        if !self.omitted.is_empty() {
            let omission = format!("it was compared without {}", self.omitted.join(" and "));
            verdict.reason = Some(Vec::from_iter(verdict.reason.into_iter().chain([omission])).join("; "));
        }
        Ok(verdict)
    }
}

fn compare(ours: &Report, theirs: Report, backend: &str) -> BaselineVerdict {
    let is_alike = ours.is_like(&theirs);
    let theirs = classify(theirs, Circumstance::Plain, backend).report;
    let outcome = match (&ours.class, &theirs.class) {
        _ if is_alike => return BaselineVerdict { outcome: Fails, reason: None },
        (class, their_class) if their_class.is_runaway() && !class.is_runaway() => CannotJudge,
        (Class::WrongCode, _) if theirs.with_caller.is_none() => FailsLoudly,
        (Class::WrongCode, _) | (_, Class::Unsupported) => CannotJudge,
        _ => FailsOtherwise,
    };
    BaselineVerdict::new(outcome, format!("it gives {}, {}", theirs.class, theirs.signature))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Signature, signature::Symptom};

    #[test]
    fn only_a_like_failure_of_the_baseline_is_old_at_once() {
        let report = |class, text: &str| {
            Report::new(class, Signature::new("X86", Symptom::Message(text.into())), format!("LLVM ERROR: {text}"))
        };
        let [crash, other, wrong, hang, refusal] = [
            report(Class::Crash, "a"),
            report(Class::Crash, "b"),
            report(Class::WrongCode, ""),
            report(Class::Hang, ""),
            report(Class::FatalError, "unable to legalize instruction: G_ADD"),
        ];
        for (ours, theirs, outcome) in [
            (&crash, &crash, Fails),
            (&wrong, &wrong, Fails),
            (&hang, &hang, Fails),
            (&refusal, &refusal, Fails),
            (&crash, &other, FailsOtherwise),
            (&crash, &hang, CannotJudge),
            (&crash, &refusal, CannotJudge),
            (&wrong, &crash, FailsLoudly),
            (&wrong, &refusal, FailsLoudly),
        ] {
            assert_eq!(compare(ours, theirs.clone(), "X86").outcome, outcome, "{ours:?} {theirs:?}");
        }
    }
}
