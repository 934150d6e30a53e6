//! Notices a candidate that has compiled before. A tree that leaves little to guess gives the same few again and again.

use std::hash::BuildHasher;

use irfuzz_ir::Module;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// When there are this many, all are forgotten.
const MOST_FINGERPRINTS: usize = 200_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(module: &Module) -> Self {
        Self(FxBuildHasher.hash_one(module.to_string()))
    }
}

#[derive(Default)]
pub struct Repeats(FxHashSet<Fingerprint>);

impl Repeats {
    pub fn add(&mut self, compiled: Fingerprint) {
        if self.0.len() == MOST_FINGERPRINTS {
            self.0.clear();
        }
        self.0.insert(compiled);
    }

    pub fn contains(&self, candidate: Fingerprint) -> bool {
        self.0.contains(&candidate)
    }
}
