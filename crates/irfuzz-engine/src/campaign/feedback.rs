//! Processes the outcomes of batches: keeps what covers something new, records failures, and teaches the sources.

use std::{mem, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Coverage, Trace};
use irfuzz_mutate::InputResult;
use irfuzz_triage::{Circumstance, Provenance, Report, Verdict, files, is_ordinary};
use rand::RngExt;
use tracing::warn;

use super::{
    execution::Execution,
    guesses::IntrinsicGuesses,
    job::{Activity, FuzzJob},
    pursuit::Pursuit,
    saving::{CorpusWriter, Recompilation},
    screening::Screening,
};
use crate::{
    Shared,
    batch::{BatchCompiler, BatchOutcome, Shortcuts, SuspectAction},
    corpus::{Merit, Rarity},
    coverage::{Covered, Gain},
    options::FeedbackMode,
    packed::PackedModule,
    recorder::{Recorder, Sighting},
    sources::{BatchStats, Generation, Input, Lesson, Source},
    stats::{self, Stats},
    sweep::Stage,
};

/// With no feedback, this share of the inputs become parents.
const BLIND_PARENT_SHARE: f64 = 0.02;
/// At most this many inputs are made for each that keeps to the vocabulary.
const DRAWS_FOR_AN_INPUT: u64 = 20;
/// The credit of a failure that may be a new bug. New coverage earns at most 60.
const NEW_FAILURE_CREDIT: f32 = 150.0;

pub struct Feedback {
    pub shared: Arc<Shared>,
    pub job: Arc<FuzzJob>,
    pub generation: Generation,
    pub covered: Covered,
    /// The name of the listing of the table's patterns.
    listing: Option<String>,
    /// For this run alone.
    pub stats: Stats,
    /// The seconds of this run that the job had before this campaign was loaded.
    seconds_before: f64,
    batch: BatchStats,
    rarity: Rarity,
    pub writer: CorpusWriter,
    pub guesses: IntrinsicGuesses,
    pub screening: Screening,
    /// There is none unless the code is run.
    pub execution: Option<Execution>,
    /// There is none unless the run has a focus.
    pub pursuit: Option<Pursuit>,
    pub recorder: Recorder,
}

impl Feedback {
    pub fn new(
        shared: &Arc<Shared>,
        job: &Arc<FuzzJob>,
        backend: &Backend,
        generation: Generation,
        covered: Covered,
        listing: Option<String>,
    ) -> Result<Self> {
        let stats = job.status().stats.clone().unwrap_or_default();
        let mut feedback = Self {
            shared: Arc::clone(shared),
            job: Arc::clone(job),
            seconds_before: stats.seconds,
            batch: BatchStats::default(),
            rarity: Rarity::default(),
            writer: CorpusWriter::default(),
            guesses: IntrinsicGuesses::new(backend.intrinsic_prefix.clone()),
            screening: Screening::new(Arc::clone(shared), job.target.clone()),
            execution: Execution::start(shared, &shared.llvm, Recorder::new(shared, &job.target, backend))?,
            pursuit: None,
            recorder: Recorder::new(shared, &job.target, backend),
            generation,
            covered,
            listing,
            stats,
        };
        feedback.take_checked_patterns();
        Ok(feedback)
    }

    /// Up to this many inputs. One that leaves the vocabulary counts as a failure, so that less of its kind is made.
    /// With `--execute`, generated ones are steered towards those that can be run. With a baseline, half of the
    /// batches that aim at the focus are.
    pub fn draw(&mut self, source: &mut dyn Source, count: u64) -> Result<Vec<Input>> {
        let wants_runnable = match self.shared.options.execute {
            true => !source.imports(),
            false => source.is_focused() && self.generation.rng.random(),
        };
        let mut inputs = Vec::new();
        for _ in 0..count * DRAWS_FOR_AN_INPUT {
            let input = match self.execution.as_mut().filter(|_| wants_runnable) {
                Some(execution) => execution.next_runnable(source, &mut self.generation)?,
                None => source.next(&mut self.generation)?,
            };
            match input {
                Some(input) if self.shared.findings.vocabulary.admits(&input.module) => inputs.push(input),
                Some(input) => input.origin.learn(&Lesson::FAILED, &mut self.generation),
                None => break,
            }
            if inputs.len() as u64 == count {
                break;
            }
        }
        for failure in mem::take(&mut self.generation.failures) {
            let sighting = Sighting::new(failure.text.as_bytes(), failure.report);
            self.recorder.record(Sighting { target: failure.target, ..sighting })?;
        }
        Ok(inputs)
    }

