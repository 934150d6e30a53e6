//! New functions that are aimed at what the selector has not done yet.

use anyhow::Result;
use irfuzz_mutate::{Aim, Candidate};
use rand::RngExt;

use super::source::{Generation, Input, Lesson, Origin, Source};

pub enum Directed {
    /// Patterns that have not been selected.
    Patterns,
    /// Each operation and intrinsic, with each type.
    Operations,
}

impl Source for Directed {
    fn name(&self) -> &'static str {
        match self {
            Self::Patterns => "patterns",
            Self::Operations => "operations",
        }
    }

    fn next(&mut self, Generation { mutator, directed, rng, .. }: &mut Generation) -> Result<Option<Input>> {
        let candidate = directed.as_mut().and_then(|generator| match self {
            Self::Patterns => generator.at_pattern(mutator, rng.random()),
            Self::Operations => generator.at_operation(mutator, rng.random()),
        });
        Ok(candidate.map(|Candidate { module, aim }| Input::new(module, aim)))
    }
}

impl Origin for Aim {
    fn excuses_failure(&self, entries: &[u32]) -> bool {
        Aim::excuses_failure(self, entries)
    }

    fn learn(self: Box<Self>, lesson: &Lesson, generation: &mut Generation) {
        if let Some(generator) = &mut generation.directed {
            generator.learn(*self, lesson.result, lesson.entries);
        }
    }
}
