//! Other fuzzers, each as a source of inputs.

mod afl;
mod csmith;
mod fuzzmutate;
mod peer;
mod stress;

pub use self::{afl::Afl, csmith::Csmith, fuzzmutate::FuzzMutate, peer::Peer, stress::Stress};
