//! `irfuzz merge`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use irfuzz_tools::merge::{Merged, merge};

#[derive(clap::Args)]
pub struct Args {
    /// Output directories, or directories that shards share. They are only read, and may be in use
    #[arg(required = true, value_name = "DIR")]
    sources: Vec<PathBuf>,
    /// The output directory that gets all they have
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let Merged { directories, targets, files, bugs } = merge(&args.sources, &args.output)?;
    let path = args.output.display();
    Ok(writeln!(
        io::stdout(),
        "merged {directories} directories into {path}: {targets} targets, {files} files, {bugs} bugs"
    )?)
}
