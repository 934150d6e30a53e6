//! `irfuzz report`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;

use crate::{
    report,
    store::{self, Directory},
};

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
    let page = report::page(&Directory::open(&args.directory)?)?;
    let path = args.output.clone().unwrap_or_else(|| args.directory.join("report.html"));
    store::write(&path, page)?;
    Ok(writeln!(io::stdout(), "{}", path.display())?)
}
