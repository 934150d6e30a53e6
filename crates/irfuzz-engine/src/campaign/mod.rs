//! The fuzzing loop, for one job on one target.

mod cells;
mod checkpoint;
mod comparison;
mod dispatch;
mod execution;
mod feedback;
mod guesses;
mod job;
mod loading;
mod objects;
mod pursuit;
mod saving;
mod screener;
mod screening;
mod seed_progress;
mod sync;
mod variant_choice;
mod variants;

use std::{
    cell::RefCell,
    mem,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_llvm::{Emit, Instrumentation, Worker};
use irfuzz_mutate::{OperationSet, TypeSweep};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tracing::warn;

use self::{
    cells::CellFeeder, comparison::BuildComparison, feedback::Feedback, loading::Loader, objects::ObjectSampler,
    pursuit::Pursuit, variants::Variants,
};
pub use self::{
    job::{Activity, FuzzJob},
    sync::CorpusSync,
};
use crate::{
    Shared,
    batch::{BatchOutcome, BatchRunner, Direct},
    clock::{Pace, Stopwatch},
    corpus::Corpus,
    coverage::Covered,
    focus::{FocusReach, Leads},
    marks,
    options::{FeedbackMode, Options},
    setup::{self, Setup},
    sources::{
        Builds, Constraints, Directed, FocusedPatterns, Generation, Imports, Instructions, LeadMutants, Mutation,
        NamesakeSource, Optimiser, Ordinary, Source, SourceScheduler, SweepSource,
    },
    sweep::Stage,
    triage::{Credit, TriageTime},
};

/// How often the job's status gets the campaign's coverage. It gets the count of inputs at once.
const STATUS_PERIOD: Duration = Duration::from_millis(500);
/// How often the memory that jobs and batches have freed is given back to the system.
const RELEASE_PERIOD: Duration = Duration::from_secs(10);
/// Of the triage share, this part is for the further oracles, and the rest for examining findings.
const SCREENING_PART: f64 = 1.0 / 3.0;
/// This part of it may go to samples that are less likely to be new bugs.
const SPARE_PART: f64 = 1.0 / 3.0;
/// Near the end of a run, findings are examined whatever their share, so that few are left when the time is up. That
/// last stretch is this part of the campaign's time, up to a limit.
const CATCH_UP_SHARE: f64 = 0.15;
const LONGEST_CATCH_UP: Duration = Duration::from_secs(180);
/// At most this share of the time goes to finding out whether slow inputs finish. A slow input that is skipped is not
/// lost: a real hang is generated again, and is confirmed then.
const SLOW_SHARE: f64 = 0.04;
/// That begins only after this time, since one such input can take longer than the whole start of a campaign.
const SLOW_DELAY: Duration = Duration::from_secs(5);
/// Until some inputs have compiled, each failure has the next process hit every breakpoint again. So a batch has at
/// most this many more inputs than have compiled so far.
const FIRST_BATCH: u64 = 3;

/// How long a campaign may go on before another gets the core.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub time: Duration,
    pub runs: u64,
}

pub struct Campaign {
    shared: Arc<Shared>,
    sources: SourceScheduler,
    compiler: Direct<Worker>,
    feedback: Feedback,
    variants: Variants,
    /// There is none unless the run aims at functions, and the backend writes objects.
    objects: Option<ObjectSampler>,
    /// There is none without a sweep, or when the oracles' time is for a focus.
    cells: Option<CellFeeder>,
    /// The time of its turns.
    stopwatch: Stopwatch,
    /// The part of that time which went to examining findings.
    triage_time: TriageTime,
    status_pace: Pace,
    release_pace: Pace,
    /// How long its old corpus took to replay.
    pub replay_time: Duration,
}

