//! Decodes the matcher tables of LLVM's instruction selectors, with no LLVM behind it.
//!
//! A [`Format`] says how one version encodes its tables. With it, bytes become a [`Table`]: a tree of checks with a
//! pattern at each leaf. A [`Catalogue`] adds what only a running LLVM can tell, which is the [`Names`] of things and
//! the predicates that hold for a CPU, and gives each [`Pattern`] as a tree of [`Node`]s.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod catalogue;
mod dag;
mod decode;
mod encoding;
mod error;
mod format;
mod global;
mod headers;
mod names;
mod pattern;
mod predicates;
mod shadows;
mod table;
mod tree;

pub use catalogue::{Catalogue, Obstacle, Survey};
pub use error::DecodeError;
pub use format::{Format, FormatError, TableKind};
pub use names::Names;
pub use pattern::{Node, NodeOp, Pattern};
pub use predicates::{PredicateProbe, SETTINGS, Settings};
pub use table::{PatternId, Table, Vocabulary};
