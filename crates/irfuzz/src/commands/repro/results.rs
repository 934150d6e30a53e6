//! What `irfuzz repro` says, as text and as JSON.

use std::io::{self, Write};

use irfuzz_exec::{FunctionVerdict, Mismatch};
use irfuzz_llvm::Version;
use irfuzz_triage::{
    BaselineOutcome, BaselineStatus, Class, Classified, ConfirmedBug, FunctionResult, Inspection, Objection, Priority,
    Rank, Report,
    versions::{Trend, VersionResult},
};
use serde::Serialize;

use crate::view;

#[derive(Serialize)]
pub struct ReproSummary<'a> {
    /// The verdict of the first LLVM that could read the file.
    #[serde(flatten)]
    pub first: &'a LlvmResult,
    pub llc_args: Vec<String>,
    pub command: String,
    pub llvms: &'a [LlvmResult],
    pub trend: Option<String>,
}

/// What one LLVM made of the file.
#[derive(Default, Serialize)]
pub struct LlvmResult {
    llvm_version: String,
    /// The failure that matters most, or else only the file's class.
    #[serde(flatten)]
    pub main: FailureResult,
    /// Every failure, the main one first.
    failures: Vec<FailureResult>,
    unchecked: Vec<UncheckedRow>,
    /// With `--execute`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<FunctionRow>,
    /// The failure of irfuzz's own call of a function, which is a finding apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<FailureResult>,
}

#[derive(Clone, Default, Serialize)]
pub struct FailureResult {
    pub class: VersionResult,
    pub signature: Option<String>,
    family: Option<String>,
    component: Option<String>,
    oracle: Option<&'static str>,
    /// The function that fails alone, unless the failure needs the whole file.
    function: Option<String>,
    pass: Option<String>,
    priority: Option<Priority>,
    priority_reason: Option<String>,
    culprit: Option<String>,
    culprit_functions: Vec<String>,
    trigger: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excuse: Option<&'static str>,
    /// These three come with `--baseline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_outcome: Option<BaselineOutcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_reason: Option<String>,
    backtrace: Vec<String>,
    pub message: String,
    /// The reduced input, for a failure of irfuzz's own call.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    #[serde(skip)]
    is_of_caller: bool,
    #[serde(skip)]
    rank: Option<Rank>,
    #[serde(skip)]
    pub command: String,
}

#[derive(Serialize)]
struct UncheckedRow {
    oracle: &'static str,
    reason: String,
}

#[derive(Serialize)]
struct FunctionRow {
    name: String,
    verdict: VersionResult,
    /// How many runs agreed, what went wrong, or why nothing can be said.
    detail: String,
    mismatch: Option<Mismatch>,
}

impl FailureResult {
    pub fn of_classified(objection: &Objection, classified: Classified) -> Self {
        let class = VersionResult::of_failure(&classified);
        let Classified { report, excuse } = classified;
        let mut rank = if excuse.is_some() { Rank::unsupported() } else { Rank::unknown() };
        let outcome = report.baseline_outcome();
        rank.set_regression(excuse.is_none() && outcome.is_some_and(BaselineOutcome::is_regression));
        let is_of_caller = objection.report.with_caller.is_some();
        let result = Self {
            class,
            signature: Some(report.signature.to_string()),
            family: Some(report.signature.family().to_string()),
            component: Some(report.signature.component),
            oracle: Some(objection.kind.name),
            function: objection.function.as_ref().map(ToString::to_string),
            pass: report.pass,
            excuse: excuse.map(|excuse| excuse.name),
            baseline: outcome.map(BaselineOutcome::status),
            baseline_outcome: outcome,
            baseline_reason: report.baseline.and_then(|verdict| verdict.reason),
            backtrace: report.backtrace,
            message: report.message,
            input: is_of_caller.then(|| String::from_utf8_lossy(&objection.input).into()),
            is_of_caller,
            ..Self::default()
        };
        result.ranked(rank)
    }

    /// The message is that for the user's own input, unless the examination has ended with another failure.
    pub fn of_bug(objection: &Objection, ConfirmedBug { report, reduced, description, .. }: ConfirmedBug) -> Self {
        let is_same = objection.report.is_kept_by(&report) && objection.report.with_caller.is_none();
        let report = if is_same { Report { baseline: report.baseline, ..objection.report.clone() } } else { report };
        let mut rank = description.rank;
        rank.set_regression(report.baseline_outcome().is_some_and(BaselineOutcome::is_regression));
        let plain = Self::of_classified(objection, Classified { report, excuse: None });
        Self {
            signature: Some(description.signature.to_string()),
            component: Some(description.signature.component),
            culprit: description.culprit,
            culprit_functions: description.cause.culprits.iter().map(ToString::to_string).collect(),
            trigger: description.cause.trigger_text(),
            input: reduced.filter(|_| plain.is_of_caller).map(|module| module.to_string()).or(plain.input),
            ..plain
        }
        .ranked(rank)
    }

    fn ranked(self, rank: Rank) -> Self {
        Self {
            priority: Some(rank.priority),
            priority_reason: Some(rank.priority_reason.clone()),
            rank: Some(rank),
            ..self
        }
    }

    pub fn apply(&mut self, trend: Option<Trend>) {
        if let Some((trend, mut rank)) = trend.filter(|_| self.class.is_bug()).zip(self.rank.take()) {
            trend.apply_to(&mut rank);
            *self = std::mem::take(self).ranked(rank);
        }
    }

    /// Whether it makes the exit status 1.
    pub fn counts(&self) -> bool {
        self.class.is_bug() && self.baseline_outcome.is_none_or(BaselineOutcome::is_new)
    }

