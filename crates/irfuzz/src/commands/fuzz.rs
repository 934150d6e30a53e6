//! `irfuzz fuzz`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

use crate::{
    campaign::{Budget, Campaign, Feedback, Options},
    cli::{self, LimitArgs, MutatorArgs, TargetArgs},
    findings::KnownArgs,
    seeds::{self, Importer},
    setup::Setup,
    stats::{Stats, Yield},
    store::Store,
    triage::Class,
};

#[derive(clap::Args)]
pub struct Args {
    /// Seeds: .ll and .bc files, or directories of them
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    input: Vec<PathBuf>,
    /// Where the corpus and the findings go
    #[arg(short, long, value_name = "DIR", default_value = "irfuzz-out")]
    output: PathBuf,
    /// Stop after this long, such as 90s or 8h [default: at Ctrl-C]
    #[arg(long, value_name = "DURATION", value_parser = cli::duration)]
    time: Option<Duration>,
    /// Stop after this many inputs
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// The seed of the random choices [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Let the functions of seeds keep their own target-cpu and target-features
    #[arg(long)]
    keep_seed_cpu: bool,
    /// What steers the campaign
    #[arg(long, value_enum, default_value_t = Feedback::All)]
    feedback: Feedback,
    /// The most of the time that goes to further oracles, and to confirming and reducing findings
    #[arg(long, value_name = "PERCENT", default_value_t = 30, value_parser = clap::value_parser!(u8).range(0..=90))]
    triage_share: u8,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    mutator: MutatorArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let known = args.known.load()?;
    let files = seeds::find_files(&args.input)?;
    ensure!(args.input.is_empty() || !files.is_empty(), "there is no .ll or .bc file in {}", args.input[0].display());
    let mut setup = Setup::new(&args.target)?;
    let store = Store::open(&args.output, &setup.target)?;
    let budget = Budget { time: args.time, runs: args.runs, interrupted: catch_interrupts()? };
    let seed =
        args.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64));
    eprintln!("fuzzing {} into {} with --seed {seed}", setup.target, args.output.display());

    let (operations, limits) = (args.mutator.operations(), args.limits.for_mutants());
    let mut campaign = Campaign::new(
        &mut setup,
        store,
        Options {
            seed,
            operations,
            feedback: args.feedback,
            budget,
            limits,
            triage_share: f64::from(args.triage_share) / 100.0,
        },
    )?;
    setup.plain.limits = args.limits.for_files();
    let mut importer = Importer(&mut setup.plain);
    if !campaign.resume(&mut importer, args.limits.for_files())? {
        eprintln!("\nstopped while resuming");
        return Ok(ExitCode::SUCCESS);
    }
    let report = campaign.sow(&files, &mut importer, args.keep_seed_cpu)?;
    drop(setup);
    campaign.fuzz()?;

    let mut out = io::stdout().lock();
    if !files.is_empty() {
        writeln!(out, "seeds          {report}")?;
    }
    summarise(&campaign, &mut out)?;
    Ok(known.verdict(campaign.findings.met()))
}

/// The first Ctrl-C ends the campaign after the current batch, and the second ends it at once.
fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, Arc::clone(&interrupted))?;
    flag::register(SIGINT, Arc::clone(&interrupted))?;
    flag::register(SIGTERM, Arc::clone(&interrupted))?;
    Ok(interrupted)
}

fn summarise(campaign: &Campaign, out: &mut impl Write) -> io::Result<()> {
    let Stats { target, llvm_version, seconds, runs, failures, corpus, coverage, sources, strategies, .. } =
        &campaign.stats;
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    let speed = *runs as f64 / seconds.max(0.001);
    writeln!(out, "runs           {runs} in {seconds:.1} s ({speed:.0} a second), of which {failures} failed")?;
    writeln!(out, "{coverage}")?;
    writeln!(out, "corpus         {corpus} files in {}", campaign.store.corpus().display())?;

    for (heading, rows) in [("source", sources), ("strategy", strategies)] {
        writeln!(out, "\n{heading:<11}     tried   found  yield  failed")?;
        for Yield { name, tried, found, failed } in rows {
            let percent = 100.0 * *found as f64 / (*tried).max(1) as f64;
            writeln!(out, "{name:<11} {tried:>9} {found:>7} {percent:>5.1}% {failed:>7}")?;
        }
    }

    let (bugs, rest): (Vec<_>, Vec<_>) = campaign.findings.met().partition(|(_, finding)| finding.is_bug());
    let unsupported = rest.iter().filter(|(_, finding)| finding.diagnosis.class == Class::Unsupported).count();
    let (doubtful, directory) = (rest.len() - unsupported, campaign.store.findings());
    writeln!(
        out,
        "\nfindings       {} bugs, {doubtful} flaky or slow, {unsupported} unsupported, in {}",
        bugs.len(),
        directory.display()
    )?;
    for (id, finding) in bugs {
        writeln!(
            out,
            "{:>8}x  {id:<26}  {:<9}  {:.100}",
            finding.count, finding.details.status, finding.diagnosis.signature
        )?;
    }
    let waiting = campaign.findings.met().filter(|(_, finding)| finding.is_waiting()).count();
    if waiting > 0 {
        writeln!(
            out,
            "{waiting} are pending: the next run, or `irfuzz findings --examine`, will confirm and reduce them"
        )?;
    }
    Ok(())
}
