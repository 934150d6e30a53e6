//! The names of globals and functions.

use crate::Text;

/// The name of a global or function as it is written after `@`, with its quotes if it needs any.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(Text);

impl Symbol {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the name is one of LLVM's own, as an intrinsic's is.
    pub fn is_reserved(&self) -> bool {
        self.0.trim_start_matches('"').starts_with("llvm.")
    }

    pub fn with_prefix(&self, prefix: &str) -> Self {
        let (quote, rest) = self.0.split_at(self.0.starts_with('"').into());
        Self(format!("{quote}{prefix}{rest}").into())
    }
}

impl From<&str> for Symbol {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}