impl Campaign {
    /// Starts LLVM, replays the corpus and loads the seeds. There is no campaign if the run ends during the replay.
    pub fn load(shared: &Arc<Shared>, job: &Arc<FuzzJob>) -> Result<Option<Self>> {
        job.status().activity = Activity::Starting;
        let mut setup = Setup::new(job.target.clone(), shared.llvm.clone())?;
        let mut worker = setup.rearming(&shared.focus.as_ref().map(|it| it.rearmed_blocks()).unwrap_or_default())?;
        let mut feedback = prepare_feedback(shared, job, &mut setup, &mut worker)?;
        let mut reader = setup.plain;
        reader.limits = shared.options.file_limits;
        worker.limits = shared.options.file_limits;

        let mut loader = Loader { reader: &mut reader, worker: &mut worker, feedback: &mut feedback };
        let started = Instant::now();
        let Some(unreplayed) = loader.replay_corpus()? else { return Ok(None) };
        let replay_time = started.elapsed();
        shared.clock.start();
        let mut stopwatch = Stopwatch::default();
        stopwatch.start();
        loader.load_seeds()?;
        stopwatch.stop();

        let aims_at_functions = feedback.pursuit.as_ref().is_some_and(Pursuit::has_functions);
        let objects = (aims_at_functions && reader.can_emit(Emit::Object)?).then(ObjectSampler::default);
        job.matrix.keep_to(shared.findings.toolchain().identity());
        let Generation { mutator, directed, rng, .. } = &mut feedback.generation;
        directed.iter_mut().for_each(|generator| generator.shuffle(rng.random()));
        let sweep = directed.is_some().then(|| TypeSweep::new(mutator, rng.random()));
        let cells = sweep.as_ref().filter(|_| shared.focus.is_none()).map(|it| CellFeeder(it.clone()));
        let mut sources = generating_sources(shared, job, sweep, &mut feedback.generation)?;
        sources.extend(feedback.pursuit.iter().flat_map(focused_sources));
        sources.push(Box::new(Imports::new(Arc::clone(shared), &job.target, job.directory.path(), reader, unreplayed)));
        Ok(Some(Self {
            shared: Arc::clone(shared),
            sources: SourceScheduler::new(sources),
            compiler: Direct::new(worker, shared.options.mutant_limits),
            variants: Variants::new(Arc::clone(shared), job.target.clone()),
            triage_time: TriageTime::default(),
            status_pace: Pace::every(STATUS_PERIOD),
            release_pace: Pace::every(RELEASE_PERIOD),
            objects,
            cells,
            feedback,
            stopwatch,
            replay_time,
        }))
    }

    /// Fuzzes one batch after another, with a slice of the other work between them. Gives the number of inputs.
    pub fn fuzz(&mut self, turn: Turn) -> Result<u64> {
        let started = Instant::now();
        let runs_before = self.feedback.stats.runs;
        self.stopwatch.start();
        self.publish();
        let mut runs = 0;
        while !self.shared.clock.is_over() && started.elapsed() < turn.time && runs < turn.runs {
            let batch_started = Instant::now();
            self.feedback.receive_from_other_jobs();
            self.fuzz_batch(turn.runs - runs)?;
            self.feedback.compare_with_baseline(self.stopwatch.elapsed())?;
            self.feedback.execute_if_due()?;
            self.run_slices(batch_started.elapsed())?;
            if self.status_pace.is_due() {
                self.publish();
            }
            if self.release_pace.is_due() {
                irfuzz_llvm::release_free_memory();
            }
            runs = self.feedback.stats.runs - runs_before;
        }
        self.feedback.execute_waiting()?;
        self.stopwatch.stop();
        self.publish();
        Ok(runs)
    }

    /// Makes a batch from the source whose turn it is, compiles it, and learns from each outcome.
    fn fuzz_batch(&mut self, most_inputs: u64) -> Result<()> {
        let started = Instant::now();
        let (source, size) = self.sources.next();
        let inputs = self.feedback.draw(source, size.min(most_inputs).min(self.compiler.passed + FIRST_BATCH))?;
        let mut runner = BatchRunner::new(inputs, &self.compiler);
        loop {
            let has_time_for_slow =
                self.compiler.slow_time < self.stopwatch.elapsed().saturating_sub(SLOW_DELAY).mul_f64(SLOW_SHARE);
            let Some(outcome) = runner.next(&mut self.compiler, &self.feedback.shortcuts(has_time_for_slow))? else {
                break;
            };
            if let (BatchOutcome::Passed { inputs, text, .. }, Some(objects)) = (&outcome, &mut self.objects) {
                objects.sample(inputs, text, &mut self.compiler.compiler, &mut self.feedback)?;
            }
            self.feedback.process(outcome, &mut self.compiler)?;
        }
        let batch = self.feedback.finish_batch(source);
        self.sources.record(batch, self.shared.options.costing.of_batch(batch.tried, started.elapsed()));
        Ok(())
    }

