//! A source makes inputs, and is told what became of each.

use std::{borrow::Borrow, rc::Rc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Target, Trace};
use irfuzz_mutate::{DirectedGenerator, InputResult, Mutator};
use irfuzz_triage::{Provenance, Report};
use rand_pcg::Pcg64Mcg;

use crate::{corpus::Corpus, focus::Leads, sweep::SweptCell};

/// The base weights of a source that reaches most of a backend, and of one that reaches a part.
pub const MAJOR_WEIGHT: f64 = 0.2;
pub const MINOR_WEIGHT: f64 = 0.03;

pub trait Source {
    /// As the summary shows it.
    fn name(&self) -> &'static str;

    /// There is none if the source has nothing to give for now.
    fn next(&mut self, generation: &mut Generation) -> Result<Option<Input>>;

    /// Its weight before its share of the recent gain is added.
    fn base_weight(&self, _factors: WeightFactors) -> f64 {
        MAJOR_WEIGHT
    }

    /// Whether it passes on inputs from elsewhere, instead of making its own.
    fn imports(&self) -> bool {
        false
    }

    /// Whether it aims at the run's focus.
    fn is_focused(&self) -> bool {
        false
    }

    /// Ends its processes until it is next asked for an input.
    fn sleep(&mut self) {}
}

/// What a source's weight may depend on.
#[derive(Clone, Copy)]
pub struct WeightFactors {
    /// The recent gain of all the sources.
    pub worth_a_second: f64,
    /// The time that this source has had.
    pub own_seconds: f64,
    /// The share of this source's recent inputs that found something.
    pub own_find_rate: f64,
    /// Of the functions of the focus.
    pub unreached_share: f64,
}

pub struct Input {
    pub module: Rc<Module>,
    pub origin: Box<dyn Origin>,
}

/// What a source remembers of how it made one input.
pub trait Origin {
    /// Whether LLVM may have failed on a guessed call of an intrinsic, given the table entries that it had read by then.
    fn is_guess(&self, _entries: &[u32]) -> bool {
        false
    }

    /// Whether the input asks the backend if it has something. A diagnostic is then only its answer.
    fn is_trial(&self) -> bool {
        false
    }

    /// For a failure that is of no guess or trial.
    fn provenance(&self) -> Provenance {
        Provenance::Generated
    }

    /// Where the input's results are noted, if it is the sweep's.
    fn cell(&self) -> Option<SweptCell> {
        None
    }

    fn learn(self: Box<Self>, _lesson: &Lesson, _generation: &mut Generation) {}
}

/// What became of an input.
pub struct Lesson<'a> {
    pub result: InputResult,
    /// The table entries that it read.
    pub entries: &'a [u32],
    /// What its new coverage or its new failure is worth, and its cost. There is none if it failed in a known way,
    /// or if nothing steers the campaign.
    pub reward: Option<(f32, Duration)>,
}

/// What the sources of one campaign draw on.
pub struct Generation {
    pub mutator: Mutator,
    /// There is none unless the campaign aims at patterns.
    pub directed: Option<DirectedGenerator>,
    pub corpus: Corpus,
    /// The parents that a front end could have emitted.
    pub ordinary: Corpus,
    pub leads: Leads,
    /// The names of the functions of the focus that have not been reached.
    pub unreached: Vec<String>,
    /// What LLVM has failed on while the sources made their inputs.
    pub failures: Vec<SourceFailure>,
    pub rng: Pcg64Mcg,
}

pub struct SourceFailure {
    pub text: String,
    pub report: Report,
    /// There is none for the campaign's own.
    pub target: Option<Target>,
}

impl Input {
    pub fn new(module: Module, origin: impl Origin + 'static) -> Self {
        Self { module: Rc::new(module), origin: Box::new(origin) }
    }
}

impl Borrow<Module> for Input {
    fn borrow(&self) -> &Module {
        &self.module
    }
}

impl Lesson<'_> {
    pub const FAILED: Self = Self { result: InputResult::Failed, entries: &[], reward: None };
}

impl Generation {
    /// Shows the directed generator a module that compiled, whichever source made it.
    pub fn observe(&mut self, module: &Rc<Module>, trace: &Trace) {
        if let Some(directed) = &mut self.directed {
            directed.observe(&self.mutator, module, &trace.entries);
        }
    }
}
