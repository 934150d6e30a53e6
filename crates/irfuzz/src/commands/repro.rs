//! `irfuzz repro`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use irfuzz_exec::{FunctionVerdict, Mismatch};
use irfuzz_ir::Symbol;
use irfuzz_llvm::{Target, shell_words};
use irfuzz_triage::{
    BaselineStanding, Class, Corroboration, LlvmToolchain, Priority, Rank, Report, Reproducer, Toolchain, Usage,
    Verdict, import,
    oracles::{self, compilation, execution},
    versions::{Standing, Trend},
};
use serde::Serialize;

use crate::{
    cli::{BUG_FOUND, BaselineArgs, LimitArgs, TargetArgs},
    view,
};

/// A failing file is reduced for at most this long, to find the subject of its signature and its priority.
const REDUCTION_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// An .ll or .bc file
    file: PathBuf,
    /// Also run each function, and compare what it does with an interpreter
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    baseline: BaselineArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

/// What one LLVM made of the file.
#[derive(Clone, Default, Serialize)]
struct LlvmResult {
    llvm_version: String,
    class: Standing,
    signature: Option<String>,
    family: Option<String>,
    component: Option<String>,
    pass: Option<String>,
    priority: Option<Priority>,
    priority_reason: Option<String>,
    culprit: Option<String>,
    /// With `--baseline`, for a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineStanding>,
    backtrace: Vec<String>,
    message: String,
    /// With `--execute`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<FunctionResult>,
    /// The failure of irfuzz's own call of a function, which is a finding apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<Box<LlvmResult>>,
    /// The reduced input of such a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    #[serde(skip)]
    rank: Option<Rank>,
    #[serde(skip)]
    command: String,
}

#[derive(Clone, Serialize)]
struct FunctionResult {
    name: String,
    verdict: Standing,
    /// How many runs agreed, what went wrong, or why nothing can be said.
    detail: String,
    mismatch: Option<Mismatch>,
}

#[derive(Serialize)]
struct ReproSummary<'a> {
    /// That of the first LLVM that could read the file.
    #[serde(flatten)]
    first: &'a LlvmResult,
    llc_args: Vec<String>,
    command: String,
    llvms: &'a [LlvmResult],
    trend: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let input = import::read(&args.file).map_err(|refusal| anyhow!(refusal.about(&args.file)))?;
    let target = args.target.target()?;
    let mut results = Vec::new();
    let mut standings = Vec::new();
    for (llvm, version) in args.baseline.attach(args.target.llvm.find_all()?)? {
        let not_applicable = |error| LlvmResult { message: format!("{error:#}"), ..LlvmResult::default() };
        let result =
            LlvmResult::of(args, LlvmToolchain::new(&llvm, version), &target, &input).unwrap_or_else(not_applicable);
        standings.push((version, result.class.clone()));
        results.push(LlvmResult { llvm_version: version.to_string(), ..result });
    }
    let trend = Trend::of(standings);
    results.iter_mut().for_each(|result| result.set_priority(trend));
    let first = results.iter().find(|result| result.class != Standing::NotApplicable);
    let first = first.ok_or_else(|| anyhow!(results[0].message.clone()))?;
    let summary = ReproSummary {
        first,
        llc_args: target.llc_args(),
        command: results.iter().find(|result| result.signature.is_some()).unwrap_or(first).command.clone(),
        llvms: &results,
        trend: trend.map(|trend| trend.to_string()),
    };

    view::print(|out| {
        if args.json { writeln!(out, "{}", serde_json::to_string_pretty(&summary)?) } else { summary.print(out) }
    })?;
    let counts = |it: &LlvmResult| it.class.is_bug() && it.baseline.is_none_or(|it| it == BaselineStanding::Passes);
    Ok(if results.iter().any(counts) { ExitCode::from(BUG_FOUND) } else { ExitCode::SUCCESS })
}

impl LlvmResult {
    fn of(args: &Args, toolchain: Arc<LlvmToolchain>, target: &Target, input: &[u8]) -> Result<Self> {
        let kind = if args.execute { &execution::ORACLE } else { &compilation::ORACLE };
        let limits = args.limits.for_verdicts(input.len());
        let mut reproducer = Reproducer::start(toolchain.clone(), kind, target, limits, None)?;
        let input = reproducer.adapt(input)?.map_err(|refusal| anyhow!(refusal.about(&args.file)))?;
        let verdict = reproducer.check_with_others(&oracles::comparisons(), &input)?;
        let functions = reproducer.oracle.function_verdicts().iter().map(FunctionResult::new).collect();
        let with_caller = reproducer.oracle.own_failing_input().map(ToString::to_string);
        let mut result = match verdict {
            Verdict::Refused(refusal) => return Err(anyhow!(refusal.about(&args.file))),
            Verdict::Fails(report) => Self { input: None, ..Self::of_failure(&mut reproducer, &input, *report)? },
            verdict => Self { class: Standing::of(&verdict), ..Self::default() },
        };
        if let Some(text) = with_caller.filter(|_| result.signature.is_none())
            && let Some(report) = reproducer.check(text.as_bytes())?.into_report()
        {
            let llvm_version = toolchain.version().to_string();
            result.caller =
                Some(Self { llvm_version, ..Self::of_failure(&mut reproducer, text.as_bytes(), report)? }.into());
        }
        // The command is `llc`'s, unless only a comparison shows the failure.
        let file = shell_words(&[
            Path::new(if args.file.to_string_lossy().starts_with('-') { "." } else { "" }).join(&args.file)
        ]);
        let command = match (&reproducer.kind.usage, &result.class) {
            (Usage::Comparison { .. }, Standing::Fails(class)) => {
                toolchain.command(reproducer.kind, target, class, &file)
            }
            _ => toolchain.llc_command(target, &file),
        };
        Ok(Self { functions, command, ..result })
    }

