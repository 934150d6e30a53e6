//! Says which findings fail a job that has `--fail-on-new`.

use super::{Finding, Known, Status};
use crate::{BaselineOutcome, Class, Priority};

pub struct Gate {
    pub known: Known,
    /// A finding of a lower one fails no job.
    pub priority: Option<Priority>,
    pub has_baseline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Passes,
    /// Only an examination can say.
    Undecided,
    Fails,
}

impl Gate {
    /// Whether it is a bug that the user does not know, whatever its priority. `id` is the name of its directory.
    pub fn is_new(&self, id: &str, finding: &Finding) -> bool {
        (!self.has_baseline || finding.is_new()) && self.known.is_new(id, finding)
    }

    pub fn has_priority(&self, finding: &Finding) -> bool {
        self.priority <= Some(finding.rank.priority)
    }

    pub fn rule(&self, id: &str, finding: &Finding) -> Ruling {
        let is_provisional = self.has_baseline
            && finding.is_waiting()
            && finding.details.baseline_outcome.is_some_and(BaselineOutcome::is_provisional);
        let is_cleared = finding.class == Class::Unsupported
            || finding.details.status == Status::Flaky
            || self.has_baseline && !finding.may_be_new()
            || self.known.names(id, finding);
        match () {
            _ if is_cleared => Ruling::Passes,
            _ if self.is_new(id, finding) && self.has_priority(finding) && !is_provisional => Ruling::Fails,
            _ if finding.is_waiting() => Ruling::Undecided,
            _ => Ruling::Passes,
        }
    }
}
