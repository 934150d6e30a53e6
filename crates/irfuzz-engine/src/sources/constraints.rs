//! Tries each operand that the target's inline assembly may take. Mutants then use those that compile.

use anyhow::Result;
use irfuzz_mutate::{ConstraintTrial, InputResult};
use rand::RngExt;

use super::source::{Generation, Input, Lesson, MINOR_WEIGHT, Origin, Source, WeightFactors};

/// The trials that are left.
pub struct Constraints(Vec<ConstraintTrial>);

impl Constraints {
    pub fn new(Generation { mutator, rng, .. }: &mut Generation) -> Self {
        Self(mutator.constraint_trials(rng.random()))
    }
}

impl Source for Constraints {
    fn name(&self) -> &'static str {
        "constraints"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        MINOR_WEIGHT
    }

    fn next(&mut self, Generation { mutator, rng, .. }: &mut Generation) -> Result<Option<Input>> {
        Ok(self.0.pop().map(|trial| Input::new(mutator.sample_of(&trial, rng.random()), trial)))
    }
}

impl Origin for ConstraintTrial {
    fn is_trial(&self) -> bool {
        true
    }

    fn learn(self: Box<Self>, lesson: &Lesson, generation: &mut Generation) {
        if lesson.result != InputResult::Failed {
            generation.mutator.accept(*self);
        }
    }
}
