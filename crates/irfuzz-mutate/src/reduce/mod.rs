//! Shrinks a module for as long as it stays interesting.
//!
//! A *pass* numbers the changes that it could make, and makes any run of them. Long runs are tried first, as in
//! delta debugging. A pass need not keep the module valid: a candidate that is not valid is not interesting.

mod assembly;
mod attributes;
mod blocks;
mod instructions;
mod operands;
mod pass;
mod plain;
mod symbols;
mod types;
mod variations;

use std::ops::Range;

use irfuzz_ir::{Function, Module};

use self::pass::{Changes, are_open, definitions, positions};
pub use self::{
    instructions::without_instructions,
    symbols::lone_calls,
    variations::{Variation, operation_name, variations},
};

struct Pass {
    apply: fn(&mut Module, &mut Changes),
    /// Whether its changes can be made together.
    is_additive: bool,
}

const fn together(apply: fn(&mut Module, &mut Changes)) -> Pass {
    Pass { apply, is_additive: true }
}

const fn singly(apply: fn(&mut Module, &mut Changes)) -> Pass {
    Pass { apply, is_additive: false }
}

/// The coarsest first. A pass runs only once those before it have nothing more to give.
const STAGES: [&[Pass]; 3] = [
    &[
        together(symbols::remove_flags),
        together(symbols::remove_bodies),
        together(blocks::take_first_edges),
        together(blocks::take_last_edges),
        together(instructions::replace_by_parameters),
        together(blocks::merge),
        together(symbols::remove_parameters),
    ],
    &[
        together(blocks::skip_empty),
        together(blocks::return_early),
        together(blocks::remove_cases),
        singly(instructions::return_value),
        together(instructions::replace_by_zeros),
        singly(instructions::bypass),
        together(symbols::remove_results),
        together(operands::remove_arguments),
    ],
    &[
        together(plain::replace_variants),
        together(attributes::remove),
        together(assembly::simplify),
        together(symbols::remove_entities),
        together(operands::replace_addresses),
        together(operands::replace_undefined),
        together(operands::zero_constants),
        together(operands::simplify_constants),
    ],
];
const RETYPING: Pass = singly(types::simplify);

/// A module with more instructions than this is first cut in large steps only.
const LARGE: usize = 100;
/// The passes that make those steps.
const LARGE_STEPS: [Pass; 10] = [
    together(symbols::remove_bodies),
    together(blocks::take_first_edges),
    together(blocks::take_last_edges),
    together(blocks::merge),
    together(instructions::bypass_to_first),
    together(instructions::bypass_to_last),
    together(instructions::replace_by_parameters),
    together(symbols::remove_parameters),
    together(blocks::return_early),
    together(instructions::replace_by_zeros),
];

/// `is_interesting` is asked only about modules that are simpler than the best so far. It gives nothing once it wants
/// the reduction to stop.
pub fn reduce(module: Module, is_interesting: &mut dyn FnMut(&Module) -> Option<bool>) -> Module {
    let mut reducer = Reducer::new(module, &|_| 0, is_interesting);
    reducer.shrink().and_then(|()| reducer.retype());
    reducer.best
}

/// The two steps of [`reduce`], for a caller that judges them apart. Each gives nothing if it has been stopped.
pub struct Reducer<'a> {
    pub best: Module,
    weight: [usize; 6],
    strangeness: &'a dyn Fn(&Module) -> usize,
    is_interesting: &'a mut dyn FnMut(&Module) -> Option<bool>,
}

impl<'a> Reducer<'a> {
    /// A lower `strangeness` counts for more than a smaller size, and it never rises.
    pub fn new(
        module: Module,
        strangeness: &'a dyn Fn(&Module) -> usize,
        is_interesting: &'a mut dyn FnMut(&Module) -> Option<bool>,
    ) -> Self {
        Self { weight: weight(&module, strangeness), best: module, strangeness, is_interesting }
    }