    pub fn shortcuts(&self, has_time_for_slow: bool) -> impl Shortcuts<Input> {
        FeedbackShortcuts { feedback: self, has_time_for_slow }
    }

    pub fn process(&mut self, outcome: BatchOutcome<Input>, compiler: &mut impl BatchCompiler) -> Result<()> {
        match outcome {
            BatchOutcome::Passed { inputs, overhead, text } => {
                self.process_passed(inputs, &overhead, &text, compiler)?
            }
            BatchOutcome::Failed { input, trace, text, verdict } => {
                self.process_failed(input, &trace, &text, verdict)?
            }
            BatchOutcome::FailedTogether { text, verdict } => self.record(&text, verdict)?,
            BatchOutcome::NotRetried { input, trace } => {
                input.origin.cell().inspect(|cell| cell.pass(Stage::Compiled));
                self.settle(input, &self.lesson(InputResult::NothingNew, &trace, Gain::default()));
            }
            BatchOutcome::Dropped { input, text, report } => {
                let sighting = Sighting::new(text.as_bytes(), *report);
                self.recorder.record(Sighting { provenance: Provenance::Unfinished, ..sighting })?;
                self.settle(input, &Lesson::FAILED);
            }
        }
        self.job.status().stats.iter_mut().for_each(|shown| shown.runs = self.stats.runs);
        Ok(())
    }

    fn process_failed(&mut self, input: Input, trace: &Trace, text: &str, verdict: Verdict) -> Result<()> {
        self.pursuit.iter_mut().for_each(|pursuit| pursuit.count_entered(&trace.blocks));
        let mut lesson = Lesson::FAILED;
        match verdict {
            Verdict::Fails(report) => {
                let mut sighting = self.sighting(&input, trace, text, *report);
                let is_guess = sighting.provenance == Provenance::Guess;
                *(if is_guess { &mut self.stats.refused } else { &mut self.stats.failures }) += 1;
                // If no call of an intrinsic compiles, the fault may not be in the guesses.
                if sighting.circumstance == Circumstance::Guess && self.guesses.count_failure(&input.module) {
                    sighting.circumstance = Circumstance::Plain;
                }
                let recorded = self.recorder.record(sighting)?;
                input.origin.cell().inspect(|cell| cell.fail(&recorded.report));
                let is_rewarded = recorded.is_novel && !is_guess && self.shared.options.feedback != FeedbackMode::None;
                lesson.reward = is_rewarded.then(|| (NEW_FAILURE_CREDIT, self.cost(trace)));
            }
            _ if input.origin.is_trial() || input.origin.is_guess(&trace.entries) => self.stats.refused += 1,
            verdict => self.record(text, verdict)?,
        }
        self.settle(input, &lesson);
        Ok(())
    }

