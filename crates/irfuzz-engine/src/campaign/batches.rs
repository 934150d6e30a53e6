//! Draws a batch from a source and compiles it. Failures go to the recorder, what compiles goes to the stages, and each
//! input's source hears what became of it.

use std::{mem, rc::Rc, time::Duration};

use anyhow::Result;
use irfuzz_llvm::{Clock, Emit, Trace};
use irfuzz_mutate::InputResult;
use irfuzz_triage::{Circumstance, Provenance, Report, Verdict};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::{
    batch::{BatchOutcome, BatchRunner, CoverageMeter, Shortcuts, SuspectAction},
    coverage::{Covered, Gain},
    guesses::IntrinsicGuesses,
    options::{FeedbackMode, Options},
    recorder::{Recorder, Sighting},
    sources::{BatchStats, Feedback, Input, Source},
    stages::{Arrival, CompiledBatch, CompiledInput, Stages},
    state::State,
    sweep::CellCheck,
    weights::share,
};

/// With no feedback, this share of the inputs become parents.
const BLIND_PARENT_SHARE: f64 = 0.02;
/// At most this many inputs are made for each that is admitted.
const DRAWS_FOR_AN_INPUT: u64 = 20;
/// The credit of a failure that may be a new bug. New coverage earns at most 60.
const NEW_FAILURE_CREDIT: f32 = 150.0;
/// Slow inputs get their share only after this time, since one of them can outlast the whole start of a campaign.
const SLOW_DELAY: Duration = Duration::from_secs(5);

pub struct Batch<'a> {
    state: &'a mut State,
    stages: &'a mut Stages,
    /// The random numbers of its source.
    rng: &'a mut Pcg64Mcg,
    counts: BatchStats,
}

impl<'a> Batch<'a> {
    pub fn new(state: &'a mut State, stages: &'a mut Stages, rng: &'a mut Pcg64Mcg) -> Self {
        Self { state, stages, rng, counts: BatchStats::default() }
    }

    /// Takes up to `size` inputs.
    pub fn run(mut self, source: &mut dyn Source, size: u64) -> Result<BatchStats> {
        let (runnable, plain) = self.draw(source, size)?.into_iter().partition(|input| input.runnable.is_some());
        self.compile(runnable, Emit::Object)?;
        self.compile(plain, self.state.job.target.emit)?;
        if source.imports() {
            self.state.stats.inputs.offered += self.counts.tried;
            self.state.stats.inputs.imported += self.counts.found;
        }
        Ok(self.counts)
    }

    /// An input that leaves the vocabulary, or that a stage turns down, counts as a failure, so that less of its kind is
    /// made.
    fn draw(&mut self, source: &mut dyn Source, size: u64) -> Result<Vec<Input>> {
        let State { shared, generation, recorder, .. } = self.state;
        self.stages.all.iter_mut().for_each(|stage| stage.begin_batch(source));
        let mut inputs = Vec::new();
        for _ in 0..size * DRAWS_FOR_AN_INPUT {
            let Some(mut input) = source.next(generation, self.rng)? else { break };
            if shared.findings.vocabulary.admits(&input.module)
                && self.stages.all.iter_mut().all(|it| it.admit(&mut input))
            {
                inputs.push(input);
            } else {
                input.origin.learn(&Feedback::FAILED, generation);
            }
            if inputs.len() as u64 == size {
                break;
            }
        }
        for failure in mem::take(&mut generation.failures) {
            let sighting = Sighting::new(failure.text.as_bytes(), failure.report);
            recorder.record(Sighting { target: failure.target, ..sighting })?;
        }
        Ok(inputs)
    }

    fn compile(&mut self, inputs: Vec<Input>, emit: Emit) -> Result<()> {
        self.state.meter.emit = emit;
        let mut runner = BatchRunner::new(inputs, &self.state.meter);
        loop {
            let (meter, shortcuts) = CampaignShortcuts::of(self.state);
            let Some(outcome) = runner.next(meter, &shortcuts)? else { return Ok(()) };
            self.process(outcome)?;
            self.state.job.status().stats.iter_mut().for_each(|it| it.inputs.runs = self.state.stats.inputs.runs);
        }
    }

