//! Tries each operation and each generic intrinsic once with each of a fixed set of types.
//!
//! Mutants favour the types that a target has, and learn to avoid those that fail. A backend most often forgets an
//! operation on a type that it must scalarise, widen, promote or expand, so the sweep gives all of those a turn.

mod cell;
mod function;

use std::collections::VecDeque;

use irfuzz_ir::Module;

pub use self::cell::CellName;
use self::{cell::Cell, function::OperandForm};
use crate::{
    Mutator,
    backoff::{Backoff, Ingredients},
    random::Random,
};

/// This many cells are put off in search of one that is not likely to fail.
const MOST_PUT_OFF: usize = 64;

#[derive(Clone)]
pub struct TypeSweep {
    waiting: VecDeque<(Cell, &'static [OperandForm])>,
    backoff: Backoff,
}

/// Whether a cell is wanted.
pub enum CellTurn {
    Now,
    Later,
    Never,
}

/// What the sweep remembers of one of its modules.
pub struct SweepTicket {
    pub name: CellName,
    cell: Cell,
    forms: &'static [OperandForm],
    ingredients: Ingredients,
}

impl TypeSweep {
    /// The order depends on the seed.
    pub fn new(mutator: &Mutator, seed: u64) -> Self {
        let cells = cell::all(mutator.capabilities(), &mut Random::new(seed, mutator.weights()));
        Self { waiting: cells.into_iter().map(|cell| (cell, OperandForm::ALL)).collect(), backoff: Backoff::default() }
    }

    /// The next cell's function, unless every cell has had its turn or the next ones are all put off.
    pub fn next(
        &mut self,
        mutator: &Mutator,
        seed: u64,
        turn_of: impl Fn(&CellName) -> CellTurn,
    ) -> Option<(Module, SweepTicket)> {
        let mut random = Random::new(seed, mutator.weights());
        let mut put_off = 0;
        while put_off < MOST_PUT_OFF {
            let (cell, forms) = self.waiting.pop_front()?;
            let name = cell.name(mutator.capabilities());
            let is_second_try = forms != OperandForm::ALL;
            match if is_second_try { CellTurn::Now } else { turn_of(&name) } {
                CellTurn::Never => continue,
                CellTurn::Later => {}
                CellTurn::Now => {
                    let Some(module) = function::build(&cell, forms, mutator, random.gene()) else { continue };
                    let ingredients = Ingredients::of(&cell.kin(mutator.capabilities()), &module);
                    if self.backoff.allows(&ingredients, &mut random) {
                        return Some((module, SweepTicket { name, cell, forms, ingredients }));
                    }
                }
            }
            self.waiting.push_back((cell, forms));
            put_off += 1;
        }
        None
    }

    pub fn learn(&mut self, SweepTicket { cell, forms, ingredients, .. }: SweepTicket, has_failed: bool) {
        self.backoff.learn(ingredients, has_failed);
        // LLVM may have failed on a parameter or a constant, before it came to the operation.
        if has_failed && forms.len() > 1 {
            self.waiting.push_front((cell, &[OperandForm::Memory]));
        }
    }
}
