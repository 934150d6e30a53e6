//! The findings that the user knows already.

use std::collections::HashSet;

use super::Finding;

#[derive(Default)]
pub struct Known(HashSet<String>);

impl Known {
    /// Each line is a signature, a family, an id, or a comment that starts with `#`.
    pub fn parse(text: &str) -> Self {
        Self(text.lines().map(str::trim).filter(|line| !line.starts_with('#')).map(String::from).collect())
    }

    /// Whether the finding is a bug that no line names. `id` is the name of its directory.
    pub fn is_new(&self, id: &str, finding: &Finding) -> bool {
        let names = [id, &finding.signature, &finding.family, &finding.id_of(&finding.family)];
        finding.is_bug() && !names.iter().any(|name| self.0.contains(*name))
    }
}
