//! `irfuzz minimise`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};

use crate::{
    cli::{LimitArgs, LlvmArgs},
    minimise::minimise,
    setup::{self, Setup},
    stats::Stats,
    store::{self, Directory},
};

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
    let directory = Directory::open(&args.directory)?;
    let (llvm, targets) = (setup::find_llvm(&args.llvm)?, Stats::all_in(&directory)?);
    let (version, _) = irfuzz_llvm::architectures(&llvm)?;
    setup::announce(&llvm, version);
    // What adds nothing in one LLVM may be the only way into a part of another.
    for (_, Stats { target, llvm_version, .. }) in &targets {
        ensure!(
            *llvm_version == version.to_string(),
            "{target} was last fuzzed on LLVM {llvm_version}; name that one with --llvm, or first resume it on this one"
        );
    }
    for (path, stats) in targets {
        let store = directory.claim(&store::name_of(&path))?;
        let mut setup = Setup::of(stats.parsed_target()?, llvm.clone())?;
        let ([before, after], coverage) = minimise(&store, &mut setup, args.limits.for_files())?;
        writeln!(io::stdout(), "{}: {before} became {after}", stats.target)?;
        Stats { coverage, ..stats }.save(&store)?;
    }
    Ok(())
}
