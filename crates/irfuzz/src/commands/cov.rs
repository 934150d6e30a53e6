//! `irfuzz cov`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use irfuzz_engine::{
    coverage::Totals,
    functions::{self, FunctionCoverage},
    seeds, setup,
};
use irfuzz_tools::{
    checking::check_patterns,
    measure::{FileCounts, Measurement},
};
use regex::Regex;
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
    /// Also list the blocks that were entered of each function of LLVM, or of those whose names match
    #[arg(long, value_name = "REGEX", num_args = 0..=1)]
    functions: Option<Option<Regex>>,
    /// Compile each file under its own RUN lines
    #[arg(long, conflicts_with = "execute")]
    run_lines: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    functions: Option<Vec<FunctionCoverage>>,
}

pub fn run(args: &Args) -> Result<()> {
    let paths = seeds::find_files(&args.paths)?;
    let mut setup = args.target.setup()?;
    let mut worker = setup.instrumented()?;
    worker.limits = args.limits.for_files();
    let catalogue = setup::catalogue_or_warn(&mut worker);
    let Measurement { mut covered, files, .. } = match args.run_lines {
        true => Measurement::take_under_run_lines(&setup, &mut worker, catalogue.as_ref(), &paths)?,
        false => Measurement::take(&mut worker, catalogue.as_ref(), &paths)?,
    };
    if args.execute {
        check_patterns(&mut setup, &mut worker, &paths, &mut covered)?;
    }
    let by_name =
        |names: &Option<Regex>| functions::measure(&setup.llvm, &worker.backend().name, names.as_ref(), &covered);
    let summary = CoverageSummary {
        functions: args.functions.as_ref().map(by_name).transpose()?,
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
    let CoverageSummary {
        target,
        llvm_version,
        coverage,
        files: FileCounts { compiled, failed, skipped },
        functions,
        ..
    } = summary;
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    writeln!(out, "files          {compiled} compiled, {failed} failed, {skipped} skipped")?;
    writeln!(out, "{coverage}")?;
    if let Some(functions) = functions {
        let [entered, blocks] = [|it: &FunctionCoverage| it.entered, |it: &FunctionCoverage| it.blocks]
            .map(|count| functions.iter().map(count).sum::<usize>());
        writeln!(out, "functions      {entered} of the {blocks} blocks of {} functions", functions.len())?;
        functions.iter().try_for_each(|function| writeln!(out, "{function}"))?;
    }
    Ok(())
}