    /// Gives the module plainer types, and shrinks it again after each change.
    pub fn retype(&mut self) -> Option<()> {
        loop {
            let before = self.weight;
            self.run_pass(&RETYPING)?;
            if self.weight == before {
                return Some(());
            }
            self.shrink()?;
        }
    }

    /// Leaves each value its type.
    pub fn shrink(&mut self) -> Option<()> {
        self.cut_in_large_steps()?;
        let mut stage = 0;
        while let Some(passes) = STAGES.get(stage) {
            let before = self.weight;
            passes.iter().try_for_each(|pass| self.run_pass(pass))?;
            stage = if self.weight < before { 0 } else { stage + 1 };
        }
        Some(())
    }

    /// Lets every pass try to make all its changes, then half of them, and so on. The steps get smaller only when none
    /// makes the module much smaller, so most candidates are tried on a module that is small already.
    fn cut_in_large_steps(&mut self) -> Option<()> {
        let mut parts = 2;
        while self.best.size() > LARGE.max(parts) {
            let before = self.best.size();
            for pass in &LARGE_STEPS {
                let count = self.candidate(pass, 0..0).1;
                self.try_runs(pass, count, count.div_ceil(parts))?;
            }
            // A module keeps the room of all that is removed from it, which makes each copy slow.
            if let Ok(compact) = irfuzz_ir::parse(&self.best.to_string()) {
                self.best = Module { syntax: self.best.syntax, ..compact };
            }
            parts *= if 4 * self.best.size() < 3 * before { 1 } else { 2 };
        }
        Some(())
    }

    fn run_pass(&mut self, pass: &Pass) -> Option<()> {
        let mut length = if pass.is_additive { usize::MAX } else { 1 };
        while length > 0 {
            let count = self.candidate(pass, 0..0).1;
            length = length.min(count);
            self.try_runs(pass, count, length)?;
            length /= 2;
        }
        Some(())
    }

    /// Works backwards, so that users go before what they use, and earlier changes keep their numbers.
    fn try_runs(&mut self, pass: &Pass, mut end: usize, length: usize) -> Option<()> {
        while end > 0 {
            let start = end.saturating_sub(length);
            self.consider(self.candidate(pass, start..end).0)?;
            end = start;
        }
        Some(())
    }

    /// Also gives the number of changes that the pass saw.
    fn candidate(&self, pass: &Pass, chosen: Range<usize>) -> (Module, usize) {
        let mut module = self.best.clone();
        let mut changes = Changes { chosen, seen: 0 };
        (pass.apply)(&mut module, &mut changes);
        (module, changes.seen)
    }

    fn consider(&mut self, mut candidate: Module) -> Option<()> {
        if irfuzz_ir::validate(&candidate).is_err() {
            return Some(());
        }
        candidate.remove_unused_nodes();
        // An unused symbol may be what matters, so it stays if it cannot go.
        let with_unused = Some(candidate.unused_symbols()).filter(|unused| !unused.is_empty()).map(|unused| {
            let was_unused = self.best.unused_symbols();
            let mut kept = candidate.clone();
            kept.remove_symbols(&(&unused - &was_unused));
            candidate.remove_symbols(&unused);
            Some(kept).filter(|_| !was_unused.is_empty())
        });
        for candidate in [candidate].into_iter().chain(with_unused.flatten()) {
            let weight = weight(&candidate, self.strangeness);
            if weight < self.weight && (self.is_interesting)(&candidate)? {
                (self.best, self.weight) = (candidate, weight);
                break;
            }
        }
        Some(())
    }
}

/// Falls with each change that is kept, so the reduction ends.
fn weight(module: &Module, strangeness: &dyn Fn(&Module) -> usize) -> [usize; 6] {
    let edges = module.definitions().flat_map(Function::insts).map(|inst| inst.targets.len()).sum();
    let symbols = module.globals.len() + module.functions.len();
    [strangeness(module), module.size(), edges, symbols, types::oddness(module), module.to_string().len()]
}
