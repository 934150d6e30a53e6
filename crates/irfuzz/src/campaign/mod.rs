//! The fuzzing loop.

mod intake;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_llvm::{Limits, Outcome, Run, Worker};
use irfuzz_mutate::{Mutant, Mutator, Verdict};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    corpus::Corpus,
    coverage::Covered,
    findings::Findings,
    progress::{Pace, Progress},
    setup::Setup,
    stats::{self, Stats},
    store::{self, Store},
};

/// The share of inputs that are made from nothing. They are the smallest, and so the fastest.
const FRESH: f64 = 0.25;
const SAVE_PERIOD: Duration = Duration::from_secs(10);

/// When to stop.
pub struct Budget {
    pub time: Option<Duration>,
    pub runs: Option<u64>,
    pub interrupted: Arc<AtomicBool>,
}

pub struct Campaign {
    pub store: Store,
    pub findings: Findings,
    /// Counts this run alone.
    pub stats: Stats,
    earlier: Stats,
    worker: Worker,
    mutator: Mutator,
    corpus: Corpus,
    covered: Covered,
    rng: Pcg64Mcg,
    budget: Budget,
    started: Instant,
    progress: Progress,
    saving: Pace,
}

impl Campaign {
    pub fn new(setup: &Setup, store: Store, mutator: Mutator, seed: u64, budget: Budget) -> Result<Self> {
        let (earlier, worker, target) = (Stats::load(&store)?, setup.instrumented()?, &setup.target);
        let version = worker.backend().version;
        let (llc_args, llvm_version) = (target.llc_args(), version.to_string());
        Ok(Self {
            findings: Findings::new(store.findings(), target, version),
            stats: Stats { target: target.to_string(), llc_args, llvm_version, seed, ..Stats::default() },
            covered: Covered::new(worker.backend()),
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
            budget,
        })
    }

    /// Mutates an input, compiles it, and keeps it if it covers something new, until the budget is spent.
    pub fn fuzz(&mut self, limits: Limits) -> Result<()> {
        self.worker.limits = limits;
        while !self.is_over() && self.budget.runs.is_none_or(|most| self.stats.runs < most) {
            let Mutant { module, choices } = self.next_mutant();
            let text = module.to_string();
            let Run { outcome, coverage } = self.worker.compile(text.as_bytes())?;
            let verdict = match outcome {
                Outcome::Done(()) if self.covered.add(&coverage) => self.keep(&text).map(|()| Verdict::NewCoverage)?,
                Outcome::Done(()) => Verdict::NothingNew,
                Outcome::Failed(failure) => {
                    self.stats.failures += 1;
                    self.findings.record(text.as_bytes(), &failure).map(|_| Verdict::Failed)?
                }
                Outcome::Invalid(message) => self.own_up(&text, &message).map(|()| Verdict::Failed)?,
            };
            self.mutator.learn(&choices, verdict);
            self.stats.runs += 1;
            self.tick()?;
        }
        self.progress.clear();
        self.save()
    }

    fn next_mutant(&mut self) -> Mutant {
        let seed = self.rng.random();
        let parent = if self.rng.random_bool(FRESH) { None } else { self.corpus.parent(&mut self.rng) };
        let parent = parent.unwrap_or_else(|| self.mutator.dialect().empty_module());
        self.mutator.mutate(parent, self.corpus.any(&mut self.rng), seed)
    }

    /// Reading the text back gives a module without the remains of deleted instructions.
    fn keep(&mut self, text: &str) -> Result<()> {
        if self.store.add_to_corpus(text)? {
            self.corpus.add(irfuzz_ir::parse(text)?);
        }
        Ok(())
    }

    /// A mutant must be valid, so one that is not is our bug and not LLVM's. The first is saved for a report.
    fn own_up(&mut self, text: &str, message: &str) -> Result<()> {
        self.stats.invalid += 1;
        if self.stats.invalid == 1 {
            let path = self.store.target_file("invalid.ll");
            store::write(&path, text)?;
            let cause = message.lines().next().unwrap_or_default();
            self.progress.note(&format!("warning: LLVM rejects {}, which is a bug in irfuzz: {cause}", path.display()));
        }
        Ok(())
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
                "{}  {runs} runs ({:.0}/s)  table {:.2}%  blocks {}  corpus {corpus}  findings {}",
                humantime::format_duration(Duration::from_secs(seconds as u64)),
                runs as f64 / seconds,
                coverage.table_percent(),
                coverage.blocks,
                self.findings.bugs().count(),
            ));
        }
        if self.saving.is_due() { self.save() } else { Ok(()) }
    }

    fn update_stats(&mut self) {
        self.stats.seconds = self.started.elapsed().as_secs_f64();
        self.stats.corpus = self.corpus.len();
        self.stats.coverage = self.covered.totals();
        self.stats.strategies = stats::yields(&self.mutator);
    }

    fn save(&mut self) -> Result<()> {
        self.update_stats();
        self.findings.flush()?;
        self.stats.after(&self.earlier).save(&self.store)
    }
}
