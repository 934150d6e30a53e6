//! The file of findings that the user knows already.

use std::{collections::HashSet, fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};

use super::Finding;
use crate::{BUG_FOUND, triage::Diagnosis};

#[derive(clap::Args)]
pub struct KnownArgs {
    /// A file of the findings that are not new: a signature, a family or an id on each line
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Exit with status 1 if there is a bug that --known does not list
    #[arg(long)]
    fail_on_new: bool,
}

pub struct Known {
    lines: HashSet<String>,
    fail_on_new: bool,
}

impl KnownArgs {
    pub fn load(&self) -> Result<Known> {
        let read = |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let text = crate::seeds::as_plain_text(self.known.as_ref().map(read).transpose()?.unwrap_or_default());
        let text = String::from_utf8_lossy(&text);
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(String::from).collect();
        Ok(Known { lines, fail_on_new: self.fail_on_new })
    }
}

impl Known {
    pub fn is_new(&self, id: &str, finding: &Finding) -> bool {
        let Diagnosis { signature, family, .. } = &finding.diagnosis;
        finding.is_bug() && ![id, signature, family, &finding.id_of(family)].iter().any(|it| self.lines.contains(*it))
    }

    /// Names the new ones, if they are to fail the run.
    pub fn verdict<'a>(&self, findings: impl Iterator<Item = (&'a str, &'a Finding)>) -> ExitCode {
        let new: Vec<_> = findings.filter(|(id, finding)| self.fail_on_new && self.is_new(id, finding)).collect();
        new.iter().for_each(|(id, finding)| eprintln!("new: {id}  {}", finding.diagnosis.signature));
        if new.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(BUG_FOUND) }
    }
}
