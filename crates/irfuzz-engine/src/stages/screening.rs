//! Puts inputs that compiled to the further oracles, in a job that runs between batches.
//!
//! The oracles take far longer than the sweep, so the function of each of its cells is made again when they are ready
//! for it.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, VecDeque},
    iter, mem,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{
    Llvm,
    job::{self, SlicedJob},
};
use irfuzz_mutate::{CellName, CellTurn, TypeSweep};
use irfuzz_triage::{Artifacts, OracleKind, Provenance, Usage, oracles};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{Arrival, CompiledBatch, Stage};
use crate::{
    Shared,
    examinations::SLICE,
    focus::{Flagged, Relevance},
    packed::PackedModule,
    screener::{Screened, Screener},
    state::State,
    stats::sum_by_name,
    sweep::{CellCheck, SweptCell},
    weights::share,
};

/// This share of the inputs that cover nothing new go to the further oracles too.
const SAMPLED_SHARE: f64 = 0.05;
/// A batch has at most this many inputs. It ends with the one that brings it to this many instructions.
const MOST_INPUTS: usize = 64;
const BATCH_INSTRUCTIONS: usize = 400;
/// This many cells have about as many instructions as another batch.
const BATCH_CELLS: usize = 24;
const LONGEST_BACKLOG: usize = 10_000;
/// One batch in this many is of the sweep's cells, while there are any. The same goes for the seeds.
const PERIOD: u64 = 3;

struct Screening {
    backlog: VecDeque<PackedModule>,
    /// Each seed stays here until it has been screened.
    seeds: VecDeque<PackedModule>,
    /// The cells in the order of their source. A run with a focus leaves the oracles' time to that.
    sweep: Option<TypeSweep>,
    batches: u64,
    /// The job is started when it is first needed.
    job: Option<ScreeningJob>,
    rng: Pcg64Mcg,
}

#[derive(Clone)]
struct ScreenedInput {
    module: Module,
    cell: Option<SweptCell>,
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

pub fn start(_: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let has_sweep = state.generation.directed.is_some() && state.focus.is_none();
    Ok(Some(Box::new(Screening {
        backlog: VecDeque::new(),
        seeds: VecDeque::new(),
        sweep: has_sweep.then(|| TypeSweep::new(&state.generation.mutator, state.job.random_stream("cells").random())),
        batches: 0,
        job: None,
        rng: state.job.random_stream("screening"),
    })))
}

impl Stage for Screening {
    /// With a baseline, the oracles' time is for the inputs that reach what has changed.
    fn see(&mut self, batch: &CompiledBatch, state: &mut State) -> Result<()> {
        for input in &batch.inputs {
            if batch.arrival == Arrival::Seed {
                self.seeds.push_back(PackedModule::of(&input.module));
            } else if input.relevance == Some(Relevance::Rare) || input.is_new && state.shared.fixed.is_none() {
                self.backlog.push_front(PackedModule::of(&input.module));
            } else if self.rng.random_bool(SAMPLED_SHARE) {
                self.backlog.push_back(PackedModule::of(&input.module));
            }
        }
        self.backlog.truncate(LONGEST_BACKLOG);
        Ok(())
    }

    fn see_flagged(&mut self, flagged: &mut Flagged) {
        self.backlog.push_front(PackedModule::of(&flagged.module));
    }

    fn share(&self, state: &State) -> f64 {
        state.shared.options.triage_share * share::SCREENING_PART
    }

    fn step(&mut self, state: &mut State) -> Result<bool> {
        self.run(SLICE, false, state)
    }

    fn check_seeds(&mut self, state: &mut State) -> Result<bool> {
        Ok(self.share(state) > 0.0 && !self.seeds.is_empty() && self.run(Duration::MAX, true, state)?)
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(&Vec::from_iter(self.seeds.iter().chain(&self.backlog)))?)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.backlog = postcard::from_bytes(saved)?;
        Ok(())
    }

    /// A batch that the oracles were in the middle of is not screened, unless it is of seeds.
    fn sleep(&mut self) {
        self.job = None;
    }
}

