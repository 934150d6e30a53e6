//! The options that make a new bug fail a job.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use irfuzz_triage::{Finding, Known, Priority};
use tracing::{info, warn};

use super::{choices::one_of, text};

/// The exit status for a bug.
pub const BUG_FOUND: u8 = 1;

#[derive(clap::Args)]
pub struct KnownArgs {
    /// A file of the findings that are not new: a signature, a family or an id on each line
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Exit with status 1 if there is a bug that --known does not list. With --baseline, it must be a regression
    #[arg(long)]
    pub fail_on_new: bool,
    /// Only findings of at least this priority fail the job. `findings` also lists only those
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Priority>())]
    priority: Option<Priority>,
}

impl KnownArgs {
    pub fn load(&self) -> Result<Known> {
        let Some(path) = &self.known else { return Ok(Known::default()) };
        Ok(Known::parse(&text::read(path).with_context(|| format!("cannot read {}", path.display()))?))
    }

    pub fn has_priority(&self, finding: &Finding) -> bool {
        self.priority <= Some(finding.rank.priority)
    }

    /// Also names the new findings, if they fail the run.
    pub fn exit_status<'a>(&self, known: &Known, findings: impl Iterator<Item = (&'a str, &'a Finding)>) -> ExitCode {
        let mut status = ExitCode::SUCCESS;
        for (id, finding) in findings.filter(|_| self.fail_on_new) {
            let is_new = known.is_new(id, finding);
            if is_new && self.has_priority(finding) {
                info!("new: {id}  {}", finding.signature);
                status = ExitCode::from(BUG_FOUND);
            } else if is_new && finding.is_waiting() || known.is_undecided(id, finding) {
                warn!("{id} is pending, and may fail the job once `irfuzz findings --examine` has examined it");
            }
        }
        status
    }
}
