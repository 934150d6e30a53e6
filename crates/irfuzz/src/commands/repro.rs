//! `irfuzz repro`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, anyhow};
use irfuzz_exec::{Mismatch, Verdict};
use irfuzz_ir::Symbol;
use irfuzz_llvm::{Llvm, Target};
use serde::Serialize;

use crate::{
    BUG_FOUND,
    cli::{LimitArgs, TargetArgs},
    examiner::Examiner,
    seeds, setup,
    triage::Class,
    versions::{self, NOT_APPLICABLE, OK, UNCHECKED},
};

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
struct Answer {
    llvm_version: String,
    class: String,
    signature: Option<String>,
    family: Option<String>,
    component: Option<String>,
    pass: Option<String>,
    backtrace: Vec<String>,
    message: String,
    /// With `--execute`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Checked>,
    #[serde(skip)]
    is_bug: bool,
}

#[derive(Clone, Serialize)]
struct Checked {
    name: String,
    /// `ok`, `wrong-code` or `unchecked`.
    verdict: String,
    /// How many runs agreed, what went wrong, or why nothing can be said.
    detail: String,
    mismatch: Option<Mismatch>,
}

#[derive(Serialize)]
struct Summary<'a> {
    /// That of the first LLVM that could read the file.
    #[serde(flatten)]
    first: &'a Answer,
    llc_args: Vec<String>,
    command: String,
    llvms: &'a [Answer],
    trend: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let input = seeds::read(&args.file).map_err(|refusal| anyhow!(refusal.line(&args.file)))?;
    let (target, mut answers, mut results) = (args.target.target()?, Vec::new(), Vec::new());
    for (llvm, version) in setup::find_llvms(&args.target.llvm)? {
        let answer = Answer::of(args, &llvm, &target, &input).unwrap_or_else(|error| Answer {
            class: NOT_APPLICABLE.into(),
            message: format!("{error:#}"),
            ..Answer::default()
        });
        let answer = Answer { llvm_version: version.to_string(), ..answer };
        results.push((version, answer.class.clone()));
        answers.push(answer);
    }
    let first = answers
        .iter()
        .find(|answer| answer.class != NOT_APPLICABLE)
        .ok_or_else(|| anyhow!(answers[0].message.clone()))?;
    let command = target.command(&quoted(&args.file.to_string_lossy()));
    let summary =
        Summary { first, llc_args: target.llc_args(), command, llvms: &answers, trend: versions::trend(results) };

    let mut out = io::stdout().lock();
    if args.json { writeln!(out, "{}", serde_json::to_string_pretty(&summary)?) } else { summary.print(&mut out) }?;
    Ok(if answers.iter().any(|answer| answer.is_bug) { ExitCode::from(BUG_FOUND) } else { ExitCode::SUCCESS })
}

impl Answer {
    fn of(args: &Args, llvm: &Llvm, target: &Target, input: &[u8]) -> Result<Self> {
        let mut examiner = Examiner::new(llvm, target, args.limits.for_verdicts(input.len()), args.execute)?;
        let trial = examiner.judge(input)?;
        let functions = examiner.verdicts().iter().map(|(name, verdict)| Checked::new(name, verdict)).collect();
        let answer = Self { class: versions::result(&examiner, &trial), functions, ..Self::default() };
        let Some(incident) = trial.map_err(|refusal| anyhow!(refusal.line(&args.file)))? else { return Ok(answer) };
        let (message, diagnosis) = (incident.message(), incident.diagnosis);
        Ok(Self {
            signature: Some(diagnosis.signature),
            family: Some(diagnosis.family),
            component: Some(diagnosis.component),
            pass: diagnosis.pass,
            backtrace: diagnosis.backtrace,
            is_bug: diagnosis.class != Class::Unsupported,
            message,
            ..answer
        })
    }
}

impl Checked {
    fn new(name: &Symbol, verdict: &Verdict) -> Self {
        let (verdict, detail, mismatch) = match verdict {
            Verdict::Agrees(1) => (OK.into(), "its one run agrees".into(), None),
            Verdict::Agrees(runs) => (OK.into(), format!("{runs} runs agree"), None),
            Verdict::Wrong(it) => {
                let detail = format!("{} should be {}, and is {}", it.place, it.expected, it.actual);
                (Class::WrongCode.to_string(), detail, Some(Mismatch::clone(it)))
            }
            Verdict::Skipped(reason) => (UNCHECKED.into(), reason.to_string(), None),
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

impl Summary<'_> {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for Answer { llvm_version, class, signature, message, functions, .. } in self.llvms {
            let line = format!("LLVM {llvm_version:<8} {class:<16} {}", signature.as_ref().unwrap_or(message));
            writeln!(out, "{}", line.trim_end())?;
            functions.iter().try_for_each(|it| writeln!(out, "  {:<11} {:<16} {}", it.name, it.verdict, it.detail))?;
        }
        self.trend.iter().try_for_each(|trend| writeln!(out, "{trend}"))?;
        let Some(failed) = self.llvms.iter().find(|answer| answer.signature.is_some()) else { return Ok(()) };
        writeln!(out, "\n$ {}\n{}", self.command, failed.message)?;
        failed.backtrace.iter().enumerate().try_for_each(|(depth, frame)| writeln!(out, "#{depth:<2} {frame}"))
    }
}
