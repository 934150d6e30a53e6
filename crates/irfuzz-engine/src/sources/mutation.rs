//! Mutants of the corpus: any, those that a front end could emit, and those with the module flags of some build.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_mutate::{Choice, Mutant, Mutator};
use irfuzz_triage::is_ordinary;
use rand::{Rng, RngExt};
use rand_pcg::Pcg64Mcg;

use super::source::{Feedback, Generation, Input, Origin, Source, WeightFactors};
use crate::{
    corpus::Parents,
    weights::source::{MINOR, ORDINARY},
};

/// This share of the mutants have no parent. They are the smallest, and so the fastest.
const FRESH_SHARE: f64 = 0.25;
/// This many mutants are made in search of an ordinary one.
const ORDINARY_ATTEMPTS: usize = 200;
/// Ordinary mutants have half of their extra weight when a second brings this much coverage.
const QUIET_WORTH: f64 = 10.0;
/// Only inputs with the same flags share a batch, so this many in a row get the same.
const INPUTS_OF_A_BUILD: u64 = 24;

pub struct Mutation;

/// Real programs hit the bugs that these find, so they get most of the time that brings no coverage anyway.
pub struct Ordinary;

#[derive(Default)]
pub struct Builds {
    made: u64,
    seed: u64,
}

/// The rows of the mutator's tables that went into a mutant.
struct Mutated(Vec<Choice>);

pub fn mutant(mutator: &Mutator, corpus: &mut Parents, rng: &mut impl Rng) -> Mutant {
    let donor = corpus.donor(rng);
    mutant_with_donor(mutator, corpus, donor.as_ref(), rng)
}

pub fn ordinary_mutant(Generation { mutator, corpus, .. }: &mut Generation, rng: &mut impl Rng) -> Option<Mutant> {
    let ordinary = &mut corpus.ordinary;
    let donor = ordinary.donor(rng);
    let mut attempts = (0..ORDINARY_ATTEMPTS).map(|_| mutant_with_donor(mutator, ordinary, donor.as_ref(), rng));
    attempts.find(|mutant| is_ordinary(&mutant.module))
}

fn mutant_with_donor(mutator: &Mutator, corpus: &mut Parents, donor: Option<&Module>, rng: &mut impl Rng) -> Mutant {
    let parent = if rng.random_bool(FRESH_SHARE) { None } else { corpus.choose(rng) };
    let parent = parent.unwrap_or_else(|| mutator.capabilities().empty_module());
    mutator.mutate(parent, donor, rng.random())
}

impl From<Mutant> for Input {
    fn from(Mutant { module, choices }: Mutant) -> Self {
        Self::new(module, Mutated(choices))
    }
}

impl Source for Mutation {
    fn name(&self) -> &'static str {
        "mutants"
    }

    fn next(
        &mut self,
        Generation { mutator, corpus, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        Ok(Some(mutant(mutator, &mut corpus.all, rng).into()))
    }
}

impl Source for Ordinary {
    fn name(&self) -> &'static str {
        "ordinary"
    }

    fn base_weight(&self, WeightFactors { worth_a_second, .. }: WeightFactors) -> f64 {
        MINOR + ORDINARY * QUIET_WORTH / (QUIET_WORTH + worth_a_second)
    }

    fn next(&mut self, generation: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>> {
        Ok(ordinary_mutant(generation, rng).map(Input::from))
    }
}

impl Source for Builds {
    fn name(&self) -> &'static str {
        "builds"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        MINOR
    }

    fn next(
        &mut self,
        Generation { mutator, corpus, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        if self.made.is_multiple_of(INPUTS_OF_A_BUILD) {
            self.seed = rng.random();
        }
        self.made += 1;
        let mut mutant = mutant(mutator, &mut corpus.all, rng);
        mutator.add_module_flags(&mut mutant.module, self.seed);
        Ok(Some(mutant.into()))
    }
}

impl Origin for Mutated {
    fn learn(self: Box<Self>, feedback: &Feedback, Generation { mutator, .. }: &mut Generation) {
        if let Some((worth, cost)) = feedback.reward {
            mutator.reward(&self.0, worth, cost);
        }
        mutator.learn(&self.0, feedback.result);
    }
}
