//! `irfuzz findings`

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use irfuzz_engine::{output::OutputDirectory, progress::Progress};
use irfuzz_triage::{
    BaselineJudge, Class, ExaminationOptions, Finding, FindingStore, Folder, LlvmToolchain, Toolchain,
};
use serde::Serialize;
use tracing::{info, warn};

use crate::{
    cli::{BaselineArgs, KnownArgs, LimitArgs, LlvmArgs},
    view,
};

#[derive(clap::Args)]
pub struct Args {
    /// The output directory of a campaign
    #[arg(default_value = "irfuzz-out")]
    directory: PathBuf,
    /// Also list unsupported input, and what is flaky or may be merely slow
    #[arg(long)]
    all: bool,
    /// First confirm and reduce the pending findings and the samples of later failures, with the LLVM that found them
    #[arg(long)]
    examine: bool,
    /// Print a JSON array with one object for each finding, of every kind
    #[arg(long)]
    json: bool,
    /// Print only the signatures of the bugs, as --known reads them
    #[arg(long, conflicts_with = "json")]
    signatures: bool,
    #[command(flatten)]
    baseline: BaselineArgs,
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
}

/// Examines what is pending, each finding with the LLVM that found it.
fn examine(directory: &Path, toolchains: &[Arc<dyn Toolchain>], limits: &LimitArgs) -> Result<()> {
    for toolchain in toolchains {
        let store = FindingStore::open(directory.into(), Arc::clone(toolchain))?;
        let options = ExaminationOptions { limits: limits.for_verdicts(0), reduction_time: Duration::MAX };
        let mut progress = Progress::new("examining", store.waiting().len());
        while store.examine_next(options, |_| true)? {
            progress.step();
            store.flush()?;
        }
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let known = args.known.load()?;
    let directory = OutputDirectory::open(&args.directory)?.findings();
    let needs_llvm = args.examine || args.llvm.is_given() || args.baseline.is_given();
    let llvms = args.baseline.attach(if needs_llvm { args.llvm.find_all()? } else { Vec::new() })?;
    let toolchains: Vec<Arc<dyn Toolchain>> =
        llvms.iter().map(|(llvm, version)| LlvmToolchain::new(llvm, *version) as _).collect();
    if args.examine {
        examine(&directory, &toolchains, &args.limits)?;
    }

    let mut rows = Vec::new();
    let all = Folder::all_in(&directory)?;
    let mut progress = Progress::new("comparing versions", all.len());
    let mut baseline = toolchains.first().map(|it| BaselineJudge::new(it.as_ref(), args.limits.for_verdicts(0), None));
    for (folder, finding) in all {
        progress.step();
        let mut finding = compare(&folder, finding, &toolchains, args);
        if let Some(baseline) = baseline.as_mut().filter(|_| finding.is_bug()) {
            finding = baseline.judge_finding(&folder, finding)?;
        }
        rows.push(FindingRow {
            new: args.baseline.counts(&finding) && known.is_new(&folder.name(), &finding),
            id: folder.name(),
            finding,
        });
    }
    drop(progress);
    rows.sort_by_cached_key(|row| row.finding.importance());
    let counted = rows.iter().filter(|row| args.baseline.counts(&row.finding));
    let status = args.known.exit_status(&known, counted.map(|row| (row.id.as_str(), &row.finding)));
    rows.retain(|row| args.known.has_priority(&row.finding));

    let mut bugs = rows.iter().filter(|row| row.finding.is_bug());
    view::print(|out| match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?),
        Args { signatures: true, .. } => bugs.try_for_each(|row| writeln!(out, "{}", row.finding.signature)),
        _ => list(&rows, args.all, out),
    })?;
    mention_samples(&directory)?;
    Ok(status)
}

/// Only the LLVM that found a sample examines it, so the hint names that one.
fn mention_samples(directory: &Path) -> Result<()> {
    let mut counts = BTreeMap::<String, usize>::new();
    for (_, sample) in Folder::samples_in(directory)? {
        *counts.entry(sample.llvm_version).or_default() += 1;
    }
    for (version, count) in counts {
        let remedy = format!("--examine goes through them, with --llvm for LLVM {version}");
        info!("{count} samples of later failures may hold more bugs; {remedy}");
    }
    Ok(())
}

/// Tries a bug on the LLVMs that were named, and gives it with the results.
fn compare(folder: &Folder, finding: Finding, toolchains: &[Arc<dyn Toolchain>], args: &Args) -> Finding {
    // The LLVM that has just confirmed a finding need not be asked again.
    let mut others = toolchains.to_vec();
    others.retain(|it| !args.examine || it.version().to_string() != finding.llvm_version);
    if args.examine && finding.is_waiting() && others.len() == toolchains.len() {
        warn!("{} needs --llvm for LLVM {}", folder.name(), finding.llvm_version);
    }
    if !finding.is_bug() || !args.llvm.is_given() || others.is_empty() {
        return finding;
    }
    let tried = folder.try_versions(&others, |size| args.limits.for_verdicts(size));
    tried.inspect_err(|error| warn!("{} is not tried on other versions: {error:#}", folder.name())).unwrap_or(finding)
}

fn list(rows: &[FindingRow], all: bool, out: &mut impl Write) -> io::Result<()> {
    let (bugs, rest): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.finding.is_bug());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|row| row.finding.class == Class::Unsupported);
    for (heading, rows, is_shown) in
        [("bugs", bugs, true), ("flaky, or perhaps merely slow", doubtful, all), ("unsupported", unsupported, all)]
    {
        writeln!(out, "{heading}: {}", rows.len())?;
        rows.into_iter().filter(|_| is_shown).try_for_each(|row| print_row(row, out))?;
    }
    Ok(())
}

fn print_row(FindingRow { id, finding, .. }: &FindingRow, out: &mut impl Write) -> io::Result<()> {
    let Finding { class, signature, count, rank, details, .. } = finding;
    let size = details.instructions.map_or("-".into(), |count| count.to_string());
    let status = if *class == Class::Unsupported { "-".into() } else { details.status.to_string() };
    writeln!(out, "  {id:<26} {count:>6}x  {status:<9} {size:>3} instr.  {signature}")?;
    if finding.is_bug() {
        writeln!(out, "  {:<26} {}: {}", "", rank.priority, rank.priority_reason)?;
    }
    details.baseline.iter().try_for_each(|standing| writeln!(out, "  {:<26} baseline: {standing}", ""))?;
    if !details.versions.is_empty() {
        let results = details.versions.iter().map(|(version, result)| format!("{version}: {result}"));
        writeln!(out, "  {:<26} {}", "", results.chain(details.trend.clone()).collect::<Vec<_>>().join("; "))?;
    }
    Ok(())
}
