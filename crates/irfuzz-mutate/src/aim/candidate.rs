//! An input that was made for a goal.

use irfuzz_ir::Module;

use super::{knowledge::ProvableGene, queue::Ticket, repeats::Fingerprint};
use crate::backoff::Ingredients;
use crate::synthesis::{Guesswork, RecipeUse};

pub struct Candidate {
    pub module: Module,
    pub aim: Aim,
}

/// What a candidate was for. It must be given back to [`learn`](crate::DirectedGenerator::learn).
pub struct Aim {
    pub(super) ticket: Ticket,
    pub(super) goal: Goal,
    pub(super) guesswork: Guesswork,
    pub(super) ingredients: Ingredients,
}

impl Aim {
    /// Whether LLVM may rightly reject the candidate, or fail on it, given the entries that it had read by then.
    pub fn is_guess(&self, entries: &[u32]) -> bool {
        match self.guesswork {
            Guesswork::None => false,
            Guesswork::Call => !matches!(&self.goal, Goal::Pattern(attempt) if entries.contains(&attempt.leaf)),
            Guesswork::Literal => true,
        }
    }
}

pub enum Goal {
    Pattern(Attempt),
    /// With the value of each immediate, if they all had the same.
    Operation {
        literal: Option<u32>,
    },
    Recipe,
}

/// How a candidate at a pattern was made.
#[derive(Default)]
pub struct Attempt {
    pub leaf: u32,
    pub fingerprint: Fingerprint,
    /// This is empty if an earlier input was varied instead.
    pub genes: Vec<u64>,
    pub provable: Vec<ProvableGene>,
    pub recipes: Vec<RecipeUse>,
}
