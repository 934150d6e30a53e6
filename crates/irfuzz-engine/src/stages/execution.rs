//! Has the inputs that compile run, and steers the campaign towards those that have one right result.
//!
//! With `--execute`, most inputs get a runnable form, so that the compilation which measures their coverage also gives
//! the object that runs. With a baseline alone, only seeds and inputs whose code differs are run.

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use irfuzz_exec::{ARGUMENT_SETS, Effort, Precompiled, steer};
use irfuzz_ir::Module;
use irfuzz_llvm::Llvm;
use irfuzz_patterns::PatternId;
use irfuzz_triage::Provenance;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{Arrival, CompiledBatch, Stage};
use crate::{
    focus::{Flag, Flagged},
    packed::PackedModule,
    recorder::Recorder,
    sources::{Input, Runnable, Source},
    state::State,
    weights::share,
    wrong_code::{CLOSE_LOOK, Submission, USUAL_LOOK, WrongCodeCheck},
};

/// The least and the most inputs that make a program. Linking and starting it, and the one that answers for its
/// intrinsics, costs as much as compiling a hundred of them.
const PROGRAM_SIZES: [usize; 2] = [48, 960];
/// Within those, a program is sized to take this long. Each function that goes wrong costs several new processes.
const PROGRAM_TIME: Duration = Duration::from_secs(2);
/// Fewer inputs make a program if they have waited this long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A program also takes inputs that have been waiting, such as a resumed corpus, up to this many times its size.
const BACKLOG_FACTOR: usize = 2;
/// This many inputs are made in search of one that can be run. The last is compiled whatever it is.
const ATTEMPTS: usize = 12;
/// This share of the batches are compiled as they were made, with their fast-math flags and without stand-ins.
const UNSTEERED_SHARE: f64 = 1.0 / 16.0;
/// Once this many regressions have had one difference in code, only one in so many more with that difference is run.
const ENOUGH_REGRESSIONS: u32 = 4;
const REPEAT_PERIOD: u32 = 64;

/// A seed is often the test of the very change that is being checked.
const SEED_LOOK: Effort = Effort { tries: 256, runs: 128, ..CLOSE_LOOK };
/// Making another input is quicker than looking far for arguments on which this one is well defined.
const FIRST_LOOK: Effort = Effort { tries: 6, runs: 1, ..CLOSE_LOOK };

struct Execution {
    check: WrongCodeCheck,
    steering: Steering,
    /// The newest are the last.
    waiting: Vec<Submission>,
    /// Seeds take turns with the others.
    seeds: Vec<Submission>,
    program_size: usize,
    /// The campaign's time when the last program ended.
    last_run: Duration,
}

/// What is done to the inputs that are being made.
struct Steering {
    rng: Pcg64Mcg,
    /// Whether the run has `--execute`.
    runs_all: bool,
    /// Whether this batch's inputs must have a well-defined run, and whether they get runnable forms.
    is_selective: bool,
    gives_forms: bool,
    /// The first set of arguments that this batch is tried with.
    first_set: u32,
    /// How many inputs have had runnable forms, how many have been discarded, and how many of those in a row.
    forms: u64,
    discarded: u64,
    attempts: usize,
}

pub fn start(llvm: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let recorder = Recorder::new(&state.shared, &state.job.target, &state.recorder.backend);
    let Some(check) = WrongCodeCheck::start(&state.shared, llvm, recorder)? else { return Ok(None) };
    add_checked(&[], state);
    let steering = Steering {
        rng: state.job.random_stream("execution"),
        runs_all: state.shared.options.execute,
        is_selective: false,
        gives_forms: false,
        first_set: 0,
        forms: 0,
        discarded: 0,
        attempts: 0,
    };
    let (waiting, seeds, last_run) = Default::default();
    Ok(Some(Box::new(Execution { check, steering, waiting, seeds, last_run, program_size: PROGRAM_SIZES[0] })))
}

fn add_checked(patterns: &[PatternId], state: &mut State) {
    if state.shared.options.execute {
        state.covered.add_checked(patterns);
        state.generation.directed.iter_mut().for_each(|generator| generator.add_checked(patterns));
    }
}

impl Execution {
    fn submission(&self, module: &Rc<Module>, effort: Effort) -> Submission {
        Submission::new(module, Effort { first_set: self.steering.first_set, ..effort })
    }

    /// Runs the newest inputs as one program.
    fn run(&mut self, most: usize, state: &mut State) -> Result<()> {
        let started = state.clock().now();
        let mut inputs = self.seeds.split_off(self.seeds.len().saturating_sub(most / 2));
        inputs.extend(self.waiting.split_off(self.waiting.len().saturating_sub(most - inputs.len())));
        let count = inputs.len();
        let (mut counts, checked) = self.check.run(inputs)?;
        counts.discarded = std::mem::take(&mut self.steering.discarded);
        if self.steering.runs_all || counts.functions > 0 {
            state.stats.add_executed(counts);
        }
        add_checked(&checked, state);
        let time = state.clock().since(started);
        self.last_run = state.elapsed + time;
        // The size grows slowly, since a change may have broken most of the inputs that come next.
        let fitting = (count as f64 * PROGRAM_TIME.div_duration_f64(time)) as usize;
        self.program_size = fitting.min(2 * count).clamp(PROGRAM_SIZES[0], PROGRAM_SIZES[1]);
        Ok(())
    }
}

