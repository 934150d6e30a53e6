//! `irfuzz minimise`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use irfuzz_engine::{
    output::OutputDirectory,
    setup::Setup,
    stats::{RunDescription, Stats},
};
use irfuzz_tools::minimise::minimise;
use irfuzz_triage::files;

use crate::cli::{LimitArgs, LlvmArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The output directory of a campaign that is not running
    #[arg(default_value = "irfuzz-out")]
    directory: PathBuf,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    llvm: LlvmArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let directory = OutputDirectory::open(&args.directory)?;
    let (llvm, version) = args.llvm.find()?;
    let targets = Stats::all_in(&directory)?;
    // What adds nothing in one LLVM may be the only way into a part of another.
    for (_, Stats { about: RunDescription { target, llvm_version, .. }, .. }) in &targets {
        ensure!(
            *llvm_version == version.to_string(),
            "{target} was last fuzzed on LLVM {llvm_version}; name that one with --llvm, or first resume it on this one"
        );
    }
    for (path, stats) in targets {
        let target = directory.claim(&files::name_of(&path))?;
        let mut setup = Setup::new(stats.parsed_target()?, llvm.clone())?;
        let ([before, after], coverage) = minimise(&target, &mut setup, args.limits.for_files())?;
        writeln!(io::stdout(), "{}: {before} became {after}", stats.about.target)?;
        Stats { coverage, ..stats }.save(&target)?;
    }
    Ok(())
}
