//! `irfuzz fuzz`

use std::{
    io,
    num::NonZeroUsize,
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
    campaign::{Clock, Common, Feedback, Options},
    cli::{self, LimitArgs, MutatorArgs, TargetArgs},
    findings::{Docket, KnownArgs},
    fleet::{self, Board},
    plan::{self, Shard},
    seeds, setup,
    store::Directory,
    view::summary,
};

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.num_args(1..).help(
    "What to compile for, such as x86_64:alderlake, or a set: all, paper, x86_64:all \
     [default: $TRIPLE:$CPU:$ATTR, or else those of the output directory]"
)))]
pub struct Args {
    /// A TOML file with any of these options. The command line overrides it
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many cores to use
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Also vary the selector, optimisation level, relocation model, code model and features
    #[arg(long)]
    vary: bool,
    /// Also run the compiled code, to catch what is wrong. Inputs are steered towards having one right result
    #[arg(long)]
    execute: bool,
    /// Be one of several machines that share the output directory, counting from 0
    #[arg(long, value_name = "INDEX/COUNT")]
    shard: Option<Shard>,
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
    let output = args.shard.map_or(args.output.clone(), |shard| Directory::shard_path(&args.output, shard.index));
    let llvm = setup::find_llvm(&args.target.llvm)?;
    let targets = plan::targets(&args.target, &llvm, &output, args.vary, args.shard)?;
    if args.execute {
        plan::check_execution(&targets, &llvm)?;
    }
    let (version, jobs) = (targets[0].1.version, args.jobs.get());
    let what = if let [(only, _)] = &targets[..] { only.to_string() } else { format!("{} targets", targets.len()) };
    let seed =
        args.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64));

    let directory = Directory::create(&output)?;
    let mut board = Board::new(&directory, targets, jobs, seed, args.shard.map_or(0, |shard| shard.index))?;
    let common = Common {
        llvm,
        options: args.options(),
        clock: Clock::new(args.time, catch_interrupts()?),
        shared: args.shard.map(|_| args.output.clone()),
        findings: Docket::open(directory.findings(), version)?,
        directory,
        seeds: files,
    };
    eprintln!("fuzzing {what} into {} with --seed {seed}", output.display());
    fleet::run(&common, &mut board, jobs, args.runs)?;

    let findings = common.findings.met();
    summary::print(&common, &board, &findings, &mut io::stdout().lock())?;
    Ok(known.verdict(findings.iter().map(|(id, finding)| (id.as_str(), finding))))
}

impl Args {
    fn options(&self) -> Options {
        Options {
            operations: self.mutator.operations(),
            feedback: self.feedback,
            mutant_limits: self.limits.for_mutants(),
            file_limits: self.limits.for_files(),
            triage_share: f64::from(self.triage_share) / 100.0,
            vary: self.vary,
            execute: self.execute,
            keep_seed_cpu: self.keep_seed_cpu,
        }
    }
}

/// The first Ctrl-C ends the campaign after the current batch, and the second ends it at once.
fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, Arc::clone(&interrupted))?;
    flag::register(SIGINT, Arc::clone(&interrupted))?;
    flag::register(SIGTERM, Arc::clone(&interrupted))?;
    Ok(interrupted)
}
