//! Puts inputs that compiled to the further oracles, in a job that runs between batches.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, VecDeque},
    mem,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Pause, Target};
use irfuzz_triage::{JobContext, OracleKind, Provenance, SlicedJob, Usage, oracles};

use super::screener::{Screened, Screener};
use crate::{
    Shared,
    packed::PackedModule,
    stats::{Stats, sum_by_name},
    sweep::{Stage, SweptCell},
    triage::SLICE,
};

/// A batch has at most this many inputs. It ends with the one that brings it to this many instructions.
const MOST_INPUTS: usize = 64;
const BATCH_INSTRUCTIONS: usize = 400;
const LONGEST_BACKLOG: usize = 10_000;
/// One batch in this many is of the sweep's cells, while there are any. The same goes for the seeds.
const PERIOD: u64 = 3;

pub struct Screening {
    shared: Arc<Shared>,
    target: Target,
    pub backlog: VecDeque<PackedModule>,
    /// Each stays here until it has been screened.
    pub seeds: VecDeque<PackedModule>,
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

struct ScreeningBatch {
    inputs: Vec<ScreenedInput>,
    provenance: Provenance,
}

struct ScreeningJob {
    job: SlicedJob<Result<()>>,
    batches: Sender<ScreeningBatch>,
    /// For each batch that is done, gets how many inputs each oracle could not judge.
    done: Receiver<BTreeMap<String, u64>>,
    /// The size and the provenance of the batch that it is working on.
    batch: Option<(usize, Provenance)>,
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
            seeds: VecDeque::new(),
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

    pub fn submit_seed(&mut self, module: &Module) {
        self.seeds.push_back(PackedModule::of(module));
    }

    pub fn has_seeds(&self) -> bool {
        !self.seeds.is_empty()
    }

    /// Runs a slice if screening has had less than the allowed time so far.
    pub fn run_slice(&mut self, allowed: Duration, stats: &mut Stats) -> Result<()> {
        if self.spent >= allowed {
            return Ok(());
        }
        let started = Instant::now();
        self.run(SLICE, false, stats).inspect(|()| self.spent += started.elapsed())
    }

    /// Screens a batch to its end. It is one of seeds, unless another has begun.
    pub fn screen_one_batch(&mut self, stats: &mut Stats) -> Result<()> {
        self.run(Duration::MAX, true, stats)
    }

    fn run(&mut self, slice: Duration, prefers_seeds: bool, stats: &mut Stats) -> Result<()> {
        let mut job = match self.job.take() {
            Some(job) => job,
            None if !self.has_inputs() => return Ok(()),
            None => self.start()?,
        };
        if job.batch.is_none() && self.has_inputs() {
            let batch = self.next_batch(prefers_seeds)?;
            let contents = (batch.inputs.len(), batch.provenance);
            job.batch = job.batches.send(batch).ok().map(|()| contents);
        }
        if job.batch.is_some()
            && let Some(ended) = job.job.run(slice)
        {
            return ended;
        }
        if let Ok(unchecked) = job.done.try_recv()
            && let Some((size, provenance)) = job.batch.take()
        {
            stats.audited += size as u64;
            stats.unchecked = sum_by_name(mem::take(&mut stats.unchecked), unchecked);
            self.seeds.drain(..if provenance == Provenance::Seed { size } else { 0 });
        }
        self.job = Some(job);
        Ok(())
    }

    fn has_inputs(&self) -> bool {
        !self.backlog.is_empty() || !self.cells.is_empty() || self.has_seeds()
    }

    fn next_batch(&mut self, prefers_seeds: bool) -> Result<ScreeningBatch> {
        self.batches += 1;
        let is_turn = |remainder| self.backlog.is_empty() || self.batches % PERIOD == remainder;
        if self.has_seeds() && (prefers_seeds || is_turn(1)) {
            return Ok(ScreeningBatch { inputs: batch_from(&self.seeds)?, provenance: Provenance::Seed });
        }
        if is_turn(0) && !self.cells.is_empty() {
            return Ok(ScreeningBatch { inputs: mem::take(&mut self.cells), provenance: Provenance::Sweep });
        }
        let inputs = batch_from(&self.backlog)?;
        self.backlog.drain(..inputs.len());
        Ok(ScreeningBatch { inputs, provenance: Provenance::Generated })
    }

    fn start(&self) -> Result<ScreeningJob> {
        let (batches, received) = mpsc::channel::<ScreeningBatch>();
        let (report_done, done) = mpsc::channel();
        let shared = Arc::clone(&self.shared);
        let target = self.target.clone();
        let job = SlicedJob::new(move |context| {
            let mut screeners = start_screeners(&shared, &target, &context)?;
            let mut number = 0;
            for batch in received {
                let mut unchecked = BTreeMap::new();
                for (kind, screener) in &mut screeners {
                    for (input, result) in screener.check(batch.inputs_for(kind, number, &shared), batch.provenance)? {
                        match result {
                            Screened::Passed => {}
                            Screened::Unchecked => *unchecked.entry(kind.name.into()).or_default() += 1,
                            Screened::Failed(report) => input.cell.iter().for_each(|cell| cell.fail(&report)),
                        }
                    }
                }
                batch.inputs.iter().flat_map(|input| &input.cell).for_each(|cell| cell.pass(Stage::Screened));
                number += u64::from(batch.provenance == Provenance::Generated);
                let _ = report_done.send(unchecked);
                context.wait();
            }
            Ok(())
        })?;
        Ok(ScreeningJob { job, batches, done, batch: None })
    }

    /// Ends the oracles' processes. A batch that they were in the middle of is not screened, unless it is of seeds.
    pub fn sleep(&mut self) {
        self.job = None;
    }
}

/// A batch from the front of a queue.
fn batch_from(queue: &VecDeque<PackedModule>) -> Result<Vec<ScreenedInput>> {
    let mut batch = Vec::new();
    let mut instructions = 0;
    for packed in queue.iter().take(MOST_INPUTS) {
        let module = packed.unpack()?;
        instructions += module.size();
        batch.push(ScreenedInput { module, cell: None });
        if instructions >= BATCH_INSTRUCTIONS {
            break;
        }
    }
    Ok(batch)
}

/// Each oracle that the target does not use already and that the backend has.
fn start_screeners(
    shared: &Arc<Shared>,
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

impl ScreeningBatch {
    /// What an oracle gets of it. `number` counts the batches of generated inputs, of which some oracles skip some.
    fn inputs_for(&self, kind: &OracleKind, number: u64, shared: &Shared) -> impl Iterator<Item = ScreenedInput> {
        let comparison = if let Usage::Comparison(comparison) = &kind.usage { Some(comparison) } else { None };
        let is_due =
            self.provenance != Provenance::Generated || comparison.is_none_or(|it| number.is_multiple_of(it.period));
        let prepared = self.inputs.iter().filter(move |_| is_due).cloned().map(move |mut input| {
            comparison.inspect(|it| (it.prepare)(&mut input.module));
            input
        });
        prepared.filter(|input| self.provenance == Provenance::Seed || shared.findings.vocabulary.admits(&input.module))
    }
}
