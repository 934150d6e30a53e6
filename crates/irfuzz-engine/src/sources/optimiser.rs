//! Mutants as LLVM's own optimiser leaves them for the target. A backend sees little else from a real build.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{OptLevel, Outcome, Worker};
use irfuzz_triage::{Report, oracles::optimiser};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{
    mutation::{mutant, ordinary_mutant},
    source::{Generation, Input, Origin, Source, SourceFailure, WeightFactors},
};
use crate::weights::source::MINOR;

/// Building a pipeline costs more than running it on a small function, so this many mutants share one.
const MUTANTS: usize = 12;

pub struct Optimiser {
    /// Has no instrumentation.
    worker: Rc<RefCell<Worker>>,
    /// The last is taken first.
    functions: Vec<Module>,
}

struct Optimised;

impl Origin for Optimised {}

impl Optimiser {
    pub fn new(worker: Rc<RefCell<Worker>>) -> Self {
        Self { worker, functions: Vec::new() }
    }

    fn refill(&mut self, generation: &mut Generation, rng: &mut Pcg64Mcg) -> Result<()> {
        let mut draw = || match rng.random() {
            true => ordinary_mutant(generation, rng),
            false => Some(mutant(&generation.mutator, &mut generation.corpus.all, rng)),
        };
        let mut mutants = Vec::from_iter((0..MUTANTS).filter_map(|_| draw()).map(|mutant| mutant.module));
        mutants.retain(|module| module.link_group().is_some_and(|flags| flags.is_empty()));
        if mutants.is_empty() {
            return Ok(());
        }
        let level = if rng.random() { OptLevel::O2 } else { OptLevel::O3 };
        let text = Module::link(&mutants).to_string();
        let mut worker = self.worker.borrow_mut();
        match worker.optimise(text.as_bytes(), level)? {
            Outcome::Done(Some(optimised)) => {
                let module = worker.backend().syntax.parse(&optimised);
                self.functions.extend(module.iter().flat_map(Module::split));
            }
            Outcome::Failed(log) => {
                let report = Report { oracle: Some(optimiser::ORACLE.name), ..Report::of_log(&log) };
                generation.failures.push(SourceFailure { text, report, target: None });
            }
            _ => {}
        }
        Ok(())
    }
}

impl Source for Optimiser {
    fn name(&self) -> &'static str {
        "optimised"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        MINOR
    }

    fn next(&mut self, generation: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>> {
        if self.functions.is_empty() {
            self.refill(generation, rng)?;
        }
        Ok(self.functions.pop().map(|module| Input::new(module, Optimised)))
    }

    fn sleep(&mut self) {
        self.worker.borrow_mut().sleep();
    }
}
