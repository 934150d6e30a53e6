//! One input for each operation and type, until all have had their turn.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use irfuzz_mutate::{CellName, CellTurn, InputResult, SweepTicket, TypeSweep};
use irfuzz_triage::Provenance;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::source::{Feedback, Generation, Input, Origin, Source, WeightFactors};
use crate::{
    sweep::{CellCheck, SharedMatrix, SweptCell},
    weights::source::SWEEP,
};

#[derive(Clone)]
pub struct SweepSource {
    sweep: Rc<RefCell<TypeSweep>>,
    matrix: SharedMatrix,
    /// A cell that has passed this needs no turn, unless it has also failed: each run should meet that bug. Without a
    /// goal, every cell gets its turn.
    goal: Option<CellCheck>,
}

struct Swept(SweepSource, SweepTicket);

impl SweepSource {
    pub fn new(sweep: TypeSweep, matrix: SharedMatrix, goal: Option<CellCheck>) -> Self {
        Self { sweep: Rc::new(RefCell::new(sweep)), matrix, goal }
    }
}

impl Source for SweepSource {
    fn name(&self) -> &'static str {
        "sweep"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        SWEEP
    }

    fn next(&mut self, Generation { mutator, .. }: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>> {
        let turn_of = |cell: &CellName| match (self.goal, self.matrix.lock()) {
            (Some(goal), matrix) if matrix.has_passed(cell, goal) && !matrix.has_failed(cell) => CellTurn::Never,
            _ => CellTurn::Now,
        };
        let next = self.sweep.borrow_mut().next(mutator, rng.random(), turn_of);
        Ok(next.map(|(module, ticket)| Input::new(module, Swept(self.clone(), ticket))))
    }
}

impl Origin for Swept {
    fn provenance(&self) -> Provenance {
        Provenance::Sweep
    }

    fn cell(&self) -> Option<SweptCell> {
        Some(self.0.matrix.cell(self.1.name.clone()))
    }

    fn learn(self: Box<Self>, feedback: &Feedback, _: &mut Generation) {
        let Self(source, ticket) = *self;
        source.sweep.borrow_mut().learn(ticket, feedback.result == InputResult::Failed);
    }
}
