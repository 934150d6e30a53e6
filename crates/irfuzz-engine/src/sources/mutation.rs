//! Mutants of the corpus.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_mutate::{Choice, Mutant};
use rand::RngExt;

use super::source::{Generation, Input, Lesson, Origin, Source};

/// This share of the mutants have no parent. They are the smallest, and so the fastest.
const FRESH_SHARE: f64 = 0.25;

pub struct Mutation;

/// The rows of the mutator's tables that went into a mutant.
struct Mutated(Vec<Choice>);

impl Source for Mutation {
    fn name(&self) -> &'static str {
        "mutants"
    }

    fn next(&mut self, Generation { mutator, corpus, rng, .. }: &mut Generation) -> Result<Option<Input>> {
        let parent = if rng.random_bool(FRESH_SHARE) { None } else { corpus.parent(rng) };
        let parent = parent.unwrap_or_else(|| mutator.capabilities().empty_module());
        let Mutant { module, choices } = mutator.mutate(parent, corpus.any(rng).map(Rc::as_ref), rng.random());
        Ok(Some(Input::new(module, Mutated(choices))))
    }
}

impl Origin for Mutated {
    fn learn(self: Box<Self>, lesson: &Lesson, Generation { mutator, .. }: &mut Generation) {
        if let Some((worth, cost)) = lesson.reward {
            mutator.reward(&self.0, worth, cost);
        }
        mutator.learn(&self.0, lesson.result);
    }
}
