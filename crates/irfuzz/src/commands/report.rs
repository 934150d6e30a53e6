//! `irfuzz report`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use irfuzz_engine::output::OutputDirectory;
use irfuzz_triage::files;

use crate::html;

#[derive(clap::Args)]
pub struct Args {
    /// The output directory of a campaign, which may still be running
    #[arg(default_value = "irfuzz-out")]
    directory: PathBuf,
    /// Where the page goes [default: report.html in that directory]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let page = html::page(&OutputDirectory::open(&args.directory)?)?;
    let path = args.output.clone().unwrap_or_else(|| args.directory.join("report.html"));
    files::write(&path, page)?;
    Ok(writeln!(io::stdout(), "{}", path.display())?)
}
