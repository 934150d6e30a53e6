//! `irfuzz completions`

use std::io::{self, Write};

use anyhow::Result;
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, mut cli: clap::Command) -> Result<()> {
    // The generator panics if a pipe is closed on it.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "irfuzz", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
