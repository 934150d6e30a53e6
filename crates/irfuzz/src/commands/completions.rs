//! `irfuzz completions`

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> Result<()> {
    // The generator panics if a pipe is closed on it.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "irfuzz", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
