//! The scores of a study, gathered for its tables and plots.

use irfuzz_llvm::Target;

use crate::{Fuzzer, score::Score};

/// The trials of one fuzzer on one target.
pub struct FuzzerScores {
    pub fuzzer: Fuzzer,
    pub scores: Vec<Score>,
}

/// All that a study has on one target.
pub struct TargetScores<'a> {
    pub target: &'a Target,
    pub fuzzers: Vec<FuzzerScores>,
}

impl FuzzerScores {
    pub fn mean(&self, figure: impl Fn(&Score) -> f64) -> f64 {
        self.scores.iter().map(figure).sum::<f64>() / self.scores.len() as f64
    }

    /// The mean number of bugs that had been met after this many seconds.
    pub fn bugs_at(&self, second: usize) -> f64 {
        self.mean(|score| score.bug_seconds.iter().filter(|&&met| met <= second).count() as f64)
    }

    /// The mean percent of the table that had been read after this many seconds.
    pub fn percent_at(&self, second: usize) -> f64 {
        self.mean(|score| score.percent_at(second))
    }
}
