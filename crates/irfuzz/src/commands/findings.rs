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
use irfuzz_engine::{output::OutputDirectory, progress::Progress, retrials};
use irfuzz_triage::{Class, ExaminationOptions, Finding, FindingStore, Folder, Gate, LlvmToolchain, Toolchain};
use serde::Serialize;
use tracing::{info, warn};

use crate::{
    cli::{self, BaselineArgs, KnownArgs, LimitArgs, LlvmArgs},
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
    /// List the failures that were not counted as bugs, by the rule that excuses them, with examples
    #[arg(long, conflicts_with_all = ["signatures", "fail_on_new"])]
    excused: bool,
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

/// Examines what is pending, each finding with the LLVM that found it. With a gate, that is only what the exit status
/// depends on.
fn examine(output: &OutputDirectory, toolchain: &Arc<dyn Toolchain>, gate: Option<&Gate>, args: &Args) -> Result<()> {
    let store = FindingStore::open(output.findings(), output.excused(), Arc::clone(toolchain))?;
    let options = ExaminationOptions {
        limits: args.limits.for_verdicts(0),
        clock: irfuzz_llvm::Clock::Wall,
        reduction_time: Duration::MAX,
    };
    let mut progress = Progress::new("examining", store.waiting().len());
    loop {
        let next = gate.map(|gate| store.next_for(gate).map(|waiting| waiting.id));
        if !store.examine_next(options, |waiting| next.as_ref().is_none_or(|id| id.as_ref() == Some(&waiting.id)))? {
            return Ok(());
        }
        progress.step();
        store.flush()?;
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let gate = args.known.gate(&args.baseline)?;
    let output = OutputDirectory::open(&args.directory)?;
    let directory = output.findings();
    let needs_llvm = args.examine || args.llvm.is_given() || args.baseline.is_given();
    let llvms = args.baseline.attach(if needs_llvm { args.llvm.find_all()? } else { Vec::new() })?;
    let toolchains = llvms.iter().map(|(llvm, version)| Ok(LlvmToolchain::new(llvm, *version)? as _));
    let toolchains = toolchains.collect::<Result<Vec<Arc<dyn Toolchain>>>>()?;
    if gate.has_baseline {
        retrials::run(&directory, &toolchains, args.limits.for_verdicts(0), |_| true)?;
    }
    if args.examine || gate.has_baseline && args.known.fail_on_new {
        toolchains.iter().try_for_each(|it| examine(&output, it, (!args.examine).then_some(&gate), args))?;
    }
    if args.excused {
        return view::excused::print(&output.excused(), args.json).map(|()| ExitCode::SUCCESS);
    }

    let mut rows = Vec::new();
    let all = Folder::all_in(&directory)?;
    let mut progress = Progress::new("comparing versions", all.len());
    for (folder, finding) in all {
        progress.step();
        let finding = compare(&folder, finding, &toolchains, args);
        rows.push(FindingRow { new: gate.is_new(&folder.name(), &finding), id: folder.name(), finding });
    }
    drop(progress);
    llvms.iter().try_for_each(|(llvm, _)| llvm.check_unchanged())?;
    rows.sort_by_cached_key(|row| row.finding.importance());
    let rulings =
        Vec::from_iter(rows.iter().map(|it| (it.id.clone(), it.finding.clone(), gate.rule(&it.id, &it.finding))));
    rows.retain(|row| gate.has_priority(&row.finding));

    let mut bugs = rows.iter().filter(|row| row.finding.is_bug());
    view::print(|out| match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?),
        Args { signatures: true, .. } => bugs.try_for_each(|row| writeln!(out, "{}", row.finding.signature)),
        _ => list(&rows, args.all, out),
    })?;
    mention_samples(&directory)?;
    if args.known.fail_on_new { cli::exit_status(&rulings, &[]) } else { Ok(ExitCode::SUCCESS) }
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
    if let Some(on_baseline) = details.baseline {
        writeln!(out, "  {:<26} {}", "", view::baseline_line(on_baseline, details.baseline_reason.as_deref()))?;
    }
    if !details.versions.is_empty() {
        let results = details.versions.iter().map(|(version, result)| format!("{version}: {result}"));
        writeln!(out, "  {:<26} {}", "", results.chain(details.trend.clone()).collect::<Vec<_>>().join("; "))?;
    }
    Ok(())
}
