//! `irfuzz mutate`

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use irfuzz_engine::{
    progress::Progress,
    seeds::{self, SeedCounts},
};
use irfuzz_ir::Module;
use irfuzz_llvm::{Outcome, Worker};
use irfuzz_triage::{
    files,
    import::{self, Refusal, SeedCpu},
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashSet;
use tracing::info;

use crate::cli::{MutatorArgs, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// .ll and .bc files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where the mutants go, each under its original's name
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The seed of the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How often to mutate each file; 0 writes it as irfuzz reads it
    #[arg(long, value_name = "N", default_value_t = 1)]
    rounds: u32,
    #[command(flatten)]
    mutator: MutatorArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let files = seeds::find_files(&args.paths)?;
    let mut setup = args.target.setup()?;
    let mutator = setup.mutator(args.mutator.operations())?;
    fs_err::create_dir_all(&args.output)?;
    let directory = fs::canonicalize(&args.output)?;
    // No mutant may overwrite an original, or another mutant.
    let mut taken: FxHashSet<_> = files.iter().flat_map(fs::canonicalize).collect();

    let mut counts = SeedCounts::default();
    let mut progress = Progress::new("mutating", files.len());
    let mut paths = Vec::new();
    for path in &files {
        progress.step();
        let mut module = match load(path, &mut setup.plain)? {
            Ok(module) => module,
            Err(refusal) => {
                counts.skip(path, &refusal);
                continue;
            }
        };
        let mut rng = Pcg64Mcg::seed_from_u64(args.seed ^ module.size().reverse_bits() as u64);
        for _ in 0..args.rounds {
            module = mutator.mutate(module, None, rng.random()).module;
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut names = (1..).map(|n| if n == 1 { format!("{stem}.ll") } else { format!("{stem}-{n}.ll") });
        let name = names.find(|name| taken.insert(directory.join(name))).expect("there is no end of names");
        let written = args.output.join(name);
        files::write(&written, module.to_string())?;
        paths.push(written);
        counts.loaded += 1;
    }
    drop(progress);
    paths.iter().try_for_each(|path| writeln!(io::stdout(), "{}", path.display()))?;
    info!("{counts}");
    ensure!(counts.loaded > 0, "there was no file that could be mutated");
    Ok(())
}

/// The file's module, if it is valid for the target.
fn load(path: &Path, worker: &mut Worker) -> Result<Result<Module, Refusal>> {
    let module =
        match import::file(worker, path)?.and_then(|seed| import::retarget(seed, worker.backend(), SeedCpu::Keep)) {
            Ok(module) => module,
            refused => return Ok(refused),
        };
    Ok(match worker.verify(module.to_string().as_bytes())? {
        Outcome::Done(()) => Ok(module),
        Outcome::Invalid(message) => Err(Refusal::Foreign(message.lines().next().unwrap_or_default().into())),
        Outcome::Failed(failure) => Err(Refusal::invalid(&failure.message, 0)),
    })
}
