//! Puts one input to an oracle, to say whether it fails.

use std::{borrow::Cow, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::{Module, Symbol};
use irfuzz_llvm::{Backend, Detour, Limits, Target};

use crate::{
    Artifacts, Baseline, BaselineOutcome, BaselineVerdict, Class, Depth, Oracle, OracleKind, Report, Toolchain,
    Verdict,
    import::Refusal,
    report::is_of_separate_compilation,
    versions::{Translator, adapt},
};

/// While a hang is being reduced, a candidate that takes this long counts as one.
const REDUCED_HANG_TIME: Duration = Duration::from_millis(300);
/// Any other candidate gets the time limit divided by this.
const CANDIDATE_TIME_DIVISOR: u32 = 5;
/// Where this LLVM breaks a time limit, the baseline must keep to that limit divided by this. An input that takes both
/// about as long as the limit is no regression.
pub const BASELINE_HANG_DIVISOR: u32 = 4;

/// A regression must fail here and pass on the baseline this often in a row, in new processes. A failure that depends
/// on addresses could otherwise be taken for one.
const ROUNDS: usize = 4;
const ROUNDS_OF_WRONG_CODE: usize = 2;
/// One that comes and goes must fail this often within so many rounds, and pass on the baseline in each.
const INTERMITTENT_FAILURES: usize = 8;
const MOST_ROUNDS: usize = 32;

pub struct Reproducer {
    pub oracle: Box<dyn Oracle>,
    pub kind: &'static OracleKind,
    pub target: Target,
    /// Long enough that an input which breaks them is more than slow.
    pub limits: Limits,
    pub(crate) toolchain: Arc<dyn Toolchain>,
    /// The baseline is started when it is first asked.
    baseline: Option<Baseline>,
}

impl Reproducer {
    /// Starts the oracle in processes of its own.
    pub fn start(
        toolchain: Arc<dyn Toolchain>,
        kind: &'static OracleKind,
        target: &Target,
        limits: Limits,
    ) -> Result<Self> {
        Self::sharing(toolchain, kind, target, limits, &Artifacts::default())
    }

    pub(crate) fn sharing(
        toolchain: Arc<dyn Toolchain>,
        kind: &'static OracleKind,
        target: &Target,
        limits: Limits,
        artifacts: &Artifacts,
    ) -> Result<Self> {
        let oracle = toolchain.oracle(kind, target, limits, artifacts)?;
        Ok(Self { oracle, kind, target: target.clone(), limits, toolchain, baseline: None })
    }

    /// The same oracle in new processes, for this target.
    pub(crate) fn restart(&self, target: &Target) -> Result<Self> {
        Self::start(Arc::clone(&self.toolchain), self.kind, target, self.limits)
    }

    pub fn backend(&mut self) -> &Backend {
        self.oracle.compiler().backend()
    }

    pub fn check(&mut self, input: &[u8]) -> Result<Verdict> {
        self.oracle.check(input, self.limits, Depth::Full)
    }

    /// Does the work while LLVM takes a detour.
    pub(crate) fn with_detour<T>(&mut self, detour: Detour, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.oracle.take_detours(&[detour])?;
        let result = work(self);
        self.oracle.take_detours(&[]).and(result)
    }

    /// As [`adapt`].
    pub fn adapt<'a>(&mut self, input: &'a [u8]) -> Result<Result<Cow<'a, [u8]>, Refusal>> {
        adapt(self.oracle.compiler(), input, self.limits)
    }

    /// Gives the report with the verdict of the baseline, if there is one.
    pub fn compare(&mut self, input: &[u8], report: Report) -> Result<Report> {
        let divisor = if report.class.is_runaway() { BASELINE_HANG_DIVISOR } else { 1 };
        let limits = Limits { time: self.limits.time / divisor, ..self.limits };
        Ok(Report { baseline: self.ask_baseline(input, &report, limits, Depth::Full)?, ..report })
    }

    pub(crate) fn ask_baseline(
        &mut self,
        input: &[u8],
        report: &Report,
        limits: Limits,
        depth: Depth,
    ) -> Result<Option<BaselineVerdict>> {
        if self.baseline.is_none() {
            self.baseline = Baseline::start(self.toolchain.as_ref(), self.kind, &self.target, self.limits)?;
        }
        self.baseline.as_mut().map(|baseline| baseline.judge(input, report, limits, depth)).transpose()
    }

    /// Like `compare`, for an input that has just failed and will be reduced no further. A regression is tried on both
    /// again and again. There is no report if it fails too seldom to tell.
    pub(crate) fn compare_steadily(&mut self, input: &[u8], mut report: Report) -> Result<Option<Report>> {
        let in_a_row = match report.class {
            Class::Hang | Class::OutOfMemory => 1,
            Class::WrongCode => ROUNDS_OF_WRONG_CODE,
            _ => ROUNDS,
        };
        let mut failures = 1;
        for round in 1..=MOST_ROUNDS {
            self.baseline = None;
            report = self.compare(input, report)?;
            let is_sure = failures == round && failures == in_a_row || failures == INTERMITTENT_FAILURES;
            if is_sure || report.baseline_outcome() != Some(BaselineOutcome::Passes) {
                return Ok(Some(Report { baseline: report.baseline.take().map(BaselineVerdict::settled), ..report }));
            }
            // What LLVM does with memory that it has not written depends on its earlier work, so both get the same.
            let mut again = self.restart(&self.target)?;
            let _ = Translator::default().translate(again.oracle.compiler(), input, self.limits)?;
            failures += usize::from(again.check(input)?.report().is_some());
        }
        Ok(None)
    }

    /// Whether a name is that of an intrinsic of this target or of another.
    pub(crate) fn is_target_intrinsic(&mut self, name: &str) -> bool {
        Symbol::from(name).is_target_intrinsic()
            || self.backend().intrinsic_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }

    pub fn import(&mut self, input: &[u8]) -> Result<Result<Module, Refusal>> {
        self.oracle.compiler().import(input, self.limits)
    }

    /// For a module that was made from the input of the report.
    fn candidate_limits(&self, report: &Report) -> Limits {
        let time =
            if report.class.is_runaway() { REDUCED_HANG_TIME } else { self.limits.time / CANDIDATE_TIME_DIVISOR };
        Limits { time, ..self.limits }
    }

    pub(crate) fn check_candidate(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<Verdict> {
        self.oracle.check(module.to_string().as_bytes(), self.candidate_limits(report), depth)
    }

    /// Whether a module fails as the report says. If the baseline passed then, it must pass now.
    pub(crate) fn still_fails(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<bool> {
        self.fails_like(module.to_string().as_bytes(), report, self.candidate_limits(report), depth)
    }

    pub(crate) fn fails_like(&mut self, input: &[u8], report: &Report, limits: Limits, depth: Depth) -> Result<bool> {
        let verdict = self.oracle.check(input, limits, depth)?;
        let Some(other) = verdict.report().filter(|other| report.is_kept_by(other)) else { return Ok(false) };
        if report.baseline_outcome() != Some(BaselineOutcome::Passes) {
            return Ok(true);
        }
        // Only a full check compiles callers and callees apart.
        let is_apart = other.mismatch.as_ref().is_some_and(is_of_separate_compilation);
        let baseline =
            self.ask_baseline(input, other, limits, if is_apart { Depth::Full } else { Depth::Screening })?;
        Ok(baseline.is_some_and(|verdict| verdict.outcome == BaselineOutcome::Passes))
    }
}
