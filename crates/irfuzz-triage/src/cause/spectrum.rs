//! Ranks LLVM's code by how well reaching it tells the variants of an input that fail from those that pass.
//!
//! The measure is Ochiai's coefficient. It is 1 for what every failing variant does and no passing one.

use std::cmp::Ordering;

use irfuzz_llvm::Branch;

use super::{
    tracer::{Reached, Tracer},
    trigger::VariedInput,
};

/// That the failing variants leave a block out is weaker evidence than that they enter one, since a crash leaves out all
/// that would have come after it.
const OMISSION_FACTOR: f64 = 0.9;
/// Ordinary code counts as this much of a passing variant. No oracle has seen it pass.
const ORDINARY_SHARE: f64 = 0.3;
/// What the control does too is about passing values. A detour there often just leaves the failing operation unused.
const CONTROL_FACTOR: f64 = 0.7;

pub struct Spectrum<'a> {
    pub tracer: &'a Tracer,
    pub reduced: &'a Reached,
    /// The input with the same parameters and result, but with no operation.
    pub control: Reached,
    /// Plain code on the same types, which the oracle has seen pass. It counts as a passing variant.
    pub innocent: Reached,
    pub variants: Vec<(&'a VariedInput, Reached)>,
}

/// A branch that the reduced input comes to.
#[derive(Clone, Copy)]
pub struct SuspectBranch {
    pub block: u32,
    pub branch: Branch,
    /// The block that it leads the reduced input to, or else its own.
    pub landmark: u32,
    pub suspicion: f64,
    /// How many blocks were entered before this way was first taken.
    pub time: usize,
}

impl SuspectBranch {
    /// Among equals the latest is the most suspect, since it is nearest to the fault.
    pub fn cmp_suspicion(&self, other: &Self) -> Ordering {
        self.suspicion.total_cmp(&other.suspicion).then(self.time.cmp(&other.time))
    }
}

impl Spectrum<'_> {
    /// `holds` must be true of the reduced input.
    pub fn suspicion(&self, holds: impl Fn(&Reached) -> bool) -> f64 {
        self.suspicion_among(|_| true, holds)
    }

    /// Goes by only some of the variants.
    pub fn suspicion_among(&self, counts: impl Fn(&VariedInput) -> bool, holds: impl Fn(&Reached) -> bool) -> f64 {
        let variants = || self.variants.iter().filter(|(it, _)| counts(it));
        let all = || {
            variants().map(|(it, reached)| (reached, it.fails)).chain([(self.reduced, true), (&self.innocent, false)])
        };
        let failing = all().filter(|(_, fails)| *fails).count();
        let holding = all().filter(|(reached, _)| holds(reached)).count();
        let both = all().filter(|(reached, fails)| *fails && holds(reached)).count();
        let ordinary = if holds(&self.tracer.ordinary) { ORDINARY_SHARE } else { 0.0 };
        let factor = if holds(&self.control) { CONTROL_FACTOR } else { 1.0 };
        factor * both as f64 / (failing as f64 * (holding as f64 + ordinary)).sqrt()
    }

    /// In the order of their addresses.
    pub fn branches(&self) -> Vec<SuspectBranch> {
        let mut entered = Vec::from_iter(self.reduced.blocks.keys().chain(&self.tracer.common).copied());
        entered.sort();
        let is_telling = |(block, branch): &(u32, Branch)| {
            let is_seen = |it: &u32| self.reduced.blocks.contains_key(it);
            is_seen(block) || branch.successors.iter().any(is_seen)
        };
        let branches = self.tracer.code.branches(entered).into_iter().filter(is_telling);
        branches.map(|(block, branch)| self.judge(block, branch)).collect()
    }

    fn judge(&self, block: u32, branch: Branch) -> SuspectBranch {
        let [of_jump, of_fall] = branch.successors.map(|next| {
            let is_entered = self.tracer.enters(self.reduced, next);
            let suspicion =
                self.suspicion(|it| self.tracer.enters(it, block) && self.tracer.enters(it, next) == is_entered);
            (if is_entered { suspicion } else { suspicion * OMISSION_FACTOR }, next)
        });
        let (suspicion, next) = if of_jump.0 >= of_fall.0 { of_jump } else { of_fall };
        let time = [block, next].iter().filter_map(|it| self.reduced.blocks.get(it)).max().copied().unwrap_or(0);
        let landmark = if self.tracer.enters(self.reduced, next) { next } else { block };
        SuspectBranch { block, branch, landmark, suspicion, time }
    }
}
