//! `irfuzz fuzz`

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail, ensure};
use irfuzz_engine::{
    Shared,
    countdown::Countdown,
    focus::Focus,
    manager::{self, Targets},
    options::{FeedbackMode, GivenInputs, InputLimits, Options},
    output::OutputDirectory,
    plan::{self, Shard, TargetPlan},
    seeds,
    stats::Stats,
};
use irfuzz_llvm::{Clock, Llvm};
use irfuzz_triage::{LlvmToolchain, import::SeedCpu};
use regex::Regex;
use tracing::{info, warn};

use crate::{
    cli::{self, BaselineArgs, Interrupts, KnownArgs, LimitArgs, MutatorArgs, TargetArgs},
    view::{self, Console, View, summary},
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
    /// Also vary the selector, optimisation level, models, features, system, ABI and optional passes
    #[arg(long)]
    vary: bool,
    /// Also run the compiled code, to catch what is wrong. Inputs are steered towards having one right result
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    baseline: BaselineArgs,
    /// Aim at the functions of LLVM, and the machine instructions, whose names match this regular expression
    #[arg(long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// Be one of several machines that share the output directory, counting from 0
    #[arg(long, value_name = "INDEX/COUNT")]
    shard: Option<Shard>,
    /// Seeds: .ll and .bc files, or directories of them
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    input: Vec<PathBuf>,
    /// Keep to the operations, types, conventions and attributes of these .ll and .bc files, or directories of them
    #[arg(long, value_name = "PATH", num_args = 1..)]
    like: Vec<PathBuf>,
    /// Leave out these operations, types, conventions and attributes, such as vp, bfloat or swiftcc
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    exclude: Vec<String>,
    /// Where the corpus and the findings go
    #[arg(short, long, value_name = "DIR", default_value = "irfuzz-out")]
    output: PathBuf,
    /// Stop after this long, such as 90s or 8h [default: at Ctrl-C]
    #[arg(long, value_name = "DURATION", value_parser = cli::duration)]
    time: Option<Duration>,
    /// Stop after this many inputs. Without --time, one job and one --seed always give the same run
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// The seed of the random choices [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Let the functions of seeds keep their own target-cpu and target-features
    #[arg(long)]
    keep_seed_cpu: bool,
    /// What steers the campaign
    #[arg(long, value_parser = cli::one_of::<FeedbackMode>(), default_value = "all")]
    feedback: FeedbackMode,
    /// The share of the time for further oracles, and for reducing and confirming findings
    #[arg(long, value_name = "PERCENT", default_value_t = 30, value_parser = clap::value_parser!(u8).range(0..=90))]
    triage_share: u8,
    /// Add to the summary what each source and each strategy has found
    #[arg(long)]
    yields: bool,
    /// Exit with 128 plus the signal's number if a signal ends the campaign, so that a scheduler starts it again
    #[arg(long)]
    fail_if_interrupted: bool,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    mutator: MutatorArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args, console: &Console) -> Result<ExitCode> {
    let gate = args.known.gate(&args.baseline)?;
    let seeds = seeds::find_files(&args.input)?;
    ensure!(args.input.is_empty() || !seeds.is_empty(), "there is no .ll or .bc file in {}", args.input[0].display());
    let output = args.shard.map_or(args.output.clone(), |shard| OutputDirectory::shard_path(&args.output, shard.index));
    let (llvm, version) = args.baseline.attach(vec![args.target.llvm.find()?])?.remove(0);
    let TargetPlan { working: targets, broken } = args.targets(&llvm, &output)?;
    plan::check_baseline(&targets, &llvm)?;
    if args.execute {
        plan::check_execution(&targets, &llvm)?;
    }
    let vocabulary = targets.first().map(|(target, _)| seeds::vocabulary(&args.like, &args.exclude, &llvm, target));
    let vocabulary = vocabulary.transpose()?.unwrap_or_default();
    let what = if let [(only, _)] = &targets[..] { only.to_string() } else { format!("{} targets", targets.len()) };
    let seed =
        args.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64));

    let focus = Focus::new(&llvm, args.focus.clone())?;

    let directory = OutputDirectory::create(&output)?;
    let mut targets =
        Targets::claim(&directory, targets, args.jobs.get(), seed, args.shard.map_or(0, |shard| shard.index))?;
    let interrupts = Interrupts::catch()?;
    let countdown = Countdown::new(args.time, Arc::clone(&interrupts.stop));
    let options = args.options(seeds);
    if options.clock == Clock::Work && !irfuzz_llvm::fix_addresses() {
        warn!(
            "this system does not let irfuzz fix the addresses of its workers, so the same --seed may give another run"
        );
    }
    let gate = args.known.fail_on_new.then_some(gate);
    let mut shared = Shared::new(LlvmToolchain::new(&llvm, version)?, options, gate, countdown, directory)?;
    shared.focus = focus.map(Arc::new);
    shared.findings.vocabulary = vocabulary.into();
    let shared = Arc::new(shared);
    info!("fuzzing {what} into {} with --seed {seed}", output.display());
    broken.iter().try_for_each(|(target, _)| manager::record_broken(&shared, target))?;
    let mut view = View::open(console);
    manager::run(&llvm, &shared, &mut targets, args.jobs.get(), args.runs, &mut |status| view.show(status))?;
    drop(view);
    for name in shared.findings.vocabulary.unmatched() {
        warn!("no input had anything called `{name}`, so `--exclude {name}` left nothing out");
    }

    let printed = view::print(|out| summary::print(&targets.status(), &shared, args.yields, out));
    // After a hang-up there is no terminal to print to.
    printed.or_else(|error| interrupts.status().map(drop).ok_or(error))?;
    let status = match shared.gate() {
        Some(gate) => cli::exit_status(&shared.findings.rulings(gate), &shared.troubles()),
        None => Ok(ExitCode::SUCCESS),
    };
    if let Some(signal) = interrupts.status().filter(|_| args.fail_if_interrupted) {
        return Ok(signal.into());
    }
    let status = status?;
    let unfuzzed = broken.iter().find(|(_, is_named)| *is_named || targets.status().is_empty());
    match unfuzzed.filter(|_| status == ExitCode::SUCCESS) {
        Some((broken, _)) => bail!("LLVM cannot compile even an empty function for {}", broken.target),
        None => Ok(status),
    }
}

