//! Attributes and other keywords that qualify something. LLVM adds some with each release, so they stay text.

use std::{fmt, slice};

use crate::Text;

/// A keyword with its argument, such as `nounwind`, `align 8`, `byval(i32)`, `"key"="value"` or `!range !0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute(Text);

impl Attribute {
    /// `keyword(argument)`
    pub fn with_argument(keyword: &str, argument: impl fmt::Display) -> Self {
        format!("{keyword}({argument})").as_str().into()
    }

    /// `keyword argument`
    pub fn clause(keyword: &str, argument: impl fmt::Display) -> Self {
        format!("{keyword} {argument}").as_str().into()
    }

    /// The keyword alone. That of a string attribute keeps its quotes.
    pub fn name(&self) -> &str {
        let end = match self.0.strip_prefix('"') {
            Some(rest) => rest.find('"').map(|quote| quote + 2),
            None => self.0.find(['(', ' ']),
        };
        &self.0[..end.unwrap_or(self.0.len())]
    }

    /// What follows the keyword, without its brackets.
    pub fn argument(&self) -> &str {
        let rest = &self.0[self.name().len()..];
        rest.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(rest.trim_start_matches([' ', '=']))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(Vec<Attribute>);

impl Attributes {
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|attribute| attribute.name() == name)
    }

    /// The argument of one such as `align 8` or `dereferenceable(16)`.
    pub fn number(&self, name: &str) -> Option<u64> {
        self.iter().find(|attribute| attribute.name() == name)?.argument().parse().ok()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.iter().any(|attribute| names.contains(&attribute.name()))
    }

    pub fn push(&mut self, attribute: impl Into<Attribute>) {
        self.0.push(attribute.into());
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.retain(|attribute| !names.contains(&attribute.name()));
    }

    pub fn retain(&mut self, keep: impl FnMut(&Attribute) -> bool) {
        self.0.retain(keep);
    }

    pub fn iter(&self) -> slice::Iter<'_, Attribute> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<A: Into<Attribute>> FromIterator<A> for Attributes {
    fn from_iter<I: IntoIterator<Item = A>>(attributes: I) -> Self {
        Self(attributes.into_iter().map(Into::into).collect())
    }
}

/// Whether a keyword of linkage may stand on something that is defined elsewhere.
pub(crate) fn suits_declaration(keyword: &Attribute) -> bool {
    matches!(keyword.name(), "extern_weak" | "dso_local" | "hidden" | "protected" | "dllimport" | "thread_local")
}
