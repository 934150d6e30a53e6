//! A mutator of LLVM IR whose output is valid by construction.
//!
//! A [`Mutator`] applies a few *strategies* to a module. Each works through an editor, which stands at one place
//! in one function, supplies operands that are defined there, and keeps new values alive. What can be emitted is
//! listed in `tables`, and limited by the target's [`TargetCapabilities`].
//!
//! A [`DirectedGenerator`] makes new functions instead, from the patterns of the selector that have not been selected
//! yet, and a [`TypeSweep`] makes one for each operation and type. [`reduce`] goes the other way, and shrinks a module.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod aim;
mod backoff;
mod capabilities;
mod constants;
mod constraint;
mod discovery;
mod editor;
mod feature;
mod invent;
mod masks;
mod mutator;
mod operation_set;
mod random;
mod reduce;
mod restrictions;
mod retyping;
mod rule;
mod samples;
mod strategies;
mod strict;
mod sweep;
mod synthesis;
mod tables;
mod weights;

pub use aim::{Aim, Candidate, DirectedGenerator, Experience};
pub use capabilities::TargetCapabilities;
pub use constants::edge_value;
pub use mutator::{ConstraintTrial, Mutant, Mutator};
pub use operation_set::OperationSet;
pub use reduce::{Reducer, Variation, lone_calls, operation_name, reduce, variations, without_instructions};
pub use sweep::{CellName, CellTurn, SweepTicket, TypeSweep};
pub use weights::{Choice, Family, InputResult, Tally};