impl Args {
    /// The targets that were named, or this shard's part of them, or else those of the output directory.
    fn targets(&self, llvm: &Llvm, output: &Path) -> Result<TargetPlan> {
        let named = self.target.targets()?;
        let directory = OutputDirectory::at(output)?;
        if !named.is_empty() {
            let all = plan::targets(named, Vec::new(), llvm, self.vary)?;
            let working = self.shard.into_iter().fold(all.working, |all, shard| shard.select(all));
            return Ok(TargetPlan { working, ..all });
        }
        let mut resumed = Vec::new();
        for (_, stats) in directory.as_ref().map(Stats::all_in).transpose()?.unwrap_or_default() {
            resumed.push(self.target.adjusted(stats.parsed_target()?)?);
        }
        ensure!(!resumed.is_empty(), "name a target, such as `-t x86_64:alderlake`, or a set, such as `-t all`");
        plan::targets(Vec::new(), resumed, llvm, self.vary)
    }

    fn options(&self, seeds: Vec<PathBuf>) -> Options {
        Options {
            operations: self.mutator.operations(),
            feedback: self.feedback,
            clock: if self.runs.is_some() && self.time.is_none() { Clock::Work } else { Clock::Wall },
            limits: InputLimits { mutants: self.limits.for_mutants(), files: self.limits.for_files() },
            triage_share: f64::from(self.triage_share) / 100.0,
            vary: self.vary,
            execute: self.execute,
            inputs: GivenInputs {
                seeds,
                seed_cpu: if self.keep_seed_cpu { SeedCpu::Keep } else { SeedCpu::Remove },
                shards: self.shard.map(|_| self.output.clone()),
            },
        }
    }
}