    /// Gives slices to each kind of work that has had less than its share of the time.
    fn run_slices(&mut self, batch_time: Duration) -> Result<()> {
        let options = self.shared.options;
        if options.triage_share > 0.0 {
            let started = Instant::now();
            // One slice for each batch would fall behind when a batch has run a slow program.
            while self.examine_for_a_slice(batch_time)? && started.elapsed() < batch_time {}
            let allowed = self.stopwatch.elapsed().mul_f64(options.triage_share * SCREENING_PART);
            self.cells.iter_mut().for_each(|cells| cells.feed(&mut self.feedback));
            self.feedback.screening.run_slice(allowed, &mut self.feedback.stats)?;
        }
        self.feedback.compact_if_due(self.stopwatch.elapsed(), &mut self.compiler)?;
        if options.vary {
            self.variants.run_slice(
                self.stopwatch.elapsed(),
                &mut self.feedback.generation,
                &mut self.feedback.stats,
            )?;
        }
        Ok(())
    }

    /// Says whether the triage share paid for any work.
    fn examine_for_a_slice(&mut self, batch_time: Duration) -> Result<bool> {
        let Shared { options, clock, findings, triage, .. } = &*self.shared;
        let elapsed = self.stopwatch.elapsed();
        let allowed = elapsed.mul_f64(options.triage_share);
        let is_ending = clock.left() < elapsed.mul_f64(CATCH_UP_SHARE).min(LONGEST_CATCH_UP);
        let TriageTime { all, spare } = self.triage_time;
        let credit = if findings.awaits_first_regression() {
            Credit::ForUrgent
        } else if is_ending {
            Credit::ForAll
        } else if all + allowed.mul_f64(SCREENING_PART) >= allowed {
            Credit::None
        } else if spare > allowed.mul_f64(SPARE_PART) {
            Credit::ForUrgent
        } else {
            Credit::ForAll
        };
        let spent = triage.run_slice(findings, clock.left(), credit, batch_time)?;
        self.triage_time.all += spent.all;
        self.triage_time.spare += spent.spare;
        Ok(!spent.all.is_zero())
    }

    /// The coverage that a second has brought lately.
    pub fn recent_gain(&self) -> f64 {
        self.sources.worth_a_second
    }

    /// How much of the run's focus concerns its target.
    pub fn stake(&self) -> usize {
        let both = self.shared.focus.as_ref().zip(self.feedback.stats.focus.as_ref());
        both.map_or(0, |(focus, reach)| focus.stake(reach, &self.compiler.compiler.backend().name))
    }

    /// Ends its processes until its next turn.
    pub fn sleep(&mut self) {
        self.compiler.compiler.sleep();
        self.sources.sleep();
        self.feedback.sleep();
        self.variants.sleep();
    }

    /// Leaves a checkpoint. Without one nothing is lost but the time to replay the corpus.
    pub fn unload(mut self) {
        // The exit status must not depend on whether there was time for a seed.
        if self.shared.gate.is_some() {
            if let Err(error) = self.feedback.check_waiting_seeds() {
                self.shared.note_trouble(format!("not every seed was checked: {error:#}"));
            }
            self.publish();
        }
        if let Err(error) = checkpoint::save(&mut self.feedback) {
            warn!("{error:#}");
        }
    }

    fn publish(&mut self) {
        self.feedback.stats.sources = self.sources.yields();
        self.feedback.publish(self.stopwatch.elapsed(), Activity::Fuzzing);
        if let Some(FocusReach { functions, .. }) = &self.feedback.stats.focus {
            let unreached: Vec<_> = functions.iter().filter(|it| !it.is_reached()).map(|it| it.name.clone()).collect();
            self.sources.unreached_share = unreached.len() as f64 / functions.len().max(1) as f64;
            self.feedback.generation.unreached = unreached;
        }
    }
}