    /// A call that has compiled before is no longer a guess.
    fn sighting<'a>(&self, input: &Input, trace: &Trace, text: &'a str, report: Report) -> Sighting<'a> {
        let (circumstance, provenance) = if input.origin.is_trial() {
            (Circumstance::Trial, Provenance::Guess)
        } else if input.origin.is_guess(&trace.entries) && !self.guesses.has_only_proven_calls(&input.module) {
            (Circumstance::Guess, Provenance::Guess)
        } else {
            (Circumstance::Plain, input.origin.provenance())
        };
        Sighting { circumstance, provenance, ..Sighting::new(text.as_bytes(), report) }
    }

    pub fn finish_batch(&mut self, source: &dyn Source) -> BatchStats {
        if source.imports() {
            self.stats.offered += self.batch.tried;
            self.stats.imported += self.batch.found;
        }
        mem::take(&mut self.batch)
    }

    fn cost(&self, trace: &Trace) -> Duration {
        self.shared.options.costing.of_input(trace)
    }

    fn lesson<'a>(&self, result: InputResult, trace: &'a Trace, gain: Gain) -> Lesson<'a> {
        let mode = self.shared.options.feedback;
        let reward = (mode != FeedbackMode::None).then(|| (mode.sees(gain).credit(), self.cost(trace)));
        Lesson { result, entries: &trace.entries, reward }
    }

    /// Counts an input, and tells its source what became of it.
    fn settle(&mut self, input: Input, lesson: &Lesson) {
        self.stats.runs += 1;
        self.batch.tried += 1;
        self.rarity.count(lesson.result == InputResult::NewCoverage);
        self.batch.found += u64::from(lesson.result == InputResult::NewCoverage);
        self.batch.failed += u64::from(lesson.result == InputResult::Failed);
        input.origin.learn(lesson, &mut self.generation);
    }

    /// Saves the inputs that covered something new, in one file.
    fn process_passed(
        &mut self,
        inputs: Vec<(Input, Trace)>,
        overhead: &Trace,
        text: &str,
        compiler: &mut impl BatchCompiler,
    ) -> Result<()> {
        let count = inputs.len();
        let is_overhead_new = self.covered.add(overhead).is_any();
        let mut finders = Vec::new();
        for (input, trace) in inputs {
            let module = Rc::clone(&input.module);
            if self.take_in(input, &trace, count == 1 && is_overhead_new).is_any() {
                finders.push((module, trace));
            }
        }
        // If the work on the whole module reached something new, any of the inputs may be the cause.
        if is_overhead_new {
            self.job.directory.add_to_corpus(text)?;
        } else {
            let finds = finders.iter().map(|(module, _)| Rc::clone(module)).collect();
            let recompilation = self.writer.save(finds, (text, count), &self.job.directory, compiler)?;
            self.take_in_recompilation(recompilation)?;
        }
        finders.iter().for_each(|(module, trace)| self.job.sync.send(self.job.rank, Some(module), trace));
        if is_overhead_new {
            self.job.sync.send(self.job.rank, None, overhead);
        }
        Ok(())
    }

    /// Learns from one input that compiled, and gives what it covered first.
    fn take_in(&mut self, input: Input, trace: &Trace, has_new_overhead: bool) -> Gain {
        let module = Rc::clone(&input.module);
        let blocks = self.pursuit.as_ref().map_or(0, |pursuit| pursuit.extra_gain(trace, &self.covered));
        let gain = self.covered.add(trace).plus(Gain { blocks, entries: 0 });
        let is_parent = match self.shared.options.feedback {
            FeedbackMode::None => self.generation.rng.random_bool(BLIND_PARENT_SHARE),
            mode => mode.sees(gain).is_any() || has_new_overhead,
        };
        self.generation.observe(&module, trace);
        self.guesses.count_success(&module);
        let cell = input.origin.cell().inspect(|cell| cell.pass(Stage::Compiled));
        self.submit_to_oracles(&module, trace, gain.is_any(), cell);
        let result = if is_parent { InputResult::NewCoverage } else { InputResult::NothingNew };
        self.settle(input, &self.lesson(result, trace, gain));
        self.batch.worth += gain.worth();
        if is_parent {
            self.add_parent(&module, trace, gain);
        }
        gain
    }

    pub fn compact_if_due(&mut self, elapsed: Duration, compiler: &mut impl BatchCompiler) -> Result<()> {
        let recompilation = self.writer.compact_if_due(elapsed, &self.job.directory, compiler)?;
        self.take_in_recompilation(recompilation)
    }

    fn take_in_recompilation(&mut self, Recompilation { traces, failures, .. }: Recompilation) -> Result<()> {
        traces.iter().for_each(|trace| _ = self.covered.add(trace));
        failures.into_iter().try_for_each(|(text, verdict)| self.record(&text, verdict))
    }

    fn add_parent(&mut self, module: &Module, trace: &Trace, gain: Gain) {
        let has_found = self.shared.options.feedback.sees(gain).is_any();
        let merit =
            Merit { cost: self.cost(trace), rarity: if has_found { self.rarity.now() } else { 1.0 }, children: 0 };
        let Generation { corpus, ordinary, rng, .. } = &mut self.generation;
        let packed = PackedModule::of(module);
        if is_ordinary(module) {
            ordinary.add_parent(packed.clone(), merit, rng);
        }
        corpus.add_parent(packed, merit, rng);
    }

    /// Counts what a file of the corpus or a seed covers.
    pub fn add_coverage(&mut self, coverage: &Coverage) {
        coverage.traces().for_each(|trace| _ = self.covered.add(trace));
    }

    /// Takes in a function of the old corpus, unless it leaves the vocabulary.
    pub fn adopt(&mut self, module: Module, trace: &Trace) {
        if self.shared.findings.vocabulary.admits(&module) {
            let module = Rc::new(module);
            self.submit_to_oracles(&module, trace, true, None);
            self.add_old_parent(&module, trace);
        }
    }

    /// A seed meets every oracle, even if it leaves the vocabulary. It then becomes no parent.
    pub fn adopt_seed(&mut self, module: Module, trace: &Trace) {
        let module = Rc::new(module);
        self.submit_seed(&module, trace);
        if self.shared.findings.vocabulary.admits(&module) {
            self.add_old_parent(&module, trace);
        }
    }

    fn add_old_parent(&mut self, module: &Rc<Module>, trace: &Trace) {
        self.generation.observe(module, trace);
        self.guesses.count_success(module);
        self.add_parent(module, trace, Gain::default());
    }

    pub fn receive_from_other_jobs(&mut self) {
        for discovery in self.job.sync.receive(self.job.rank) {
            let gain = self.covered.add(&discovery.trace);
            if let Some(module) = discovery.module.as_ref().filter(|_| gain.is_any()) {
                let module = Rc::new(module.clone());
                self.generation.observe(&module, &discovery.trace);
                self.add_parent(&module, &discovery.trace, gain);
            }
        }
    }

    fn record(&mut self, text: &str, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Fails(report) => self.recorder.record(Sighting::new(text.as_bytes(), *report)).map(drop),
            // A mutant must be valid, so this is our bug and not LLVM's. The first is saved for a bug report.
            Verdict::Refused(refusal) => {
                self.stats.invalid += 1;
                if self.stats.invalid == 1 {
                    let path = self.job.directory.path().join("invalid.ll");
                    files::write(&path, text)?;
                    warn!("{}, which is a bug in irfuzz", refusal.about(&path));
                }
                Ok(())
            }
            Verdict::Passes | Verdict::Unchecked(_) => Ok(()),
        }
    }

    /// Ends its processes until they are needed again.
    pub fn sleep(&mut self) {
        self.screening.sleep();
        self.recorder.sleep();
        self.pursuit.iter_mut().flat_map(|it| &mut it.comparison).for_each(|comparison| comparison.sleep());
        self.execution.iter_mut().for_each(Execution::sleep);
    }

    /// `elapsed` is the time that this campaign has had.
    pub fn publish(&mut self, elapsed: Duration, activity: Activity) {
        self.stats.seconds = self.seconds_before + elapsed.as_secs_f64();
        self.stats.coverage = self.covered.totals();
        self.stats.focus = self.pursuit.as_ref().map(|pursuit| pursuit.reach(&self.covered));
        self.stats.strategies = stats::yields(&self.generation.mutator);
        let marks = self.listing.clone().and_then(|table| self.covered.marks(table));
        let mut status = self.job.status();
        status.activity = activity;
        status.stats = Some(self.stats.clone());
        status.marks = marks;
    }
}

struct FeedbackShortcuts<'a> {
    feedback: &'a Feedback,
    has_time_for_slow: bool,
}

impl Shortcuts<Input> for FeedbackShortcuts<'_> {
    /// An input that got through instruction selection and reached nothing new would not be kept anyway.
    fn needs_retry(&self, trace: &Trace) -> bool {
        let Feedback { covered, shared, .. } = self.feedback;
        trace.entries.is_empty() || covered.lacks(trace) || shared.options.feedback == FeedbackMode::None
    }

    /// The suspect is compiled alone only if that could add to the findings.
    fn on_suspect(&self, suspect: &Input, trace: &Trace, text: &str, report: &Report) -> SuspectAction {
        let is_known = || self.feedback.recorder.knows(self.feedback.sighting(suspect, trace, text, report.clone()));
        match report.class.is_runaway() {
            true if !self.has_time_for_slow => SuspectAction::Drop,
            false if suspect.origin.is_guess(&trace.entries) || is_known() => SuspectAction::Blame,
            _ => SuspectAction::CompileAlone,
        }
    }
}
