//! Puts inputs that compiled to the further oracles, in a job that runs between batches.

use std::{
    borrow::Borrow,
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Pause, Target, Trace};
use irfuzz_triage::{
    BaselineJudge, Failure, FindingStore, JobContext, OracleKind, Report, SlicedJob, Usage, applicable, oracles,
};

use crate::{
    Shared,
    batch::{BatchOutcome, BatchRunner, Shortcuts, SuspectAction, ThroughOracle},
    packed::PackedModule,
    sweep::{Stage, SweptCell},
    triage::SLICE,
};

/// A batch has at most this many inputs. It ends with the one that brings it to this many instructions.
const MOST_INPUTS: usize = 64;
const BATCH_INSTRUCTIONS: usize = 400;
const LONGEST_BACKLOG: usize = 10_000;
/// One batch in this many is of the sweep's cells, while there are any.
const SWEEP_PERIOD: u64 = 3;

pub struct Screening {
    shared: Arc<Shared>,
    target: Target,
    pub backlog: VecDeque<PackedModule>,
    /// The next batch of the sweep's cells.
    pub cells: Vec<ScreenedInput>,
    batches: u64,
    /// It is started when it is first needed.
    job: Option<ScreeningJob>,
    spent: Duration,
}

#[derive(Clone)]
pub struct ScreenedInput {
    pub module: Module,
    pub cell: Option<SweptCell>,
}

struct ScreeningJob {
    job: SlicedJob<Result<()>>,
    batches: Sender<Vec<ScreenedInput>>,
    /// Gets the size of each batch that is done.
    done: Receiver<u64>,
    has_batch: bool,
}

impl Borrow<Module> for ScreenedInput {
    fn borrow(&self) -> &Module {
        &self.module
    }
}

impl Screening {
    pub fn new(shared: Arc<Shared>, target: Target) -> Self {
        Self {
            shared,
            target,
            backlog: VecDeque::new(),
            cells: Vec::new(),
            batches: 0,
            job: None,
            spent: Duration::ZERO,
        }
    }

    pub fn submit_first(&mut self, module: &Module) {
        self.backlog.push_front(PackedModule::of(module));
        self.backlog.truncate(LONGEST_BACKLOG);
    }

    pub fn submit_last(&mut self, module: &Module) {
        self.backlog.push_back(PackedModule::of(module));
        self.backlog.truncate(LONGEST_BACKLOG);
    }

    /// Runs a slice if screening has had less than the allowed time so far. Gives the number of inputs that it
    /// finished.
    pub fn run_slice(&mut self, allowed: Duration) -> Result<u64> {
        if self.spent >= allowed {
            return Ok(0);
        }
        let started = Instant::now();
        self.run(SLICE).inspect(|_| self.spent += started.elapsed())
    }

    /// Screens the next batch to its end, so that even the shortest run gives a few seeds to every oracle.
    pub fn screen_one_batch(&mut self) -> Result<u64> {
        self.run(Duration::MAX)
    }

    fn run(&mut self, slice: Duration) -> Result<u64> {
        let mut job = match self.job.take() {
            Some(job) => job,
            None if !self.has_inputs() => return Ok(0),
            None => self.start()?,
        };
        if !job.has_batch && self.has_inputs() {
            job.has_batch = job.batches.send(self.next_batch()?).is_ok();
        }
        if job.has_batch
            && let Some(ended) = job.job.run(slice)
        {
            return ended.map(|()| 0);
        }
        let screened = job.done.try_recv().inspect(|_| job.has_batch = false);
        self.job = Some(job);
        Ok(screened.unwrap_or(0))
    }

    fn has_inputs(&self) -> bool {
        !self.backlog.is_empty() || !self.cells.is_empty()
    }

    fn next_batch(&mut self) -> Result<Vec<ScreenedInput>> {
        self.batches += 1;
        if self.backlog.is_empty() || self.batches.is_multiple_of(SWEEP_PERIOD) && !self.cells.is_empty() {
            return Ok(mem::take(&mut self.cells));
        }
        let mut batch = Vec::new();
        let mut instructions = 0;
        while batch.len() < MOST_INPUTS
            && instructions < BATCH_INSTRUCTIONS
            && let Some(packed) = self.backlog.pop_front()
        {
            let module = packed.unpack()?;
            instructions += module.size();
            batch.push(ScreenedInput { module, cell: None });
        }
        Ok(batch)
    }

    fn start(&self) -> Result<ScreeningJob> {
        let (batches, received) = mpsc::channel::<Vec<ScreenedInput>>();
        let (report_done, done) = mpsc::channel();
        let shared = Arc::clone(&self.shared);
        let target = self.target.clone();
        let job = SlicedJob::new(move |context| {
            let mut screeners = start_screeners(&shared, &target, &context)?;
            let mut number = 0;
            for batch in received {
                for (kind, screener) in &mut screeners {
                    let inputs = inputs_for(kind, &batch, number);
                    let inputs = inputs.filter(|it| shared.findings.vocabulary.admits(&it.module));
                    screener.check(inputs, &shared.findings, |it, report| _ = it.cell.inspect(|it| it.fail(report)))?;
                }
                batch.iter().flat_map(|input| &input.cell).for_each(|cell| cell.pass(Stage::Screened));
                number += u64::from(batch.iter().all(|input| input.cell.is_none()));
                let _ = report_done.send(batch.len() as u64);
                context.wait();
            }
            Ok(())
        })?;
        Ok(ScreeningJob { job, batches, done, has_batch: false })
    }

