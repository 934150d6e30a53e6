//! The options that make a new bug fail a job.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use irfuzz_triage::{Finding, Known};
use tracing::info;

use super::text;

/// The exit status for a bug.
pub const BUG_FOUND: u8 = 1;

#[derive(clap::Args)]
pub struct KnownArgs {
    /// A file of the findings that are not new: a signature, a family or an id on each line
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Exit with status 1 if there is a bug that --known does not list
    #[arg(long)]
    fail_on_new: bool,
}

impl KnownArgs {
    pub fn load(&self) -> Result<Known> {
        let Some(path) = &self.known else { return Ok(Known::default()) };
        Ok(Known::parse(&text::read(path).with_context(|| format!("cannot read {}", path.display()))?))
    }

    /// Also names the new findings, if they fail the run.
    pub fn exit_status<'a>(&self, known: &Known, findings: impl Iterator<Item = (&'a str, &'a Finding)>) -> ExitCode {
        let new: Vec<_> = findings.filter(|(id, finding)| self.fail_on_new && known.is_new(id, finding)).collect();
        new.iter().for_each(|(id, finding)| info!("new: {id}  {}", finding.signature));
        if new.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(BUG_FOUND) }
    }
}
