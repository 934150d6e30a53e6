//! A source makes inputs, and is told what became of each.

use std::{borrow::Borrow, rc::Rc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Target, Trace};
use irfuzz_mutate::{DirectedGenerator, InputResult, Mutator};
use irfuzz_triage::{Provenance, Report};
use rand_pcg::Pcg64Mcg;

use crate::{corpus::Corpus, focus::Leads, guesses::IntrinsicGuesses, sweep::SweptCell, weights};

pub trait Source {
    /// As the summary shows it.
    fn name(&self) -> &'static str;

    /// The next input, if the source has one for now. The random numbers are the source's own.
    fn next(&mut self, generation: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>>;

    /// The source's weight before its share of the recent gain is added.
    fn base_weight(&self, _factors: WeightFactors) -> f64 {
        weights::source::MAJOR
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
    /// With `--execute`, this is compiled to an object in place of the module.
    pub runnable: Option<Runnable>,
}

/// The form of an input whose object can be linked into a program and run.
pub struct Runnable {
    pub module: Module,
    /// What its symbols start with.
    pub prefix: String,
}

/// What a source remembers of how it made one input.
pub trait Origin {
    /// Whether LLVM may have failed on a guessed call of an intrinsic, given the table entries that it had read by
    /// then.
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

    fn learn(self: Box<Self>, _feedback: &Feedback, _generation: &mut Generation) {}
}

/// What became of an input.
pub struct Feedback<'a> {
    pub result: InputResult,
    /// The table entries that it read.
    pub entries: &'a [u32],
    /// What its new coverage or its new failure is worth, and its cost. A known failure earns no reward, and
    /// neither does any input under `--feedback none`.
    pub reward: Option<(f32, Duration)>,
}

/// What the sources of one campaign draw on.
pub struct Generation {
    pub mutator: Mutator,
    /// Aims inputs at patterns and operations. Only with `--feedback all`.
    pub directed: Option<DirectedGenerator>,
    pub corpus: Corpus,
    pub guesses: IntrinsicGuesses,
    pub leads: Leads,
    /// What LLVM has failed on while the sources made their inputs.
    pub failures: Vec<SourceFailure>,
}

pub struct SourceFailure {
    pub text: String,
    pub report: Report,
    /// The target on which LLVM failed, unless that is the campaign's.
    pub target: Option<Target>,
}

impl Input {
    pub fn new(module: Module, origin: impl Origin + 'static) -> Self {
        Self { module: Rc::new(module), origin: Box::new(origin), runnable: None }
    }
}

/// Gives what is compiled.
impl Borrow<Module> for Input {
    fn borrow(&self) -> &Module {
        self.runnable.as_ref().map_or(&self.module, |runnable| &runnable.module)
    }
}

impl Feedback<'_> {
    pub const FAILED: Self = Self { result: InputResult::Failed, entries: &[], reward: None };
}

impl Generation {
    pub fn new(mutator: Mutator, directed: Option<DirectedGenerator>, backend: &Backend) -> Self {
        Self {
            corpus: Corpus::default(),
            guesses: IntrinsicGuesses::new(backend.intrinsic_prefix.clone()),
            leads: Leads::default(),
            failures: Vec::new(),
            mutator,
            directed,
        }
    }

    /// Learns from a module that compiled, whichever source made it.
    pub fn observe(&mut self, module: &Rc<Module>, trace: &Trace) {
        self.guesses.count_success(module);
        if let Some(directed) = &mut self.directed {
            directed.observe(&self.mutator, module, &trace.entries);
        }
    }
}
