//! `irfuzz gen`

use std::path::PathBuf;

use anyhow::Result;
use irfuzz_engine::progress::Progress;
use irfuzz_triage::files;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tracing::info;

use crate::cli::{MutatorArgs, TargetArgs};

/// Each module is the result of up to this many rounds of mutation.
const MOST_ROUNDS: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// Where the modules go, as 000000.ll and so on
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How many modules to write
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: u64,
    /// The seed of the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    mutator: MutatorArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mutator = args.target.setup()?.mutator(args.mutator.operations())?;
    fs_err::create_dir_all(&args.output)?;
    let mut rng = Pcg64Mcg::seed_from_u64(args.seed);
    let mut previous = None;
    let mut progress = Progress::new("generating", args.count as usize);
    for number in 0..args.count {
        progress.step();
        let mut module = mutator.generate(rng.random()).module;
        for _ in 0..rng.random_range(0..MOST_ROUNDS) {
            module = mutator.mutate(module, previous.as_ref(), rng.random()).module;
        }
        files::write(&args.output.join(format!("{number:06}.ll")), module.to_string())?;
        previous = Some(module);
    }
    drop(progress);
    info!("wrote {} modules to {}", args.count, args.output.display());
    Ok(())
}
