//! Finds the *cause* of a failure: what an input needs in order to fail, and which part of LLVM is at fault.
//!
//! 1. Each part of the reduced input is varied. What cannot be changed is the [`Trigger`].
//! 2. The variants are traced, and LLVM's branches are ranked by how well they tell those that fail from the others.
//! 3. The most suspect branches are sent the other way, one at a time. A detour that mends the input is a *repair*.
//! 4. The functions are ranked by their repairs, and by the stack and the traces where there is none.

mod culprits;
mod innocent;
mod parts;
mod pattern;
mod record;
mod repairs;
mod search;
mod spectrum;
mod tracer;
mod trigger;

pub use self::{
    culprits::blamable_name,
    record::{Cause, CulpritFunction, Method},
    search::CauseSearch,
    tracer::Tracer,
    trigger::Trigger,
};
