//! Where inputs come from, and how the time is shared among the sources.

mod constraints;
mod directed;
mod focused;
mod imports;
mod instructions;
mod mutation;
mod optimiser;
mod rotation;
mod source;
mod sweep;

#[cfg(test)]
pub use self::source::Origin;
pub use self::{
    constraints::Constraints,
    directed::Directed,
    focused::{FocusedPatterns, LeadMutants},
    imports::Imports,
    instructions::Instructions,
    mutation::{Builds, Mutation, Ordinary},
    optimiser::Optimiser,
    rotation::{BatchStats, Sources},
    source::{Feedback, Generation, Input, Runnable, Source},
    sweep::SweepSource,
};