impl Screening {
    /// Goes on with the current batch, or begins the next. Says whether there was either.
    fn run(&mut self, slice: Duration, prefers_seeds: bool, state: &mut State) -> Result<bool> {
        if self.job.as_ref().is_none_or(|job| job.batch.is_none()) {
            let batch = self.next_batch(prefers_seeds, state)?;
            if batch.inputs.is_empty() {
                return Ok(false);
            }
            let job = self.job.take().map_or_else(|| ScreeningJob::start(state), Ok)?;
            let contents = (batch.inputs.len(), batch.provenance);
            self.job = Some(ScreeningJob { batch: job.batches.send(batch).ok().map(|()| contents), ..job });
        }
        let job = self.job.as_mut().expect("it has just been started");
        if let Some(ended) = job.job.run(slice) {
            self.job = None;
            return ended.map(|()| false);
        }
        if let Ok(unchecked) = job.done.try_recv()
            && let Some((size, provenance)) = job.batch.take()
        {
            let counts = &mut state.stats.inputs;
            counts.audited += size as u64;
            counts.unchecked = sum_by_name(mem::take(&mut counts.unchecked), unchecked);
            self.seeds.drain(..if provenance == Provenance::Seed { size } else { 0 });
        }
        Ok(true)
    }

    fn next_batch(&mut self, prefers_seeds: bool, state: &State) -> Result<ScreeningBatch> {
        self.batches += 1;
        let [for_cells, for_seeds] = [0, 1].map(|turn| self.backlog.is_empty() || self.batches % PERIOD == turn);
        if !self.seeds.is_empty() && (prefers_seeds || for_seeds) {
            return Ok(ScreeningBatch { inputs: batch_from(&self.seeds)?, provenance: Provenance::Seed });
        }
        let cells = if for_cells { self.next_cells(state) } else { Vec::new() };
        if !cells.is_empty() {
            return Ok(ScreeningBatch { inputs: cells, provenance: Provenance::Sweep });
        }
        let inputs = batch_from(&self.backlog)?;
        self.backlog.drain(..inputs.len());
        Ok(ScreeningBatch { inputs, provenance: Provenance::Generated })
    }

    /// Cells that have compiled, and have not been screened.
    fn next_cells(&mut self, State { generation, shared, job, .. }: &State) -> Vec<ScreenedInput> {
        let turn_of = |cell: &CellName| match job.matrix.lock() {
            matrix if matrix.has_passed(cell, CellCheck::Screened) || matrix.has_failed(cell) => CellTurn::Never,
            matrix if matrix.has_passed(cell, CellCheck::Compiled) => CellTurn::Now,
            _ => CellTurn::Later,
        };
        iter::from_fn(|| self.sweep.as_mut()?.next(&generation.mutator, self.rng.random(), turn_of))
            .filter(|(module, _)| shared.findings.vocabulary.admits(module))
            .map(|(module, ticket)| ScreenedInput { module, cell: Some(job.matrix.cell(ticket.name)) })
            .take(BATCH_CELLS)
            .collect()
    }
}

impl ScreeningJob {
    /// The job asks each oracle that the target does not use already and that the backend has.
    fn start(state: &State) -> Result<Self> {
        let (batches, received) = mpsc::channel::<ScreeningBatch>();
        let (report_done, done) = mpsc::channel();
        let shared = Arc::clone(&state.shared);
        let target = state.job.target.clone();
        let job = SlicedJob::new(state.clock(), move || {
            let artifacts = Artifacts::default();
            let mut screeners = Vec::new();
            for kind in oracles::ALL {
                let Some(target) = kind.screening_target(&target) else { continue };
                screeners.extend(Screener::start(kind, &shared, &target, None, &artifacts)?.map(|it| (kind, it)));
            }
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
                batch.inputs.iter().flat_map(|input| &input.cell).for_each(|cell| cell.pass(CellCheck::Screened));
                number += u64::from(batch.provenance == Provenance::Generated);
                let _ = report_done.send(unchecked);
                job::pause();
            }
            Ok(())
        })?;
        Ok(Self { job, batches, done, batch: None })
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
