//! `irfuzz cov`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use irfuzz_llvm::{Outcome, Run};
use serde::Serialize;

use crate::{
    cli::{LimitArgs, TargetArgs},
    coverage::{Covered, Totals},
    progress::Progress,
    seeds::{self, Refusal},
    setup::Setup,
    triage,
};

#[derive(clap::Args)]
pub struct Args {
    /// .ll and .bc files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Default, Serialize)]
struct Measurement {
    target: String,
    llvm_version: String,
    /// The selector whose table is measured.
    selector: Option<String>,
    #[serde(flatten)]
    coverage: Totals,
    compiled: usize,
    /// What these reached before LLVM failed is counted.
    failed: usize,
    skipped: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let files = seeds::find_files(&args.paths)?;
    let setup = Setup::new(&args.target)?;
    let mut worker = setup.instrumented()?;
    worker.limits = args.limits.for_files();
    let (mut covered, mut progress) = (Covered::new(worker.backend()), Progress::new());
    let mut result = Measurement {
        target: setup.target.to_string(),
        llvm_version: worker.backend().version.to_string(),
        selector: worker.backend().table_selector.map(|selector| selector.to_string()),
        ..Measurement::default()
    };

    for (number, path) in files.iter().enumerate() {
        let run = match seeds::read(path) {
            Ok(input) => Ok(worker.compile(&input)?),
            Err(refusal) => Err(refusal),
        };
        let (count, refusal) = match &run {
            Ok(Run { outcome: Outcome::Done(()), .. }) => (&mut result.compiled, None),
            Ok(Run { outcome: Outcome::Failed(failure), .. }) => {
                (&mut result.failed, Some(Refusal::Fails(triage::classify(failure).1).about(path)))
            }
            Ok(Run { outcome: Outcome::Invalid(message), .. }) => {
                (&mut result.skipped, Some(Refusal::invalid(message, 0).about(path)))
            }
            Err(refusal) => (&mut result.skipped, Some(refusal.about(path))),
        };
        *count += 1;
        refusal.iter().for_each(|line| progress.note(line));
        run.iter().for_each(|run| _ = covered.add(&run.coverage));
        if progress.pace.is_due() {
            progress.show(&format!("{} of {} files", number + 1, files.len()));
        }
    }
    progress.clear();
    ensure!(result.compiled + result.failed > 0, "there was no valid .ll or .bc file to measure");
    result.coverage = covered.totals();

    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&result)?)?);
    }
    let Measurement { target, llvm_version, coverage, compiled, failed, skipped, .. } = result;
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    writeln!(out, "files          {compiled} compiled, {failed} failed, {skipped} skipped")?;
    Ok(writeln!(out, "{coverage}")?)
}
