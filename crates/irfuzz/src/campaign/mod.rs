//! The fuzzing loop.

mod batch;
mod chores;
mod intake;
mod lanes;

use std::{
    mem,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Failure, Limits, Target, Trace, Worker};
use irfuzz_mutate::{Aimer, Mutant, Mutator, OperationSet, Shot, Verdict};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use self::{
    batch::{Input, Origin},
    chores::Chores,
    lanes::{Harvest, Lanes, Source},
};
use crate::{
    corpus::Corpus,
    coverage::Covered,
    findings::Docket,
    progress::{Pace, Progress},
    setup::{self, Setup},
    stats::{self, Stats, Yield},
    store::Store,
};

/// The share of mutants that are made from nothing. They are the smallest, and so the fastest.
const FRESH: f64 = 0.25;
const SAVE_PERIOD: Duration = Duration::from_secs(10);

/// When to stop.
pub struct Budget {
    pub time: Option<Duration>,
    pub runs: Option<u64>,
    pub interrupted: Arc<AtomicBool>,
}

/// What steers a campaign. Whichever it is, each input that covers something new is saved.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Feedback {
    /// Branches and the matcher table, with inputs aimed at its patterns
    All,
    /// Branches alone, as in the paper's IRFuzzer_bare
    Branches,
    /// Nothing: parents are drawn at random
    None,
}

pub struct Options {
    pub seed: u64,
    pub operations: OperationSet,
    pub feedback: Feedback,
    pub budget: Budget,
    /// For one mutant.
    pub limits: Limits,
    /// Of the time, from 0 to 1.
    pub triage_share: f64,
}

pub struct Campaign {
    pub store: Store,
    pub findings: Docket,
    /// Counts this run alone.
    pub stats: Stats,
    earlier: Stats,
    target: Target,
    worker: Worker,
    chores: Chores,
    mutator: Mutator,
    aimer: Option<Aimer>,
    feedback: Feedback,
    lanes: Lanes,
    /// Of the batch in progress.
    harvest: Harvest,
    limits: Limits,
    corpus: Corpus,
    covered: Covered,
    rng: Pcg64Mcg,
    budget: Budget,
    started: Instant,
    progress: Progress,
    saving: Pace,
}

impl Campaign {
    pub fn new(setup: &mut Setup, store: Store, options: Options) -> Result<Self> {
        let Options { seed, operations, feedback, budget, limits, triage_share } = options;
        let (earlier, mut mutator, mut worker) =
            (Stats::load(&store)?, setup.mutator(operations)?, setup.instrumented()?);
        let catalogue = setup::catalogue_or_warn(&mut worker);
        let aims = feedback == Feedback::All && operations == OperationSet::All;
        let aimer = aims.then(|| setup.aimer(&mut mutator, &mut worker, catalogue.clone())).transpose()?;
        let sources =
            if aims { &[Source::Mutants, Source::Patterns, Source::Operations][..] } else { &[Source::Mutants] };
        let target = &setup.target;
        let version = worker.backend().version;
        let (llc_args, llvm_version) = (target.llc_args(), version.to_string());
        Ok(Self {
            findings: Docket::open(store.findings(), worker.backend())?,
            chores: Chores::new(setup.llvm.clone(), triage_share),
            target: target.clone(),
            stats: Stats { target: target.to_string(), llc_args, llvm_version, seed, ..Stats::default() },
            covered: Covered::new(worker.backend(), catalogue),
            lanes: Lanes::new(sources),
            harvest: Harvest::default(),
            corpus: Corpus::default(),
            // A resumed campaign must not make the same mutants again.
            rng: Pcg64Mcg::seed_from_u64(seed ^ earlier.runs.rotate_left(32)),
            started: Instant::now(),
            progress: Progress::new(),
            saving: Pace::every(SAVE_PERIOD),
            store,
            earlier,
            worker,
            mutator,
            aimer,
            feedback,
            limits,
            budget,
        })
    }

