//! One input for each operation and type, until all have had their turn.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use irfuzz_mutate::{InputResult, SweepTicket, TypeSweep};
use irfuzz_triage::Provenance;
use rand::RngExt;

use super::source::{Generation, Input, Lesson, Origin, Source, WeightFactors};

/// It ends after a few minutes, so it can have more than the sources that never do.
const WEIGHT: f64 = 0.5;

pub struct SweepSource(Rc<RefCell<TypeSweep>>);

struct Swept(Rc<RefCell<TypeSweep>>, SweepTicket);

impl SweepSource {
    pub fn new(Generation { mutator, rng, .. }: &mut Generation) -> Self {
        Self(Rc::new(RefCell::new(TypeSweep::new(mutator, rng.random()))))
    }
}

impl Source for SweepSource {
    fn name(&self) -> &'static str {
        "sweep"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        WEIGHT
    }

    fn next(&mut self, Generation { mutator, rng, .. }: &mut Generation) -> Result<Option<Input>> {
        let next = self.0.borrow_mut().next(mutator, rng.random());
        Ok(next.map(|(module, ticket)| Input::new(module, Swept(Rc::clone(&self.0), ticket))))
    }
}

impl Origin for Swept {
    fn provenance(&self) -> Provenance {
        Provenance::Sweep
    }

    fn learn(self: Box<Self>, lesson: &Lesson, _: &mut Generation) {
        let Self(sweep, ticket) = *self;
        sweep.borrow_mut().learn(ticket, lesson.result == InputResult::Failed);
    }
}
