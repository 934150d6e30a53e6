//! The stages. To add one, write its file and give it a line here.

mod rotation;
mod stage;

pub use self::{
    rotation::Stages,
    stage::{Arrival, CompiledBatch, CompiledInput, Stage, StartStage},
};

/// Declares the module of each line, and lists the functions that start its stages.
macro_rules! register {
    ($($file:ident: $($start:ident),+;)*) => {
        $(pub mod $file;)*
        pub const ALL: &[StartStage] = &[$($($file::$start,)+)*];
    };
}

// Stages see a batch, and take their steps, in this order.
register! {
    avoidance: start;
    corpus: start;
    objects: start;
    comparison: start;
    execution: start;
    examination: start_hangs, start;
    screening: start;
    variants: start;
}
