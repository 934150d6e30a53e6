//! `irfuzz findings`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Llvm, Version};
use serde::Serialize;

use crate::{
    cli::{LimitArgs, LlvmArgs},
    findings::{Docket, Finding, Folder, KnownArgs},
    progress::Progress,
    seeds, setup,
    store::Directory,
    triage::Class,
    versions,
};

#[derive(clap::Args)]
pub struct Args {
    /// The output directory of a campaign
    #[arg(default_value = "irfuzz-out")]
    directory: PathBuf,
    /// Also list unsupported input, and what is flaky or may be merely slow
    #[arg(long)]
    all: bool,
    /// First confirm and reduce the findings that are still pending, with the LLVM that found them
    #[arg(long)]
    examine: bool,
    /// Print a JSON array with one object for each finding, of every kind
    #[arg(long)]
    json: bool,
    /// Print only the signatures of the bugs, as --known reads them
    #[arg(long, conflicts_with = "json")]
    signatures: bool,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    llvm: LlvmArgs,
}

#[derive(Serialize)]
struct Row {
    id: String,
    #[serde(flatten)]
    finding: Finding,
    new: bool,
    trend: Option<String>,
}

/// Goes through a docket, which takes the smallest first and drops the wrong code that those explain.
fn examine_waiting(directory: &Path, llvms: &[(Llvm, Version)], args: &Args) -> Result<()> {
    let mut waiting = Folder::all_in(directory)?;
    waiting.retain(|(_, finding)| finding.is_waiting());
    let mut progress = Progress::new("examining", waiting.len());
    for (folder, finding) in &waiting {
        if llvms.iter().all(|(_, version)| version.to_string() != finding.llvm_version) {
            progress.note(&format!("warning: {} needs --llvm for LLVM {}", folder.name(), finding.llvm_version))
        }
    }
    for (llvm, version) in llvms.iter().filter(|_| !waiting.is_empty()) {
        let docket = Docket::open(directory.into(), *version)?;
        while docket.examine_next(llvm, args.limits.for_verdicts(0), None, |_| true)? {
            progress.step();
            docket.flush()?;
        }
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (known, directory) = (args.known.load()?, Directory::open(&args.directory)?.findings());
    let llvms = if args.examine || args.llvm.is_given() { setup::find_llvms(&args.llvm)? } else { Vec::new() };
    if args.examine {
        examine_waiting(&directory, &llvms, args)?;
    }

    let (mut rows, all) = (Vec::new(), Folder::all_in(&directory)?);
    let mut progress = Progress::new("comparing versions", all.len());
    for (folder, mut finding) in all {
        progress.step();
        let mut trend = None;
        // The LLVM that has just confirmed a finding need not be asked again.
        let others: Vec<_> =
            llvms.iter().filter(|(_, it)| !args.examine || it.to_string() != finding.llvm_version).collect();
        if finding.is_bug() && args.llvm.is_given() && !others.is_empty() {
            trend = compare(&folder, &mut finding, &others, &args.limits)?;
        }
        rows.push(Row { new: known.is_new(&folder.name(), &finding), id: folder.name(), finding, trend });
    }
    drop(progress);
    rows.sort_by_key(|row| (row.finding.diagnosis.class, row.finding.diagnosis.signature.clone()));

    let (mut out, mut bugs) = (io::stdout().lock(), rows.iter().filter(|row| row.finding.is_bug()));
    match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?,
        Args { signatures: true, .. } => {
            bugs.try_for_each(|row| writeln!(out, "{}", row.finding.diagnosis.signature))?
        }
        _ => list(&rows, args.all, &mut out)?,
    }
    Ok(known.verdict(rows.iter().map(|row| (row.id.as_str(), &row.finding))))
}

/// Tries the finding on each LLVM, and puts the results in its files.
fn compare(
    folder: &Folder,
    finding: &mut Finding,
    llvms: &[&(Llvm, Version)],
    limits: &LimitArgs,
) -> Result<Option<String>> {
    let (path, target) = (folder.best_input(), finding.target()?);
    let input = seeds::read(&path).with_context(|| format!("cannot try {}", path.display()))?;
    for (llvm, version) in llvms {
        let result =
            versions::try_on(llvm, &target, &input, limits.for_verdicts(input.len()), finding.is_wrong_code())?;
        finding.details.versions.insert(version.to_string(), result);
    }
    finding.details.versions.entry(finding.llvm_version.clone()).or_insert(finding.diagnosis.class.to_string());
    folder.set_versions(&finding.details.versions)?;
    let results = finding
        .details
        .versions
        .iter()
        .filter_map(|(version, result)| Some((Version::parse(version)?, result.clone())));
    Ok(versions::trend(results.collect()))
}

fn list(rows: &[Row], all: bool, out: &mut impl Write) -> io::Result<()> {
    let (bugs, rest): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.finding.is_bug());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|row| row.finding.diagnosis.class == Class::Unsupported);
    for (heading, rows, is_shown) in
        [("bugs", bugs, true), ("flaky, or perhaps merely slow", doubtful, all), ("unsupported", unsupported, all)]
    {
        writeln!(out, "{heading}: {}", rows.len())?;
        for Row { id, finding: Finding { diagnosis, count, details, .. }, trend, .. } in
            rows.into_iter().filter(|_| is_shown)
        {
            let size = details.instructions.map_or("-".into(), |count| count.to_string());
            let status = if diagnosis.class == Class::Unsupported { "-".into() } else { details.status.to_string() };
            writeln!(out, "  {id:<26} {count:>6}x  {status:<9} {size:>3} instr.  {}", diagnosis.signature)?;
            if !details.versions.is_empty() {
                let results = details.versions.iter().map(|(version, result)| format!("{version}: {result}"));
                writeln!(out, "  {:<26} {}", "", results.chain(trend.clone()).collect::<Vec<_>>().join("; "))?;
            }
        }
    }
    Ok(())
}
