//! `irfuzz findings`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Llvm, Version};
use serde::Serialize;

use crate::{
    cli::{LimitArgs, LlvmArgs},
    examiner::Examiner,
    findings::{self, Finding, Folder, KnownArgs},
    progress::Progress,
    seeds, setup, store,
    triage::Class,
    versions::{self, NOT_APPLICABLE, OK},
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

pub fn run(args: &Args) -> Result<ExitCode> {
    let (known, directory) = (args.known.load()?, store::findings_in(&args.directory)?);
    let llvms = if args.examine || args.llvm.is_given() { setup::find_llvms(&args.llvm)? } else { Vec::new() };
    let progress = Progress::new();
    for (folder, finding) in Folder::all_in(&directory)?.iter().filter(|(_, it)| args.examine && it.is_waiting()) {
        progress.show(&format!("examining {}", folder.name()));
        match llvms.iter().find(|(_, version)| version.to_string() == finding.llvm_version) {
            Some((llvm, _)) => _ = findings::examine(folder, llvm, args.limits.for_verdicts(0), None)?,
            None => {
                progress.note(&format!("warning: {} needs --llvm for LLVM {}", folder.name(), finding.llvm_version))
            }
        }
    }

    let mut rows = Vec::new();
    for (folder, mut finding) in Folder::all_in(&directory)? {
        let mut trend = None;
        // The LLVM that has just confirmed a finding need not be asked again.
        let others: Vec<_> =
            llvms.iter().filter(|(_, it)| !args.examine || it.to_string() != finding.llvm_version).collect();
        if finding.is_bug() && args.llvm.is_given() && !others.is_empty() {
            progress.show(&format!("trying {}", folder.name()));
            trend = compare(&folder, &mut finding, &others, &args.limits)?;
        }
        rows.push(Row { new: known.is_new(&folder.name(), &finding), id: folder.name(), finding, trend });
    }
    progress.clear();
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
        // This LLVM may lack the CPU.
        let examiner = Examiner::new(llvm, &target, limits.for_verdicts(input.len())).ok();
        let result = match examiner.map(|mut examiner| examiner.judge(&input)).transpose()? {
            Some(Ok(Some(incident))) => incident.diagnosis.class.to_string(),
            Some(Ok(None)) => OK.into(),
            Some(Err(_)) | None => NOT_APPLICABLE.into(),
        };
        finding.details.versions.insert(version.to_string(), result);
    }
    finding.details.versions.entry(finding.llvm_version.clone()).or_insert(finding.diagnosis.class.to_string());
    folder.save(finding)?;
    findings::write_report(folder, finding)?;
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
