//! `irfuzz findings`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use irfuzz_engine::{output::OutputDirectory, progress::Progress};
use irfuzz_llvm::{Llvm, Version};
use irfuzz_triage::{
    Class, ExaminationOptions, Finding, FindingStore, Folder, Reproducer, import,
    versions::{self, Standing},
};
use serde::Serialize;
use tracing::warn;

use crate::cli::{KnownArgs, LimitArgs, LlvmArgs};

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
struct FindingRow {
    id: String,
    #[serde(flatten)]
    finding: Finding,
    new: bool,
    trend: Option<String>,
}

/// Examines what is pending, each finding with the LLVM that found it.
fn examine(directory: &Path, llvms: &[(Llvm, Version)], limits: &LimitArgs) -> Result<()> {
    for (llvm, version) in llvms {
        let store = FindingStore::open(directory.into(), *version)?;
        let toolchain = Arc::new(llvm.clone());
        let options = ExaminationOptions { toolchain, limits: limits.for_verdicts(0), reduction_time: Duration::MAX };
        let mut progress = Progress::new("examining", store.waiting().len());
        while store.examine_next(&options, |_| true)? {
            progress.step();
            store.flush()?;
        }
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let known = args.known.load()?;
    let directory = OutputDirectory::open(&args.directory)?.findings();
    let llvms = if args.examine || args.llvm.is_given() { args.llvm.find_all()? } else { Vec::new() };
    if args.examine {
        examine(&directory, &llvms, &args.limits)?;
    }

    let mut rows = Vec::new();
    let all = Folder::all_in(&directory)?;
    let mut progress = Progress::new("comparing versions", all.len());
    for (folder, mut finding) in all {
        progress.step();
        if args.examine && finding.is_waiting() && llvms.iter().all(|(_, it)| it.to_string() != finding.llvm_version) {
            warn!("{} needs --llvm for LLVM {}", folder.name(), finding.llvm_version);
        }
        let mut trend = None;
        // The LLVM that has just confirmed a finding need not be asked again.
        let others: Vec<_> =
            llvms.iter().filter(|(_, it)| !args.examine || it.to_string() != finding.llvm_version).collect();
        if finding.is_bug() && args.llvm.is_given() && !others.is_empty() {
            trend = compare(&folder, &mut finding, &others, &args.limits)?;
        }
        rows.push(FindingRow { new: known.is_new(&folder.name(), &finding), id: folder.name(), finding, trend });
    }
    drop(progress);
    rows.sort_by_key(|row| (row.finding.class.clone(), row.finding.signature.clone()));

    let mut out = io::stdout().lock();
    let mut bugs = rows.iter().filter(|row| row.finding.is_bug());
    match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?,
        Args { signatures: true, .. } => bugs.try_for_each(|row| writeln!(out, "{}", row.finding.signature))?,
        _ => list(&rows, args.all, &mut out)?,
    }
    Ok(args.known.exit_status(&known, rows.iter().map(|row| (row.id.as_str(), &row.finding))))
}

/// Tries the finding on each LLVM, and puts the results in its files.
fn compare(
    folder: &Folder,
    finding: &mut Finding,
    llvms: &[&(Llvm, Version)],
    limits: &LimitArgs,
) -> Result<Option<String>> {
    let path = folder.best_input();
    let target = finding.target()?;
    let input = import::read(&path).with_context(|| format!("cannot try {}", path.display()))?;
    for (llvm, version) in llvms {
        // An LLVM that lacks the target cannot start the oracle.
        let standing = match Reproducer::start(finding.oracle()?, llvm, &target, limits.for_verdicts(input.len())) {
            Ok(mut reproducer) => Standing::of(&reproducer.judge(&input)?),
            Err(_) => Standing::NotApplicable,
        };
        finding.details.versions.insert(version.to_string(), standing);
    }
    let versions = &mut finding.details.versions;
    versions.entry(finding.llvm_version.clone()).or_insert(Standing::Fails(finding.class.clone()));
    folder.set_versions(versions)?;
    let standings =
        versions.iter().filter_map(|(version, standing)| Some((Version::parse(version)?, standing.clone())));
    Ok(versions::trend(standings.collect()))
}

fn list(rows: &[FindingRow], all: bool, out: &mut impl Write) -> io::Result<()> {
    let (bugs, rest): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.finding.is_bug());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|row| row.finding.class == Class::Unsupported);
    for (heading, rows, is_shown) in
        [("bugs", bugs, true), ("flaky, or perhaps merely slow", doubtful, all), ("unsupported", unsupported, all)]
    {
        writeln!(out, "{heading}: {}", rows.len())?;
        for FindingRow { id, finding: Finding { class, signature, count, details, .. }, trend, .. } in
            rows.into_iter().filter(|_| is_shown)
        {
            let size = details.instructions.map_or("-".into(), |count| count.to_string());
            let status = if *class == Class::Unsupported { "-".into() } else { details.status.to_string() };
            writeln!(out, "  {id:<26} {count:>6}x  {status:<9} {size:>3} instr.  {signature}")?;
            if !details.versions.is_empty() {
                let results = details.versions.iter().map(|(version, result)| format!("{version}: {result}"));
                writeln!(out, "  {:<26} {}", "", results.chain(trend.clone()).collect::<Vec<_>>().join("; "))?;
            }
        }
    }
    Ok(())
}
