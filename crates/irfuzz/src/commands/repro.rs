//! `irfuzz repro`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, anyhow};
use irfuzz_exec::{FunctionVerdict, Mismatch};
use irfuzz_ir::Symbol;
use irfuzz_llvm::{Llvm, Target};
use irfuzz_triage::{
    Class, OracleKind, Reproducer, Verdict, import,
    oracles::{self, compilation, execution},
    versions::{self, Standing},
};
use serde::Serialize;

use crate::cli::{BUG_FOUND, LimitArgs, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// An .ll or .bc file
    file: PathBuf,
    /// Also run each function, and compare what it does with an interpreter
    #[arg(long)]
    execute: bool,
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
    backtrace: Vec<String>,
    message: String,
    /// With `--execute`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<FunctionResult>,
    #[serde(skip)]
    oracle: Option<&'static OracleKind>,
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
    for (llvm, version) in args.target.llvm.find_all()? {
        let not_applicable = |error| LlvmResult { message: format!("{error:#}"), ..LlvmResult::default() };
        let result = LlvmResult::of(args, &llvm, &target, &input).unwrap_or_else(not_applicable);
        standings.push((version, result.class.clone()));
        results.push(LlvmResult { llvm_version: version.to_string(), ..result });
    }
    let first = results.iter().find(|result| result.class != Standing::NotApplicable);
    let first = first.ok_or_else(|| anyhow!(results[0].message.clone()))?;
    // The command is `llc`'s, unless only a comparison shows the failure.
    let objector = results.iter().find_map(|result| result.oracle).filter(|it| it.name != execution::ORACLE.name);
    let command = objector.unwrap_or(&compilation::ORACLE).command(&target, &quoted(&args.file.to_string_lossy()));
    let summary = ReproSummary {
        first,
        llc_args: target.llc_args(),
        command,
        llvms: &results,
        trend: versions::trend(standings),
    };

    let mut out = io::stdout().lock();
    if args.json { writeln!(out, "{}", serde_json::to_string_pretty(&summary)?) } else { summary.print(&mut out) }?;
    Ok(if results.iter().any(|result| result.class.is_bug()) { ExitCode::from(BUG_FOUND) } else { ExitCode::SUCCESS })
}

impl LlvmResult {
    fn of(args: &Args, llvm: &Llvm, target: &Target, input: &[u8]) -> Result<Self> {
        let oracles = oracles::for_file(if args.execute { &execution::ORACLE } else { &compilation::ORACLE });
        let limits = args.limits.for_verdicts(input.len());
        let (mut reproducer, verdict) = Reproducer::first_to_object(&oracles, llvm, target, limits, input)?;
        let functions = reproducer.oracle.function_verdicts().iter().map(FunctionResult::new).collect();
        let verdict = reproducer.excuse_misuse(input, verdict)?;
        let result = Self { class: Standing::of(&verdict), functions, ..Self::default() };
        match verdict {
            Verdict::Passes | Verdict::Unchecked => Ok(result),
            Verdict::Refused(refusal) => Err(anyhow!(refusal.about(&args.file))),
            Verdict::Fails(report) => Ok(Self {
                signature: Some(report.signature.to_string()),
                family: Some(report.signature.family().to_string()),
                component: Some(report.signature.component),
                pass: report.pass,
                backtrace: report.backtrace,
                message: report.message,
                oracle: report.oracle.and_then(oracles::named),
                ..result
            }),
        }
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

/// As one word for a shell.
fn quoted(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

impl ReproSummary<'_> {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for LlvmResult { llvm_version, class, signature, message, functions, .. } in self.llvms {
            let line = format!("LLVM {llvm_version:<8} {class:<16} {}", signature.as_ref().unwrap_or(message));
            writeln!(out, "{}", line.trim_end())?;
            functions.iter().try_for_each(|it| writeln!(out, "  {:<11} {:<16} {}", it.name, it.verdict, it.detail))?;
        }
        self.trend.iter().try_for_each(|trend| writeln!(out, "{trend}"))?;
        let Some(failed) = self.llvms.iter().find(|result| result.signature.is_some()) else { return Ok(()) };
        writeln!(out, "\n$ {}\n{}", self.command, failed.message)?;
        failed.backtrace.iter().enumerate().try_for_each(|(depth, frame)| writeln!(out, "#{depth:<2} {frame}"))
    }
}