    fn process(&mut self, outcome: BatchOutcome<Input>) -> Result<()> {
        match outcome {
            BatchOutcome::Passed { inputs, overhead, text, output } => {
                let object = inputs[0].0.runnable.is_some().then(|| output.into());
                let new_overhead = self.state.covered.add(&overhead).is_any().then_some(overhead);
                let is_cause = inputs.len() == 1 && new_overhead.is_some();
                let inputs = inputs.into_iter().map(|(input, trace)| self.take_in(input, trace, is_cause)).collect();
                let batch = CompiledBatch { arrival: Arrival::Generated, inputs, text: &text, object, new_overhead };
                self.stages.show(&batch, self.state)?;
            }
            BatchOutcome::Failed { input, trace, text, verdict } => {
                self.process_failed(input, &trace, &text, verdict)?
            }
            BatchOutcome::FailedTogether { text, verdict } => self.state.record(&text, verdict)?,
            BatchOutcome::NotRetried { input, trace } => {
                input.origin.cell().inspect(|cell| cell.pass(CellCheck::Compiled));
                self.settle(input, &self.feedback(InputResult::NothingNew, &trace, Gain::default()));
            }
            BatchOutcome::Dropped { input, text, report } => {
                let sighting = self.state.recorder.sighting_with(self.state.meter.emit, &text, *report);
                self.state.recorder.record(Sighting { provenance: Provenance::Unfinished, ..sighting })?;
                self.settle(input, &Feedback::FAILED);
            }
        }
        Ok(())
    }

    fn process_failed(&mut self, input: Input, trace: &Trace, text: &str, verdict: Verdict) -> Result<()> {
        let state = &mut *self.state;
        state.focus.iter_mut().for_each(|focus| focus.count_entered(&trace.blocks));
        let mut feedback = Feedback::FAILED;
        match verdict {
            Verdict::Fails(report) => {
                let mut sighting = CampaignShortcuts::of(state).1.sighting(&input, trace, text, *report);
                let is_guess = sighting.provenance == Provenance::Guess;
                *(if is_guess { &mut state.stats.inputs.refused } else { &mut state.stats.inputs.failures }) += 1;
                // If no call of an intrinsic compiles, the fault may not be in the guesses.
                if sighting.circumstance == Circumstance::Guess && state.generation.guesses.count_failure(&input.module)
                {
                    sighting.circumstance = Circumstance::Plain;
                }
                let recorded = state.recorder.record(sighting)?;
                input.origin.cell().inspect(|cell| cell.fail(&recorded.report));
                let is_find = recorded.is_novel && !is_guess && !recorded.report.class.is_runaway();
                let is_rewarded = is_find && state.shared.options.feedback != FeedbackMode::None;
                feedback.reward = is_rewarded.then(|| (NEW_FAILURE_CREDIT, state.clock().cost_of(trace)));
            }
            _ if input.origin.is_trial() || input.origin.is_guess(&trace.entries) => state.stats.inputs.refused += 1,
            verdict => state.record(text, verdict)?,
        }
        self.settle(input, &feedback);
        Ok(())
    }

    /// Learns from one input that compiled. `is_cause` says that the work on its whole module covered something new.
    fn take_in(&mut self, mut input: Input, trace: Trace, is_cause: bool) -> CompiledInput {
        let State { shared, covered, focus, generation, .. } = self.state;
        let module = Rc::clone(&input.module);
        let blocks = focus.as_ref().map_or(0, |focus| focus.extra_gain(&trace, covered));
        let gain = covered.add(&trace).plus(Gain { blocks, entries: 0 });
        let is_parent = match shared.options.feedback {
            FeedbackMode::None => self.rng.random_bool(BLIND_PARENT_SHARE),
            mode => mode.sees(gain).is_any() || is_cause,
        };
        generation.observe(&module, &trace);
        let relevance =
            focus.as_mut().map(|it| it.follow(&module, &trace, gain.is_any(), covered, &mut generation.leads));
        let cell = input.origin.cell().inspect(|cell| cell.pass(CellCheck::Compiled));
        let runnable = input.runnable.take();
        let result = if is_parent { InputResult::NewCoverage } else { InputResult::NothingNew };
        self.settle(input, &self.feedback(result, &trace, gain));
        self.counts.worth += gain.worth();
        if is_parent {
            self.state.add_parent(&module, &trace);
        }
        CompiledInput { module, runnable, trace, is_new: gain.is_any(), relevance, cell }
    }