impl Stage for Execution {
    /// With a baseline alone, half of the batches that aim at the focus are steered.
    fn begin_batch(&mut self, source: &dyn Source) {
        let it = &mut self.steering;
        it.is_selective = if it.runs_all { !source.imports() } else { source.is_focused() && it.rng.random() };
        it.gives_forms = it.runs_all && !it.rng.random_bool(UNSTEERED_SHARE);
        it.first_set = it.rng.random_range(0..ARGUMENT_SETS);
    }

    fn admit(&mut self, input: &mut Input) -> bool {
        let Self { check: WrongCodeCheck { executor, .. }, steering, .. } = self;
        if !steering.is_selective {
            return true;
        }
        let steered = steer(Module::clone(&input.module), executor.machine());
        let effort = Effort { first_set: steering.first_set, ..FIRST_LOOK };
        let may_run = executor.may_run(steered.clone(), input.module.definitions().count(), effort);
        steering.attempts += 1;
        if !may_run && steering.attempts < ATTEMPTS {
            steering.discarded += 1;
            return false;
        }
        steering.attempts = 0;
        // Steering drops module flags, so an input with any is compiled as it is.
        if may_run && steering.gives_forms && input.module.link_group().is_some_and(|flags| flags.is_empty()) {
            steering.forms += 1;
            let prefix = format!("p{}.", steering.forms);
            input.runnable = executor.linkable_form(steered, &prefix).map(|module| Runnable { module, prefix });
        }
        true
    }

    fn see(&mut self, batch: &CompiledBatch, state: &mut State) -> Result<()> {
        // Where the baseline lacks the target, any input may have new code.
        let is_uncompared = state.focus.as_ref().is_some_and(|focus| focus.compared.is_none());
        for input in &batch.inputs {
            let unchecked = state.covered.unchecked_in(&input.trace);
            if batch.arrival == Arrival::Seed {
                let submission = self.submission(&input.module, SEED_LOOK);
                self.seeds.push(Submission { provenance: Provenance::Seed, unchecked, ..submission });
            } else if self.steering.runs_all || input.is_new && is_uncompared {
                let submission =
                    self.submission(&input.module, if unchecked.is_empty() { USUAL_LOOK } else { CLOSE_LOOK });
                let code = batch.object.clone().zip(input.runnable.as_ref());
                let precompiled = code.map(|(object, form)| Precompiled { object, prefix: form.prefix.clone() });
                self.waiting.push(Submission { precompiled, unchecked, cell: input.cell.clone(), ..submission });
            }
        }
        Ok(())
    }

    fn see_flagged(&mut self, Flagged { module, flag, fix }: &mut Flagged) {
        let difference = match *flag {
            Flag::Object => return,
            Flag::Differs(mnemonics) => Some(mnemonics),
            Flag::BaselineFails => None,
        };
        let count = difference.and_then(|it| self.check.regressions.get_mut(&it));
        if let Some(count) = count.filter(|count| **count >= ENOUGH_REGRESSIONS) {
            *count += 1;
            if !count.is_multiple_of(REPEAT_PERIOD) {
                return;
            }
        }
        self.waiting.push(Submission { difference, fix: fix.take(), ..self.submission(module, CLOSE_LOOK) });
    }

    fn share(&self, state: &State) -> f64 {
        let count = self.waiting.len() + self.seeds.len();
        let is_due = count >= self.program_size || count > 0 && state.elapsed > self.last_run + LONGEST_WAIT;
        if is_due { share::UNLIMITED } else { 0.0 }
    }

    fn step(&mut self, state: &mut State) -> Result<bool> {
        self.run(BACKLOG_FACTOR * self.program_size, state).map(|()| true)
    }

    fn end_turn(&mut self, state: &mut State) -> Result<()> {
        self.run(BACKLOG_FACTOR * PROGRAM_SIZES[1].min(4 * self.program_size), state)
    }

    fn check_seeds(&mut self, state: &mut State) -> Result<bool> {
        if !self.seeds.is_empty() {
            self.end_turn(state)?;
        }
        Ok(!self.seeds.is_empty())
    }

    fn save(&self) -> Result<Vec<u8>> {
        let waiting = self.waiting.iter().chain(&self.seeds).map(|it| (PackedModule::of(&it.module), &it.unchecked));
        Ok(postcard::to_stdvec(&Vec::from_iter(waiting))?)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        for (module, unchecked) in postcard::from_bytes::<Vec<(PackedModule, _)>>(saved)? {
            self.waiting.push(Submission { unchecked, ..self.submission(&Rc::new(module.unpack()?), CLOSE_LOOK) });
        }
        Ok(())
    }

    fn sleep(&mut self) {
        self.check.sleep();
    }
}
