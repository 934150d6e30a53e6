//! Mutants as LLVM's own optimiser leaves them for the target. A backend sees little else from a real build.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{OptLevel, Outcome, Worker};
use irfuzz_triage::{Report, files};
use rand::RngExt;
use tracing::info;

use super::{
    mutation::{mutant, ordinary_mutant},
    source::{Generation, Input, MINOR_WEIGHT, Origin, Source, WeightFactors},
};

/// Building a pipeline costs more than running it on a small function, so this many mutants share one.
const MUTANTS: usize = 12;
/// In a target's directory.
const FAILING_INPUT: &str = "optimiser-failure.ll";

pub struct Optimiser {
    /// Has no instrumentation.
    worker: Rc<RefCell<Worker>>,
    directory: PathBuf,
    /// The last is taken first.
    functions: Vec<Module>,
    has_failed: bool,
}

struct Optimised;

impl Origin for Optimised {}

impl Optimiser {
    pub fn new(worker: Rc<RefCell<Worker>>, target_directory: &Path) -> Self {
        Self { worker, directory: target_directory.into(), functions: Vec::new(), has_failed: false }
    }

    fn refill(&mut self, generation: &mut Generation) -> Result<()> {
        let mut draw = || match generation.rng.random() {
            true => ordinary_mutant(generation),
            false => Some(mutant(&generation.mutator, &mut generation.corpus, &mut generation.rng)),
        };
        let mut mutants = Vec::from_iter((0..MUTANTS).filter_map(|_| draw()).map(|mutant| mutant.module));
        mutants.retain(|module| module.link_group().is_some_and(|flags| flags.is_empty()));
        if mutants.is_empty() {
            return Ok(());
        }
        let level = if generation.rng.random() { OptLevel::O2 } else { OptLevel::O3 };
        let text = Module::link(&mutants).to_string();
        let mut worker = self.worker.borrow_mut();
        match worker.optimise(text.as_bytes(), level)? {
            Outcome::Done(Some(optimised)) => {
                let module = worker.backend().syntax.parse(&optimised);
                self.functions.extend(module.iter().flat_map(Module::split));
            }
            // That is no bug of a backend, so it is no finding. The first is saved for whoever wants to report it.
            Outcome::Failed(log) if !self.has_failed => {
                self.has_failed = true;
                let path = self.directory.join(FAILING_INPUT);
                files::write(&path, text)?;
                info!("`opt -{level:?}` fails on {}: {}", path.display(), Report::of_log(&log).signature);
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
        MINOR_WEIGHT
    }

    fn next(&mut self, generation: &mut Generation) -> Result<Option<Input>> {
        if self.functions.is_empty() {
            self.refill(generation)?;
        }
        Ok(self.functions.pop().map(|module| Input::new(module, Optimised)))
    }

    fn sleep(&mut self) {
        self.worker.borrow_mut().sleep();
    }
}