    fn feedback<'t>(&self, result: InputResult, trace: &'t Trace, gain: Gain) -> Feedback<'t> {
        let Options { feedback: mode, clock, .. } = self.state.shared.options;
        let reward = (mode != FeedbackMode::None).then(|| (mode.sees(gain).credit(), clock.cost_of(trace)));
        Feedback { result, entries: &trace.entries, reward }
    }

    /// Counts an input, and tells its source what became of it.
    fn settle(&mut self, input: Input, feedback: &Feedback) {
        self.state.stats.inputs.runs += 1;
        self.counts.tried += 1;
        self.counts.found += u64::from(feedback.result == InputResult::NewCoverage);
        self.counts.failed += u64::from(feedback.result == InputResult::Failed);
        input.origin.learn(feedback, &mut self.state.generation);
    }
}

/// Skips the compilations that would add nothing to the coverage or to the findings.
struct CampaignShortcuts<'a> {
    options: &'a Options,
    covered: &'a Covered,
    recorder: &'a Recorder,
    guesses: &'a IntrinsicGuesses,
    emit: Emit,
    has_time_for_slow: bool,
}

impl<'a> CampaignShortcuts<'a> {
    /// Also gives the meter, which is the rest of what the batch runner needs of the state.
    fn of(state: &'a mut State) -> (&'a mut CoverageMeter, Self) {
        let State { shared, meter, covered, recorder, generation, elapsed, .. } = state;
        let has_time_for_slow = meter.slow_time < elapsed.saturating_sub(SLOW_DELAY).mul_f64(share::SLOW_INPUTS);
        let (options, guesses, emit) = (&shared.options, &generation.guesses, meter.emit);
        (meter, Self { options, covered, recorder, guesses, emit, has_time_for_slow })
    }

    /// A call that has compiled before is no longer a guess.
    fn sighting<'t>(&self, input: &Input, trace: &Trace, text: &'t str, report: Report) -> Sighting<'t> {
        let (circumstance, provenance) = if input.origin.is_trial() {
            (Circumstance::Trial, Provenance::Guess)
        } else if input.origin.is_guess(&trace.entries) && !self.guesses.has_only_proven_calls(&input.module) {
            (Circumstance::Guess, Provenance::Guess)
        } else {
            (Circumstance::Plain, input.origin.provenance())
        };
        Sighting { circumstance, provenance, ..self.recorder.sighting_with(self.emit, text, report) }
    }
}

impl Shortcuts<Input> for CampaignShortcuts<'_> {
    /// An input that got through instruction selection and reached nothing new would not be kept. It is compiled again
    /// only if it is to be run.
    fn needs_retry(&self, trace: &Trace) -> bool {
        let wants_all = self.options.execute || self.options.feedback == FeedbackMode::None;
        wants_all || trace.entries.is_empty() || self.covered.lacks(trace)
    }

    /// The suspect is compiled alone only if that could add to the findings.
    fn on_suspect(&self, suspect: &Input, trace: &Trace, text: &str, report: &Report) -> SuspectAction {
        let is_known = || self.recorder.knows(self.sighting(suspect, trace, text, report.clone()));
        match report.class.is_runaway() {
            // On the work clock it has had the full limits already.
            true if self.options.clock == Clock::Work => SuspectAction::Blame,
            true if !self.has_time_for_slow => SuspectAction::Drop,
            false if suspect.origin.is_guess(&trace.entries) || is_known() => SuspectAction::Blame,
            _ => SuspectAction::CompileAlone,
        }
    }
}