/// Finds out what the target accepts and which patterns it has.
fn prepare_feedback(
    shared: &Arc<Shared>,
    job: &Arc<FuzzJob>,
    setup: &mut Setup,
    worker: &mut Worker,
) -> Result<Feedback> {
    let Options { operations, feedback, .. } = shared.options;
    let limits = mem::replace(&mut setup.plain.limits, shared.options.mutant_limits);
    let mut mutator = setup.mutator(operations)?;
    setup.plain.limits = limits;
    let catalogue = setup::catalogue_or_warn(worker);
    let aims = feedback == FeedbackMode::All && operations == OperationSet::All;
    let directed = aims.then(|| setup.directed_generator(&mut mutator, worker, catalogue.clone())).transpose()?;
    let listing =
        catalogue.as_ref().map(|it| marks::save_listing(&shared.directory, worker.backend(), it)).transpose()?;

    // A campaign that is loaded again must not make the same mutants again.
    let runs_before = job.status().stats.as_ref().map_or(0, |stats| stats.runs);
    let rng = Pcg64Mcg::seed_from_u64(job.seed ^ runs_before.rotate_left(16));
    let generation = Generation {
        mutator,
        directed,
        corpus: Corpus::default(),
        ordinary: Corpus::default(),
        leads: Leads::default(),
        unreached: Vec::new(),
        failures: Vec::new(),
        rng,
    };
    let backend = worker.backend();
    let mut feedback =
        Feedback::new(shared, job, backend, generation, Covered::new(backend, catalogue.clone()), listing)?;
    if job.rank == 0 && runs_before == 0 {
        feedback.recorder.record_samples(mem::take(&mut setup.failed_samples))?;
    }
    if let Some(focus) = &shared.focus {
        let patterns = focus.patterns(&shared.llvm, &job.target, catalogue.as_deref())?;
        let comparison = BuildComparison::start(shared, &job.target, focus.includes_set_up(&worker.set_up_blocks))?;
        let pursuit = feedback.pursuit.insert(Pursuit::new(focus, &backend.name, catalogue, patterns, comparison));
        pursuit.count_entered(&worker.set_up_blocks);
    }
    Ok(feedback)
}

fn focused_sources(pursuit: &Pursuit) -> Vec<Box<dyn Source>> {
    let is_broad = pursuit.is_broad();
    let mut sources: Vec<Box<dyn Source>> = vec![Box::new(LeadMutants { is_broad }), Box::new(NamesakeSource)];
    if !pursuit.patterns.is_empty() {
        sources.push(Box::new(FocusedPatterns { patterns: pursuit.patterns.clone(), is_broad }));
    }
    sources
}

fn generating_sources(
    shared: &Shared,
    job: &FuzzJob,
    sweep: Option<TypeSweep>,
    generation: &mut Generation,
) -> Result<Vec<Box<dyn Source>>> {
    let mut sources: Vec<Box<dyn Source>> = vec![Box::new(Mutation)];
    if generation.directed.is_some() {
        let patterns = if shared.options.execute { Directed::UncheckedPatterns } else { Directed::Patterns };
        sources.extend([patterns, Directed::Operations].map(|it| Box::new(it) as _));
    }
    if let Some(sweep) = sweep {
        let goal = if shared.options.execute { Stage::Executed } else { Stage::Compiled };
        // What matters to a focus is what the cells reach, and not whether they have compiled before.
        sources.push(Box::new(SweepSource::new(sweep, job.matrix.clone(), shared.focus.is_none().then_some(goal))));
    }
    if shared.options.operations == OperationSet::All {
        let mut worker = Worker::start(&shared.llvm, &job.target, Instrumentation::Off)?;
        worker.limits = shared.options.mutant_limits;
        if worker.backend().name == "X86" {
            sources.push(Box::new(Instructions::in_intel_syntax(&shared.llvm, &job.target, worker.limits)?));
        }
        let worker = Rc::new(RefCell::new(worker));
        sources.push(Box::new(Ordinary));
        sources.push(Box::new(Instructions::new(Rc::clone(&worker))));
        sources.push(Box::new(Optimiser::new(worker)));
        sources.push(Box::new(Builds::default()));
        sources.push(Box::new(Constraints::new(generation)));
    }
    Ok(sources)
}
