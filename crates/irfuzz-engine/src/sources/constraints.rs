//! Tries each operand that the target's inline assembly may take. Mutants then use those that compile.

use anyhow::Result;
use irfuzz_mutate::{ConstraintTrial, InputResult, Mutator};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::source::{Feedback, Generation, Input, Origin, Source, WeightFactors};
use crate::weights::source::MINOR;

/// The trials that are left.
pub struct Constraints(Vec<ConstraintTrial>);

impl Constraints {
    pub fn new(mutator: &Mutator, seed: u64) -> Self {
        Self(mutator.constraint_trials(seed))
    }
}

impl Source for Constraints {
    fn name(&self) -> &'static str {
        "constraints"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        MINOR
    }

    fn next(&mut self, Generation { mutator, .. }: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>> {
        Ok(self.0.pop().map(|trial| Input::new(mutator.sample_of(&trial, rng.random()), trial)))
    }
}

impl Origin for ConstraintTrial {
    fn is_trial(&self) -> bool {
        true
    }

    fn learn(self: Box<Self>, feedback: &Feedback, generation: &mut Generation) {
        if feedback.result != InputResult::Failed {
            generation.mutator.accept(*self);
        }
    }
}
