//! The findings that the user knows already.

use rustc_hash::FxHashSet;

use super::{Finding, MarkState, finding::hash_of};
use crate::{Class, diagnosis::is_generic};

#[derive(Default)]
pub struct Known(FxHashSet<String>);

impl Known {
    /// Each line is a signature, a family, an id, or a comment that starts with `#`.
    pub fn parse(text: &str) -> Self {
        Self(text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(String::from).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the finding is a bug that no line names, or will name once it is examined. `id` is the name of its
    /// directory.
    pub fn is_new(&self, id: &str, finding: &Finding) -> bool {
        finding.is_bug() && !self.names(id, finding) && !self.is_undecided(id, finding)
    }

    /// Whether it takes an examination to say if a line names the finding.
    pub fn is_undecided(&self, id: &str, finding: &Finding) -> bool {
        let may_move = finding.signature_parts.as_ref().is_none_or(|it| is_generic(&finding.class, it));
        let may_name = |line: &String| {
            let is_kin = match finding.class {
                Class::WrongCode => line.contains(": wrong code"),
                _ => line
                    .strip_prefix(&finding.signature)
                    .is_some_and(|it| it.starts_with(" [") || it.starts_with(", from ")),
            };
            is_kin || may_move && line.starts_with(&format!("{}-", finding.class))
        };
        finding.is_bug() && finding.is_waiting() && !self.names(id, finding) && self.0.iter().any(may_name)
    }

    /// A finding that the user has marked is known without a line.
    pub fn names(&self, id: &str, finding: &Finding) -> bool {
        let mut texts = [&finding.signature, &finding.family].into_iter().chain(&finding.details.other_signatures);
        let is_named =
            |text: &String| self.0.contains(text) || self.0.contains(&format!("{}-{}", finding.class, hash_of(text)));
        let mut ids = [id.into(), finding.id()].into_iter().chain(finding.details.other_ids.iter().cloned());
        finding.mark.state != MarkState::New || ids.any(|id| self.0.contains(&id)) || texts.any(is_named)
    }
}
