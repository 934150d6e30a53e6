//! An input that was made for a goal.

use irfuzz_ir::Module;
use irfuzz_patterns::PatternId;
use serde::{Deserialize, Serialize};

use super::queue::Ticket;
use crate::backoff::Ingredients;
use crate::synthesis::Doubt;

pub struct Candidate {
    pub module: Module,
    pub aim: Aim,
}

/// What a candidate was for. It must be given back to [`learn`](crate::DirectedGenerator::learn).
pub struct Aim {
    pub(super) ticket: Ticket,
    /// Set if the goal is a pattern.
    pub(super) attempt: Option<Attempt>,
    pub(super) doubt: Doubt,
    pub(super) ingredients: Ingredients,
}

impl Aim {
    /// Whether LLVM may rightly reject the candidate, or fail on it, given the entries that it had read by then.
    pub fn excuses_failure(&self, entries: &[u32]) -> bool {
        match self.doubt {
            Doubt::None => false,
            Doubt::Call => !self.attempt.as_ref().is_some_and(|attempt| entries.contains(&attempt.leaf)),
            Doubt::Literal => true,
        }
    }
}

/// How a candidate at a pattern was made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub leaf: u32,
    /// The pattern of the guide that was built. There are no genes if an earlier input was varied instead.
    pub source: PatternId,
    pub genes: Vec<u64>,
}
