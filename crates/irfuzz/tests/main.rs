//! The tests of the whole program. They are one crate, so that they are linked once and share the cores.

mod bench;
mod builds;
mod campaign;
mod changes;
mod common;
mod comparisons;
mod durability;
mod execute;
mod execute_calls;
mod failures;
mod findings;
mod fleet;
mod internals;
mod options;
mod patterns;
mod plugin;
mod programs;
mod report;
mod robustness;
mod seeds;
mod setup;
mod structure;
mod tables;
mod validity;
mod verdicts;
mod worker;
