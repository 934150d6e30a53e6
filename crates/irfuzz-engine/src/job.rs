//! One core's work on one target: what its campaign is given, and what that reports back.

use std::{
    fmt,
    hash::BuildHasher,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use irfuzz_llvm::Target;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxBuildHasher;

use crate::{
    marks::PatternMarks, output::TargetDirectory, seeds::SeedCounts, stats::Stats, sweep::SharedMatrix,
    sync::CorpusSync,
};

/// A job outlasts its campaign, which may be unloaded and loaded again.
pub struct FuzzJob {
    pub target: Target,
    pub directory: Arc<TargetDirectory>,
    pub seed: u64,
    pub sync: Arc<CorpusSync>,
    pub matrix: SharedMatrix,
    /// Which of the target's jobs it is.
    pub rank: usize,
    pub status: Mutex<JobStatus>,
}

/// What a job has done in this run.
#[derive(Default)]
pub struct JobStatus {
    pub activity: Activity,
    /// The statistics appear once the corpus has been replayed, since they would understate it before.
    pub stats: Option<Stats>,
    pub marks: Option<PatternMarks>,
    pub seeds: Option<SeedCounts>,
}

/// What a job is doing. A target with several jobs shows the first of these that any is doing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Fuzzing,
    LoadingSeeds {
        file: usize,
        files: usize,
    },
    Replaying {
        file: usize,
        files: usize,
    },
    Starting,
    #[default]
    Waiting,
}

impl FuzzJob {
    /// A stream of random numbers for one consumer, so that what it draws does not change what the others get.
    pub fn random_stream(&self, consumer: &str) -> Pcg64Mcg {
        // A campaign that is loaded again must not make the same inputs again.
        let runs_before = self.status().stats.as_ref().map_or(0, |stats| stats.inputs.runs);
        Pcg64Mcg::seed_from_u64(FxBuildHasher.hash_one((self.seed, runs_before, consumer)))
    }

    pub fn status(&self) -> MutexGuard<'_, JobStatus> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fuzzing => f.write_str("fuzzing"),
            Self::LoadingSeeds { file, files } => write!(f, "loading seed {file}/{files}"),
            Self::Replaying { file, files } => write!(f, "replaying {file}/{files}"),
            Self::Starting => f.write_str("starting LLVM"),
            Self::Waiting => f.write_str("waiting"),
        }
    }
}