    fn of_failure(reproducer: &mut Reproducer, input: &[u8], report: Report) -> Result<Self> {
        let baseline = reproducer.baseline_standing(input, &report)?;
        let is_regression = baseline == Some(BaselineStanding::Passes);
        let (input, report) = match is_regression && !report.may_be_luck() {
            true => (input.into(), report),
            false => reproducer.without_misuse(input, report)?,
        };
        let started = Instant::now();
        let reduced = match report.class {
            Class::Unsupported => None,
            _ => reproducer.reduce(&input, &report, &Default::default(), || started.elapsed() < REDUCTION_TIME)?,
        };
        let text = reduced.as_ref().map(ToString::to_string);
        let mut corroboration = Corroboration::default();
        if let Some(text) = text.as_ref().filter(|_| report.class == Class::WrongCode)
            && let Some(of_reduced) = reproducer.check(text.as_bytes())?.into_report()
        {
            corroboration = reproducer.oracle.corroborate(text.as_bytes(), &of_reduced, reproducer.limits)?;
        }
        let mut description = reproducer.describe(&report, reduced.as_ref(), &corroboration, &[])?;
        if is_regression && report.class != Class::Unsupported {
            description.rank = Rank::of_regression();
        }
        Ok(Self {
            class: Standing::Fails(report.class),
            signature: Some(description.signature.to_string()),
            family: Some(report.signature.family().to_string()),
            component: Some(description.signature.component),
            pass: report.pass,
            culprit: description.culprit,
            baseline,
            backtrace: report.backtrace,
            message: report.message,
            input: text,
            rank: Some(description.rank),
            ..Self::default()
        })
    }

    fn set_priority(&mut self, trend: Option<Trend>) {
        self.caller.iter_mut().for_each(|caller| caller.set_priority(None));
        let Some(mut rank) = self.rank.take() else { return };
        trend.filter(|_| self.class.is_bug()).into_iter().for_each(|trend| trend.apply_to(&mut rank));
        self.priority = Some(rank.priority);
        self.priority_reason = Some(rank.priority_reason);
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { llvm_version, class, signature, message, functions, .. } = self;
        let line = format!("LLVM {llvm_version:<8} {class:<16} {}", signature.as_ref().unwrap_or(message));
        writeln!(out, "{}", line.trim_end())?;
        if let Some((priority, reason)) = self.priority.zip(self.priority_reason.as_ref()).filter(|_| class.is_bug()) {
            writeln!(out, "  priority {priority}: {reason}")?;
        }
        self.baseline.iter().try_for_each(|standing| writeln!(out, "  baseline: {standing}"))?;
        functions.iter().try_for_each(|it| writeln!(out, "  {:<11} {:<16} {}", it.name, it.verdict, it.detail))?;
        if let Some(Self { signature: Some(signature), input: Some(input), message, .. }) = self.caller.as_deref() {
            writeln!(out, "\nLLVM miscompiles irfuzz's own call of a function. That is a finding apart:\n{signature}")?;
            writeln!(out, "\n{}\n\n{message}\n", input.trim())?;
        }
        Ok(())
    }
}

impl FunctionResult {
    fn new((name, verdict): &(Symbol, FunctionVerdict)) -> Self {
        let (verdict, detail, mismatch) = match verdict {
            FunctionVerdict::Agrees(1) => (Standing::Ok, "its one run agrees".into(), None),
            FunctionVerdict::Agrees(runs) => (Standing::Ok, format!("{runs} runs agree"), None),
            FunctionVerdict::Wrong(it) => {
                let detail = format!("{} should be {}, and is {}", it.place, it.expected, it.actual);
                (Standing::Fails(Class::WrongCode), detail, Some(Mismatch::clone(it)))
            }
            FunctionVerdict::Skipped(reason) => (Standing::Unchecked, reason.to_string(), None),
        };
        Self { name: name.to_string(), verdict, detail, mismatch }
    }
}

impl ReproSummary<'_> {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        self.llvms.iter().try_for_each(|result| result.print(out))?;
        self.trend.iter().try_for_each(|trend| writeln!(out, "{trend}"))?;
        let Some(failed) = self.llvms.iter().find(|result| result.signature.is_some()) else { return Ok(()) };
        writeln!(out, "\n$ {}\n{}", self.command, failed.message)?;
        failed.backtrace.iter().enumerate().try_for_each(|(depth, frame)| writeln!(out, "#{depth:<2} {frame}"))
    }
}