    /// Makes a batch of inputs, compiles it, and keeps those that cover something new, until the budget is spent.
    pub fn fuzz(&mut self) -> Result<()> {
        while !self.is_over() && self.runs_left() > 0 {
            let (lane, started) = (self.lanes.next(), Instant::now());
            let (source, size) = (lane.source, lane.batch_size().min(self.runs_left()));
            let inputs: Vec<_> = (0..size).map_while(|_| self.make(source)).collect();
            self.harvest.tried = inputs.len() as u64;
            self.try_batch(inputs)?;
            self.stats.runs += self.harvest.tried;
            self.lanes.record(source, mem::take(&mut self.harvest), started.elapsed());
            self.do_chores()?;
            self.tick()?;
        }
        self.finish_chores()?;
        self.progress.clear();
        self.save()
    }

    fn make(&mut self, source: Source) -> Option<Input> {
        let seed = self.rng.random();
        let Shot { module, aim } = match source {
            Source::Mutants => return Some(self.mutant(seed)),
            Source::Patterns => self.aimer.as_mut()?.at_pattern(&self.mutator, seed)?,
            Source::Operations => self.aimer.as_mut()?.at_operation(&self.mutator, seed)?,
        };
        Some(Input { module, origin: Origin::Aimed(aim) })
    }

    fn mutant(&mut self, seed: u64) -> Input {
        let parent = if self.rng.random_bool(FRESH) { None } else { self.corpus.parent(&mut self.rng) };
        let parent = parent.unwrap_or_else(|| self.mutator.dialect().empty_module());
        let Mutant { module, choices } = self.mutator.mutate(parent, self.corpus.any(&mut self.rng), seed);
        Input { module, origin: Origin::Mutated(choices) }
    }

    fn learn(&mut self, origin: Origin, verdict: Verdict, entries: &[u32]) {
        match (origin, &mut self.aimer) {
            (Origin::Mutated(choices), _) => self.mutator.learn(&choices, verdict),
            (Origin::Aimed(aim), Some(aimer)) => aimer.learn(aim, verdict, entries),
            (Origin::Aimed(_), None) => {}
        }
    }

    fn observe(&mut self, module: &Rc<Module>, trace: &Trace) {
        if let Some(aimer) = &mut self.aimer {
            aimer.observe(&self.mutator, module, &trace.entries);
        }
    }

    fn record(&mut self, input: &[u8], failure: &Failure) -> Result<()> {
        self.findings.record(input, failure, &self.target)
    }

    fn save_to_corpus(&mut self, text: &str) -> Result<()> {
        self.stats.corpus += usize::from(self.store.add_to_corpus(text)?);
        Ok(())
    }

    fn runs_left(&self) -> u64 {
        self.budget.runs.map_or(u64::MAX, |most| most.saturating_sub(self.stats.runs))
    }

    fn is_over(&self) -> bool {
        self.budget.interrupted.load(Ordering::Relaxed)
            || self.budget.time.is_some_and(|time| self.started.elapsed() >= time)
    }

    fn tick(&mut self) -> Result<()> {
        if self.progress.pace.is_due() {
            self.update_stats();
            let Stats { seconds, runs, corpus, coverage, .. } = self.stats;
            self.progress.show(&format!(
                "{}  {runs} runs ({:.0}/s)  table {:.2}%{}  blocks {}  corpus {corpus}  findings {}",
                humantime::format_duration(Duration::from_secs(seconds as u64)),
                runs as f64 / seconds,
                coverage.table_percent(),
                coverage.pattern_percent().map(|share| format!("  patterns {share:.1}%")).unwrap_or_default(),
                coverage.blocks,
                self.findings.met().filter(|(_, finding)| finding.is_bug()).count(),
            ));
        }
        if self.saving.is_due() { self.save() } else { Ok(()) }
    }

    fn update_stats(&mut self) {
        self.stats.seconds = self.started.elapsed().as_secs_f64();
        self.stats.coverage = self.covered.totals();
        self.stats.strategies = stats::yields(&self.mutator);
        let of_lane = |lane: &lanes::Lane| {
            let Harvest { tried, found, failed, .. } = lane.total;
            Yield { name: lane.source.to_string(), tried, found, failed }
        };
        self.stats.sources = self.lanes.0.iter().map(of_lane).collect();
    }

    fn save(&mut self) -> Result<()> {
        self.update_stats();
        self.findings.flush()?;
        self.stats.after(&self.earlier).save(&self.store)
    }
}
