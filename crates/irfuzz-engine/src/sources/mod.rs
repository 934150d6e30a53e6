//! Where inputs come from, and how the time is shared among the sources.

mod directed;
mod imports;
mod mutation;
mod scheduler;
mod source;

pub use self::{
    directed::Directed,
    imports::Imports,
    mutation::Mutation,
    scheduler::{BatchStats, SourceScheduler},
    source::{Generation, Input, Lesson, Source, cost},
};
