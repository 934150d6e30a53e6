//! Holds back the candidates that are likely to make LLVM fail, which costs as much as dozens that compile.
//!
//! A table may have patterns for intrinsics and types that the CPU lacks, with no predicate to say so.

use std::hash::{BuildHasher, Hash};

use irfuzz_ir::{Function, Module};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::random::Random;

/// What a candidate is made of: its goal's operation, the functions that it calls, and its vector types.
pub struct Ingredients(Vec<u64>);

impl Ingredients {
    pub fn of(operation: &str, module: &Module) -> Self {
        fn key(it: impl Hash) -> u64 {
            FxBuildHasher.hash_one(it)
        }
        let insts = || module.definitions().flat_map(Function::insts);
        let types = module.definitions().flat_map(Function::param_types).chain(insts().map(|inst| &inst.ty));
        let mut keys: Vec<_> = types.filter(|ty| ty.is_vector()).map(key).collect();
        keys.extend(insts().filter_map(|inst| inst.callee()).map(key).chain([key(operation)]));
        keys.sort_unstable();
        keys.dedup();
        Self(keys)
    }
}

/// For each trait: how many candidates with it have failed since the last that compiled.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Backoff(FxHashMap<u64, u32>);

impl Backoff {
    /// This many failures in a row may be bad luck.
    const FORGIVEN: u32 = 3;

    pub fn allows(&self, ingredients: &Ingredients, random: &mut Random) -> bool {
        let worst = ingredients
            .0
            .iter()
            .filter_map(|key| self.0.get(key))
            .max()
            .map_or(0, |streak| streak.saturating_sub(Self::FORGIVEN));
        random.between(0..=worst.saturating_mul(worst)) == 0
    }

    pub fn learn(&mut self, ingredients: Ingredients, has_failed: bool) {
        for key in ingredients.0 {
            if has_failed {
                *self.0.entry(key).or_default() += 1;
            } else {
                self.0.remove(&key);
            }
        }
    }
}