    /// Ends the oracles' processes. A batch that they were in the middle of is not screened.
    pub fn sleep(&mut self) {
        self.job = None;
    }
}

/// Each oracle that the target does not use already and that the backend has.
fn start_screeners(
    shared: &Shared,
    target: &Target,
    context: &Arc<JobContext>,
) -> Result<Vec<(&'static OracleKind, Screener)>> {
    let mut screeners = Vec::new();
    for kind in oracles::ALL {
        let Some(target) = kind.screening_target(target) else { continue };
        screeners.extend(Screener::start(kind, shared, &target, None, context)?.map(|screener| (kind, screener)));
    }
    Ok(screeners)
}

/// What an oracle gets of the batch with this number. Every oracle gets the sweep's cells.
fn inputs_for(kind: &OracleKind, batch: &[ScreenedInput], number: u64) -> impl Iterator<Item = ScreenedInput> {
    let comparison = if let Usage::Comparison(comparison) = &kind.usage { Some(comparison) } else { None };
    let is_due = comparison.is_none_or(|it| number.is_multiple_of(it.period));
    batch.iter().filter(move |input| is_due || input.cell.is_some()).cloned().map(move |mut input| {
        comparison.inspect(|it| (it.prepare)(&mut input.module));
        input
    })
}

/// One oracle for one target, whose objections become findings.
pub struct Screener {
    compiler: ThroughOracle,
    recorder: Recorder,
    baseline: BaselineJudge,
}

struct Recorder {
    target: Target,
    backend: Backend,
    /// The campaign's own target, if this one is a variant of it.
    varied_from: Option<Target>,
}

impl Screener {
    /// There is none if LLVM refuses the target.
    pub fn start(
        kind: &OracleKind,
        shared: &Shared,
        target: &Target,
        varied_from: Option<&Target>,
        context: &Arc<JobContext>,
    ) -> Result<Option<Self>> {
        let limits = shared.options.mutant_limits;
        let Ok(mut oracle) = applicable((kind.start)(&shared.llvm.with_pause(context.clone()), target, limits))? else {
            return Ok(None);
        };
        let backend = oracle.compiler().backend().clone();
        let recorder = Recorder { target: target.clone(), backend, varied_from: varied_from.cloned() };
        let baseline = BaselineJudge::new(shared.findings.toolchain(), limits, Some(context.clone()));
        Ok(Some(Self { compiler: ThroughOracle { oracle, limits }, recorder, baseline }))
    }

    pub fn backend(&self) -> &Backend {
        &self.recorder.backend
    }

    /// Records the failures, and gives the inputs that pass.
    pub fn check<T: Borrow<Module>>(
        &mut self,
        batch: impl Iterator<Item = T>,
        findings: &FindingStore,
        on_failure: impl Fn(T, &Report),
    ) -> Result<Vec<T>> {
        let mut runner = BatchRunner::new(batch, &self.compiler);
        let mut passed = Vec::new();
        while let Some(outcome) =
            runner.next(&mut self.compiler, &ScreenShortcuts { recorder: &self.recorder, findings })?
        {
            let (input, text, verdict) = match outcome {
                BatchOutcome::Passed { inputs, .. } => {
                    passed.extend(inputs.into_iter().map(|(input, _)| input));
                    continue;
                }
                BatchOutcome::Failed { input, text, verdict, .. } => (Some(input), text, verdict),
                BatchOutcome::FailedTogether { text, verdict } => (None, text, verdict),
                BatchOutcome::NotRetried { .. } | BatchOutcome::Dropped(_) => continue,
            };
            if let Some(report) = verdict.into_report().filter(|report| self.recorder.counts(report)) {
                input.into_iter().for_each(|input| on_failure(input, &report));
                findings.record(self.baseline.judge(self.recorder.failure(&text, report))?)?;
            }
        }
        Ok(passed)
    }
}

impl Recorder {
    /// A further oracle can be much slower than the plain compilation that the input has passed, so a limit that it
    /// breaks says nothing. A variant is a plain compilation.
    fn counts(&self, report: &Report) -> bool {
        self.varied_from.is_some() || !report.class.is_runaway()
    }

    fn failure<'a>(&self, text: &'a str, report: Report) -> Failure<'a> {
        let failure = Failure::new(text.as_bytes(), report, &self.target, &self.backend);
        self.varied_from.iter().fold(failure, Failure::varied_from)
    }
}

struct ScreenShortcuts<'a> {
    recorder: &'a Recorder,
    findings: &'a FindingStore,
}

impl<T> Shortcuts<T> for ScreenShortcuts<'_> {
    fn on_suspect(&self, _: &T, _: &Trace, text: &str, report: &Report) -> SuspectAction {
        if !report.class.is_runaway() && self.findings.knows(&self.recorder.failure(text, report.clone())) {
            SuspectAction::Blame
        } else {
            SuspectAction::CompileAlone
        }
    }
}
