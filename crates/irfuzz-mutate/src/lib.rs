//! A mutator of LLVM IR whose output is valid by construction.
//!
//! A [`Mutator`] applies a few *strategies* to a module. Each works through an editor, which stands at one place
//! in one function, supplies operands that are defined there, and keeps new values alive. What can be emitted is
//! listed in `tables`, and limited by the target's [`Dialect`].
//!
//! An [`Aimer`] makes new functions instead, from the patterns of the selector that have not been selected yet.
//! [`reduce`] goes the other way, and shrinks a module.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod aim;
mod constants;
mod dialect;
mod dice;
mod editor;
mod features;
mod ledger;
mod masks;
mod mutator;
mod reduce;
mod restrictions;
mod retyping;
mod rule;
mod strategies;
mod strict;
mod synthesis;
mod tables;

pub use aim::{Aim, Aimer, Shot};
pub use constants::edge_value;
pub use dialect::{Dialect, OperationSet};
pub use ledger::{Choice, Family, Tally, Verdict};
pub use mutator::{Mutant, Mutator};
pub use reduce::{lone_calls, reduce};
