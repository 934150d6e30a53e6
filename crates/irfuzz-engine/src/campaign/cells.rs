//! Brings the sweep's cells to the further oracles once they have compiled.
//!
//! The oracles take far longer than the sweep, so each cell's function is made again when they are ready for it.

use std::iter;

use irfuzz_mutate::{CellName, CellTurn, TypeSweep};
use rand::RngExt;

use super::{feedback::Feedback, screening::ScreenedInput};
use crate::{sources::Generation, sweep::Stage};

/// These have about as many instructions as another batch for the oracles.
const BATCH_CELLS: usize = 24;

/// Its sweep should have the order of the one that compiles the cells.
pub struct CellFeeder(pub TypeSweep);

impl CellFeeder {
    /// Fills the oracles' next batch of cells.
    pub fn feed(&mut self, Feedback { screening, generation, shared, job, .. }: &mut Feedback) {
        let Generation { mutator, rng, .. } = generation;
        let turn_of = |cell: &CellName| match job.matrix.lock() {
            matrix if matrix.has_passed(cell, Stage::Screened) || matrix.has_failed(cell) => CellTurn::Never,
            matrix if matrix.has_passed(cell, Stage::Compiled) => CellTurn::Now,
            _ => CellTurn::Later,
        };
        let inputs = iter::from_fn(|| self.0.next(mutator, rng.random(), turn_of))
            .filter(|(module, _)| shared.findings.vocabulary.admits(module))
            .map(|(module, ticket)| ScreenedInput { module, cell: Some(job.matrix.cell(ticket.name)) });
        let room = BATCH_CELLS - screening.cells.len();
        screening.cells.extend(inputs.take(room));
    }
}
