//! `irfuzz repro`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::{
    BUG_FOUND,
    cli::{LimitArgs, TargetArgs},
    examiner::{Examiner, Incident},
    seeds, setup,
    triage::Class,
    versions::{self, NOT_APPLICABLE, OK},
};

#[derive(clap::Args)]
pub struct Args {
    /// An .ll or .bc file
    file: PathBuf,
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
    component: Option<String>,
    pass: Option<String>,
    backtrace: Vec<String>,
    message: String,
    #[serde(skip)]
    is_bug: bool,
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
        let trial = Examiner::new(&llvm, &target, args.limits.for_verdicts(input.len()))
            .and_then(|mut examiner| examiner.judge(&input)?.map_err(|refusal| anyhow!(refusal.line(&args.file))));
        let llvm_version = version.to_string();
        let answer = match trial {
            Ok(None) => Answer { llvm_version, class: OK.into(), ..Answer::default() },
            Ok(Some(Incident { failure, diagnosis })) => Answer {
                llvm_version,
                class: diagnosis.class.to_string(),
                signature: Some(diagnosis.signature),
                component: Some(diagnosis.component),
                pass: diagnosis.pass,
                backtrace: diagnosis.backtrace,
                message: format!("{}[{}]", failure.message, failure.ending),
                is_bug: diagnosis.class != Class::Unsupported,
            },
            Err(error) => Answer {
                llvm_version,
                class: NOT_APPLICABLE.into(),
                message: format!("{error:#}"),
                ..Answer::default()
            },
        };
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

/// As one word for a shell.
fn quoted(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

impl Summary<'_> {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for Answer { llvm_version, class, signature, message, .. } in self.llvms {
            let line = format!("LLVM {llvm_version:<8} {class:<16} {}", signature.as_ref().unwrap_or(message));
            writeln!(out, "{}", line.trim_end())?;
        }
        self.trend.iter().try_for_each(|trend| writeln!(out, "{trend}"))?;
        let Some(failed) = self.llvms.iter().find(|answer| answer.signature.is_some()) else { return Ok(()) };
        writeln!(out, "\n$ {}\n{}", self.command, failed.message)?;
        failed.backtrace.iter().enumerate().try_for_each(|(depth, frame)| writeln!(out, "#{depth:<2} {frame}"))
    }
}