    fn print_details(&self, indent: &str, out: &mut impl Write) -> io::Result<()> {
        if let Some((priority, reason)) =
            self.priority.zip(self.priority_reason.as_ref()).filter(|_| self.class.is_bug())
        {
            writeln!(out, "{indent}priority {priority}: {reason}")?;
        }
        self.trigger.iter().try_for_each(|trigger| writeln!(out, "{indent}trigger: {trigger}"))?;
        self.culprit_functions
            .iter()
            .take(1)
            .try_for_each(|name| writeln!(out, "{indent}likeliest culprit: {name}"))?;
        self.excuse.iter().try_for_each(|rule| writeln!(out, "{indent}excused by the rule {rule}"))?;
        let baseline = self.baseline.map(|status| view::baseline_line(status, self.baseline_reason.as_deref()));
        baseline.iter().try_for_each(|line| writeln!(out, "{indent}{line}"))
    }
}

impl LlvmResult {
    pub fn not_applicable(version: Version, message: String) -> Self {
        let main = FailureResult { message, ..FailureResult::default() };
        Self { llvm_version: version.to_string(), main, ..Self::default() }
    }

    /// A failure of irfuzz's own call says nothing about the file, so it is the main one only if it is new.
    pub fn new(version: Version, inspection: &Inspection, mut failures: Vec<FailureResult>, executes: bool) -> Self {
        let caller = failures.iter().find(|it| it.is_of_caller && it.class.is_bug()).cloned();
        failures.retain(|it| !it.is_of_caller || it.counts() && it.baseline.is_some());
        // What stops the compilation comes first, then wrong code, and then what the other oracles say.
        let is_further = |it: &FailureResult| {
            it.oracle != inspection.first_oracle && it.class != VersionResult::Fails(Class::WrongCode)
        };
        failures.sort_by_key(|it| (!it.counts(), !it.class.is_bug(), is_further(it)));
        let functions = Vec::from_iter(inspection.functions.iter().map(|it| FunctionRow::new(it, &failures)));
        let has_run = functions.iter().any(|function| function.verdict == VersionResult::Ok);
        let class = if has_run || !executes { VersionResult::Ok } else { VersionResult::Unchecked };
        let is_main = |it: &&FailureResult| it.class.is_bug() || it.oracle == inspection.first_oracle;
        let main =
            failures.first().filter(is_main).cloned().unwrap_or(FailureResult { class, ..FailureResult::default() });
        let unchecked =
            inspection.unchecked.iter().map(|(oracle, reason)| UncheckedRow { oracle, reason: reason.clone() });
        Self { llvm_version: version.to_string(), main, failures, unchecked: unchecked.collect(), functions, caller }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let FailureResult { class, signature, message, .. } = &self.main;
        let line = format!("LLVM {:<8} {class:<16} {}", self.llvm_version, signature.as_ref().unwrap_or(message));
        writeln!(out, "{}", line.trim_end())?;
        self.main.print_details("  ", out)?;
        for other in self.failures.iter().skip(usize::from(signature.is_some())) {
            let place = other.function.as_ref().map(|function| format!(" on {function}")).unwrap_or_default();
            let [oracle, signature] = [other.oracle, other.signature.as_deref()].map(Option::unwrap_or_default);
            writeln!(out, "  also        {:<16} {signature}\n    from the oracle {oracle}{place}", other.class)?;
            other.print_details("    ", out)?;
        }
        self.unchecked.iter().try_for_each(|it| writeln!(out, "  unchecked by {}: {}", it.oracle, it.reason))?;
        self.functions.iter().try_for_each(|it| writeln!(out, "  {:<11} {:<16} {}", it.name, it.verdict, it.detail))?;
        if let Some(FailureResult { signature: Some(signature), input: Some(input), message, .. }) = &self.caller {
            writeln!(out, "\nLLVM gets irfuzz's own call of a function wrong. That is a finding apart:\n{signature}")?;
            writeln!(out, "\n{}\n\n{message}\n", input.trim())?;
        }
        Ok(())
    }
}

impl FunctionRow {
    fn new(FunctionResult { name, verdict, .. }: &FunctionResult, failures: &[FailureResult]) -> Self {
        let name = name.to_string();
        let is_excused =
            failures.iter().any(|it| it.function.as_ref() == Some(&name) && it.class == VersionResult::Unchecked);
        let (verdict, detail, mismatch) = match verdict {
            FunctionVerdict::Agrees(1) => (VersionResult::Ok, "its one run agrees".into(), None),
            FunctionVerdict::Agrees(runs) => (VersionResult::Ok, format!("{runs} runs agree"), None),
            FunctionVerdict::Wrong(it) => match it.caveat.as_ref().filter(|_| is_excused) {
                Some(caveat) => (VersionResult::Unchecked, format!("it goes wrong, but {caveat}"), None),
                None => {
                    let detail = format!("{} should be {}, and is {}", it.place, it.expected, it.actual);
                    (VersionResult::Fails(Class::WrongCode), detail, Some(Mismatch::clone(it)))
                }
            },
            FunctionVerdict::Skipped(reason) => (VersionResult::Unchecked, reason.to_string(), None),
        };
        Self { name, verdict, detail, mismatch }
    }
}

impl ReproSummary<'_> {
    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        self.llvms.iter().try_for_each(|result| result.print(out))?;
        self.trend.iter().try_for_each(|trend| writeln!(out, "{trend}"))?;
        let Some(failed) = self.llvms.iter().map(|it| &it.main).find(|it| it.signature.is_some()) else {
            return Ok(());
        };
        writeln!(out, "\n$ {}\n{}", self.command, failed.message)?;
        failed.backtrace.iter().enumerate().try_for_each(|(depth, frame)| writeln!(out, "#{depth:<2} {frame}"))
    }
}
