//! `irfuzz cov`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use irfuzz_engine::{
    checking::check_patterns,
    coverage::Totals,
    measure::{FileCounts, Measurement},
    seeds, setup,
};
use serde::Serialize;

use crate::cli::{LimitArgs, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// .ll and .bc files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also run the functions, and count the patterns whose results are checked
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

#[derive(Serialize)]
struct CoverageSummary {
    target: String,
    llvm_version: String,
    /// The selector whose table is measured.
    selector: Option<String>,
    #[serde(flatten)]
    coverage: Totals,
    #[serde(flatten)]
    files: FileCounts,
}

pub fn run(args: &Args) -> Result<()> {
    let paths = seeds::find_files(&args.paths)?;
    let mut setup = args.target.setup()?;
    let mut worker = setup.instrumented()?;
    worker.limits = args.limits.for_files();
    let catalogue = setup::catalogue_or_warn(&mut worker);
    let Measurement { mut covered, files, .. } = Measurement::take(&mut worker, catalogue.as_ref(), &paths)?;
    if args.execute {
        check_patterns(&mut setup, &mut worker, &paths, &mut covered)?;
    }
    let summary = CoverageSummary {
        target: setup.target.to_string(),
        llvm_version: worker.backend().version.to_string(),
        selector: worker.backend().table_selector.map(|selector| selector.to_string()),
        coverage: covered.totals(),
        files,
    };

    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&summary)?)?);
    }
    let CoverageSummary { target, llvm_version, coverage, files: FileCounts { compiled, failed, skipped }, .. } =
        summary;
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    writeln!(out, "files          {compiled} compiled, {failed} failed, {skipped} skipped")?;
    Ok(writeln!(out, "{coverage}")?)
}
