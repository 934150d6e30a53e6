//! What a campaign is given: what all the jobs of a run share, and its own place among them.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use irfuzz_llvm::{Limits, Llvm, Target};
use irfuzz_mutate::OperationSet;

use super::Twins;
use crate::{
    coverage::Gain,
    findings::Docket,
    seeds,
    selection::Selection,
    stats::Stats,
    store::{Directory, Store},
};

/// What steers a campaign. Whichever it is, each input that covers something new is saved.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Feedback {
    /// Branches and the matcher table, with inputs aimed at its patterns
    All,
    /// Branches and the matcher table, with no aiming
    Entries,
    /// Branches alone, as in the paper's IRFuzzer_bare
    Branches,
    /// Nothing: parents are drawn at random
    None,
}

impl Feedback {
    /// The part of a gain that may steer the campaign.
    pub fn sees(self, gain: Gain) -> Gain {
        match self {
            Self::All | Self::Entries => gain,
            Self::Branches => Gain { entries: 0, ..gain },
            Self::None => Gain::default(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    pub operations: OperationSet,
    pub feedback: Feedback,
    pub mutant_limits: Limits,
    pub file_limits: Limits,
    /// Of the time, from 0 to 1.
    pub triage_share: f64,
    pub vary: bool,
    pub execute: bool,
    pub keep_seed_cpu: bool,
}

/// Says when a run is over. It starts when the first target is ready.
pub struct Clock {
    pub time: Option<Duration>,
    stop: Arc<AtomicBool>,
    started: OnceLock<Instant>,
}

impl Clock {
    pub fn new(time: Option<Duration>, stop: Arc<AtomicBool>) -> Self {
        Self { time, stop, started: OnceLock::new() }
    }

    pub fn start(&self) {
        self.started.get_or_init(Instant::now);
    }

    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.get().map_or(Duration::ZERO, Instant::elapsed)
    }

    pub fn left(&self) -> Duration {
        self.time.map_or(Duration::MAX, |time| time.saturating_sub(self.elapsed()))
    }

    pub fn is_over(&self) -> bool {
        self.is_stopped() || self.started.get().is_some() && self.left().is_zero()
    }
}

pub struct Common {
    pub llvm: Llvm,
    pub options: Options,
    pub clock: Clock,
    pub directory: Directory,
    /// Where the directories of the other shards are.
    pub shared: Option<PathBuf>,
    pub findings: Docket,
    pub seeds: Vec<PathBuf>,
}

/// One job's place on one target.
#[derive(Clone)]
pub struct Post {
    pub target: Target,
    pub store: Arc<Store>,
    pub seed: u64,
    pub twins: Arc<Twins>,
    /// Which of the target's jobs it is.
    pub rank: usize,
    pub bulletin: Arc<Bulletin>,
}

/// What a job has to say of its work in this run.
#[derive(Default)]
pub struct News {
    /// There are none until the corpus has been replayed, since they would understate it.
    pub stats: Option<Stats>,
    pub selection: Option<Selection>,
    pub seeds: Option<seeds::Report>,
    pub is_loading: bool,
}

#[derive(Default)]
pub struct Bulletin(Mutex<News>);

impl Bulletin {
    pub fn open(&self) -> MutexGuard<'_, News> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
