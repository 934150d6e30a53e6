//! The options that make a new bug fail a job.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use irfuzz_triage::{Finding, Gate, Known, Priority, Ruling};
use tracing::info;

use super::{choices::one_of, llvm::BaselineArgs, text};

/// The exit status for a bug.
pub const BUG_FOUND: u8 = 1;

#[derive(clap::Args)]
pub struct KnownArgs {
    /// A file of the findings that are not new: a signature, a family or an id on each line
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Exit with status 1 if there is a bug that --known does not list and that --baseline does not have too, and with
    /// 2 if that cannot be told
    #[arg(long)]
    pub fail_on_new: bool,
    /// Only findings of at least this priority fail the job. `findings` also lists only those
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Priority>())]
    priority: Option<Priority>,
}

impl KnownArgs {
    pub fn gate(&self, baseline: &BaselineArgs) -> Result<Gate> {
        let read = |path: &PathBuf| text::read(path).with_context(|| format!("cannot read {}", path.display()));
        let known = Known::parse(&self.known.as_ref().map(read).transpose()?.unwrap_or_default());
        Ok(Gate { known, priority: self.priority, has_baseline: baseline.is_given() })
    }
}

/// Names the findings that fail a job. If none does, it is an error that one is undecided or that there was trouble.
pub fn exit_status(rulings: &[(String, Finding, Ruling)], troubles: &[String]) -> Result<ExitCode> {
    let with = |wanted: Ruling| rulings.iter().filter(move |(.., ruling)| *ruling == wanted);
    with(Ruling::Fails).for_each(|(id, finding, _)| info!("new: {id}  {}", finding.signature));
    if with(Ruling::Fails).next().is_some() {
        return Ok(ExitCode::from(BUG_FOUND));
    }
    let pending = with(Ruling::Undecided)
        .map(|(id, finding, _)| format!("{id} waits for `irfuzz findings --examine`: {}", finding.signature));
    let reasons = Vec::from_iter(troubles.iter().cloned().chain(pending));
    if !reasons.is_empty() {
        bail!("cannot tell whether there is a new bug:\n  {}", reasons.join("\n  "));
    }
    Ok(ExitCode::SUCCESS)
}
