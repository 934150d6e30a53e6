//! `irfuzz bench`

use std::{
    io::{self, Write},
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use irfuzz_bench::{Bench, Fuzzer, Plan, Study};
use irfuzz_engine::{plan, seeds};
use irfuzz_triage::files;
use strum::VariantArray;
use tracing::info;

use crate::cli::{self, TargetArgs};

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.num_args(1..).help("Targets or sets, in place of each study's own")))]
pub struct Args {
    /// What to find out [default: all of it]
    #[arg(value_name = "STUDY", value_parser = cli::one_of::<Study>())]
    studies: Vec<Study>,
    /// The time of each trial
    #[arg(long, value_name = "DURATION", value_parser = cli::duration, default_value = "3m")]
    time: Duration,
    /// How often each fuzzer runs on each target
    #[arg(long, value_name = "N", default_value = "1")]
    trials: NonZeroU64,
    /// How many trials run at once, each on its own core
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// The fuzzers to compare, in place of each study's own
    #[arg(long, value_name = "NAME,…", value_parser = cli::one_of::<Fuzzer>(), value_delimiter = ',')]
    fuzzers: Vec<Fuzzer>,
    /// Seeds for the fuzzers that take any
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    input: Vec<PathBuf>,
    /// Tests of the backend. Each fuzzer's reach is the share of their blocks that it enters too
    #[arg(long, value_name = "PATH", num_args = 1..)]
    suite: Vec<PathBuf>,
    /// Plant this many wrong instructions in copies of LLVM, and count those that each fuzzer's inputs expose
    #[arg(long, value_name = "N", default_value = "0")]
    faults: usize,
    /// Where the trials, tables and plots go. A trial that is there is not run again
    #[arg(short, long, value_name = "DIR", default_value = "irfuzz-bench")]
    output: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(args.time >= Duration::from_secs(1), "a trial needs a --time of at least a second");
    let seeds = seeds::find_files(&args.input)?;
    let suite = seeds::find_files(&args.suite)?;
    let (llvm, version) = args.target.llvm.find()?;

    let plan = |&study: &Study| {
        let mut named = args.target.targets()?;
        if named.is_empty() {
            named = study.targets().iter().map(|it| args.target.adjusted(it.parse()?)).collect::<Result<_>>()?;
        }
        let is_open = study.fuzzers().len() > 1 && !args.fuzzers.is_empty();
        let fuzzers = if is_open { args.fuzzers.clone() } else { study.fuzzers().into() };
        Ok(Plan { study, targets: plan::expand(named, &llvm)?, fuzzers })
    };
    let studies = if args.studies.is_empty() { Study::VARIANTS } else { &args.studies };
    let plans = studies.iter().map(plan).collect::<Result<Vec<_>>>()?;

    let directory = args.output.join(format!("llvm-{version}-{}s{}", args.time.as_secs_f64(), seeds_suffix(&seeds)?));
    fs_err::create_dir_all(&directory)?;
    let _lock =
        files::try_lock(&directory)?.with_context(|| format!("another benchmark is using {}", directory.display()))?;
    let llvm_args = args.target.llvm.choices().into_iter().flat_map(|it| ["--llvm".into(), it.into()]).collect();
    let &Args { time, trials, faults, .. } = args;
    let bench = Bench { llvm, llvm_args, version, directory, time, trials: trials.get(), seeds, suite, faults };
    let page = bench.run(&plans, args.jobs.get())?;
    info!("the tables and plots are in {}", bench.directory.display());
    Ok(write!(io::stdout(), "{page}")?)
}

/// Trials from other seeds must not be taken for these.
fn seeds_suffix(seeds: &[PathBuf]) -> Result<String> {
    Ok(if seeds.is_empty() { String::new() } else { format!("-{}", files::joint_hash(seeds)?) })
}
