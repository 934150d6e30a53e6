//! Where inputs come from, and how the time is shared among the sources.

mod constraints;
mod directed;
mod focused;
mod imports;
mod instructions;
mod mutation;
mod optimiser;
mod scheduler;
mod source;
mod sweep;

pub use self::{
    constraints::Constraints,
    directed::Directed,
    focused::{FocusedPatterns, LeadMutants, NamesakeSource},
    imports::Imports,
    instructions::Instructions,
    mutation::{Builds, Mutation, Ordinary},
    optimiser::Optimiser,
    scheduler::{BatchStats, SourceScheduler},
    source::{Generation, Input, Lesson, Source},
    sweep::SweepSource,
};
