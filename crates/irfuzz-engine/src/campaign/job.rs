//! One core's work on one target: what its campaign is given, and what that reports back.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use irfuzz_llvm::Target;

use super::sync::CorpusSync;
use crate::{marks::PatternMarks, output::TargetDirectory, seeds::SeedCounts, stats::Stats, sweep::SharedMatrix};

/// It outlasts its campaign, which may be unloaded and loaded again.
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

/// It covers this run alone.
#[derive(Default)]
pub struct JobStatus {
    pub activity: Activity,
    /// There are none until the corpus has been replayed, since they would understate it.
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
