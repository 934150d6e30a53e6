//! `irfuzz findings`

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use irfuzz_engine::{output::OutputDirectory, progress::Progress, retrials};
use irfuzz_triage::{
    Class, ExaminationOptions, Finding, FindingStore, Folder, Gate, LlvmToolchain, Mark, MarkState, Toolchain,
};
use regex::Regex;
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
    /// Mark a finding as filed, wont-fix or new. A marked one is listed last, and fails no job
    #[arg(long, num_args = 2, value_names = ["ID", "STATE"], conflicts_with_all = ["examine", "excused", "json", "signatures", "fail_on_new"])]
    mark: Option<Vec<String>>,
    /// What to remember with the mark, such as the address of an issue
    #[arg(long, value_name = "TEXT", requires = "mark")]
    note: Option<String>,
    /// List only the findings with this mark
    #[arg(long, value_name = "STATE", value_parser = cli::one_of::<MarkState>())]
    state: Option<MarkState>,
    /// List only the findings whose id, signatures, backends, culprits, trigger or note match
    #[arg(long, value_name = "REGEX")]
    grep: Option<Regex>,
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
    /// Whether `--known` or a mark names it.
    #[serde(skip)]
    is_known: bool,
}

impl FindingRow {
    fn matches(&self, pattern: &Regex) -> bool {
        let Finding { signature, details, mark, .. } = &self.finding;
        let names = [&self.id, signature].into_iter().chain(&details.other_signatures).chain(&details.backends);
        names.chain(&details.culprit_functions).chain(&details.trigger).chain(&mark.note).any(|it| pattern.is_match(it))
    }
}

/// A finding also goes by the ids that it has had.
fn mark(output: &OutputDirectory, id: &str, state: &str, note: Option<String>) -> Result<()> {
    let state = state.parse().with_context(|| format!("`{state}` is no state; choose filed, wont-fix or new"))?;
    let all = Folder::all_in(&output.findings())?;
    let named = all.iter().find(|(folder, _)| folder.name() == id);
    let found = named.or_else(|| all.iter().find(|(_, it)| it.id() == id || it.details.other_ids.contains(id)));
    let (folder, finding) = found.with_context(|| format!("{} has no finding `{id}`", output.path().display()))?;
    folder.mark(Mark::now(state, note.or(finding.mark.note.clone())))?;
    info!("{} is {state}: {}", folder.name(), finding.signature);
    Ok(())
}

/// Examines what is pending, each finding with the LLVM that found it. With a gate, that is only what the exit status
/// depends on.
fn examine(output: &OutputDirectory, toolchain: &Arc<dyn Toolchain>, gate: Option<&Gate>, args: &Args) -> Result<()> {
    let output = OutputDirectory::create(output.path())?;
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
    if let Some([id, state]) = args.mark.as_deref() {
        return mark(&output, id, state, args.note.clone()).map(|()| ExitCode::SUCCESS);
    }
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
        let id = folder.name();
        rows.push(FindingRow {
            new: gate.is_new(&id, &finding),
            is_known: gate.known.names(&id, &finding),
            id,
            finding,
        });
    }
    drop(progress);
    llvms.iter().try_for_each(|(llvm, _)| llvm.check_unchanged())?;
    rows.sort_by_cached_key(|row| (row.is_known, row.finding.importance()));
    let rulings =
        Vec::from_iter(rows.iter().map(|it| (it.id.clone(), it.finding.clone(), gate.rule(&it.id, &it.finding))));
    rows.retain(|row| {
        gate.has_priority(&row.finding)
            && args.state.is_none_or(|state| row.finding.mark.state == state)
            && args.grep.as_ref().is_none_or(|pattern| row.matches(pattern))
    });

    let bugs = rows.iter().map(|row| &row.finding).filter(|it| it.is_bug());
    let mut signatures = bugs.flat_map(|it| [&it.signature].into_iter().chain(&it.details.other_signatures));
    view::print(|out| match args {
        Args { json: true, .. } => writeln!(out, "{}", serde_json::to_string_pretty(&rows)?),
        Args { signatures: true, .. } => signatures.try_for_each(|it| writeln!(out, "{it}")),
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
    let (pending, bugs): (Vec<_>, Vec<_>) = bugs.into_iter().partition(|row| row.finding.is_waiting());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|row| row.finding.class == Class::Unsupported);
    for (heading, rows, is_shown) in [
        ("bugs", bugs, true),
        ("pending", pending, true),
        ("flaky, or perhaps merely slow", doubtful, all),
        ("unsupported", unsupported, all),
    ] {
        writeln!(out, "{heading}: {}", rows.len())?;
        rows.into_iter().filter(|_| is_shown).try_for_each(|row| print_row(row, out))?;
    }
    Ok(())
}

fn print_row(FindingRow { id, finding, is_known, .. }: &FindingRow, out: &mut impl Write) -> io::Result<()> {
    let Finding { class, signature, count, rank, details, mark, .. } = finding;
    let size = details.instructions.map_or("-".into(), |count| count.to_string());
    let status = if *class == Class::Unsupported { "-".into() } else { details.status.to_string() };
    writeln!(out, "  {id:<26} {count:>6}x  {status:<9} {size:>3} instr.  {signature}")?;
    if *is_known || mark.note.is_some() {
        let state = if *is_known && mark.state == MarkState::New { "known".into() } else { mark.state.to_string() };
        writeln!(out, "  {:<26} {}", "", Vec::from_iter([state].into_iter().chain(mark.note.clone())).join(": "))?;
    }
    if finding.is_bug() {
        writeln!(out, "  {:<26} {}: {}", "", rank.priority, rank.priority_reason)?;
    }
    details.trigger.iter().try_for_each(|trigger| writeln!(out, "  {:<26} trigger: {trigger}", ""))?;
    details
        .culprit_functions
        .iter()
        .take(1)
        .try_for_each(|it| writeln!(out, "  {:<26} likeliest culprit: {it}", ""))?;
    if let Some(on_baseline) = details.baseline {
        writeln!(out, "  {:<26} {}", "", view::baseline_line(on_baseline, details.baseline_reason.as_deref()))?;
    }
    if !details.versions.is_empty() {
        let results = details.versions.iter().map(|(version, result)| format!("{version}: {result}"));
        writeln!(out, "  {:<26} {}", "", results.chain(details.trend.clone()).collect::<Vec<_>>().join("; "))?;
    }
    Ok(())
}
