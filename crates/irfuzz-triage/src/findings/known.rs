//! The findings that the user knows already.

use rustc_hash::FxHashSet;

use super::{Finding, finding::hash_of};
use crate::{Class, diagnosis::subject};

#[derive(Default)]
pub struct Known(FxHashSet<String>);

impl Known {
    /// Each line is a signature, a family, an id, or a comment that starts with `#`.
    pub fn parse(text: &str) -> Self {
        Self(text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(String::from).collect())
    }

    /// Whether the finding is a bug that no line names, or will name once it is examined. `id` is the name of its
    /// directory.
    pub fn is_new(&self, id: &str, finding: &Finding) -> bool {
        finding.is_bug() && !self.names(id, finding) && !self.is_undecided(id, finding)
    }

    /// Whether it takes an examination to say if a line names the finding.
    pub fn is_undecided(&self, id: &str, finding: &Finding) -> bool {
        let is_generic = finding.signature_parts.as_ref().is_none_or(|it| subject::is_generic(&finding.class, it));
        let may_name = |line: &String| {
            let is_kin = match finding.class {
                Class::WrongCode => line.contains(": wrong code"),
                _ => line.starts_with(&format!("{} [", finding.signature)),
            };
            is_kin || is_generic && line.starts_with(&format!("{}-", finding.class))
        };
        finding.is_bug() && finding.is_waiting() && !self.names(id, finding) && self.0.iter().any(may_name)
    }

    pub(super) fn names(&self, id: &str, finding: &Finding) -> bool {
        let texts = [&finding.signature, &finding.family];
        let is_named =
            |text: &String| self.0.contains(text) || self.0.contains(&format!("{}-{}", finding.class, hash_of(text)));
        self.0.contains(id) || texts.into_iter().any(is_named)
    }
}
