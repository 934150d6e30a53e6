//! A target's running totals, as they are kept in `stats.json` and `timeline.csv`.

use std::fmt::Write;

use anyhow::Result;
use irfuzz_mutate::{Family, Mutator};
use serde::{Deserialize, Serialize};

use crate::{
    coverage::Totals,
    store::{self, Store},
};

/// The counts are for all the runs in this directory, except for the sources and strategies, which are the latest run's.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub target: String,
    pub llc_args: Vec<String>,
    pub llvm_version: String,
    pub seed: u64,
    pub seconds: f64,
    pub runs: u64,
    /// Mutants on which LLVM failed.
    pub failures: u64,
    /// Mutants that LLVM's verifier rejected. Each is a bug in irfuzz.
    pub invalid: u64,
    /// Guessed calls of the target's intrinsics that LLVM did not accept.
    pub refused: u64,
    /// Inputs that were put before the further oracles.
    pub audited: u64,
    /// In files.
    pub corpus: usize,
    #[serde(flatten)]
    pub coverage: Totals,
    pub sources: Vec<Yield>,
    pub strategies: Vec<Yield>,
}

/// How the inputs from one source, or the mutants that one strategy had a part in, fared.
#[derive(Clone, Serialize, Deserialize)]
pub struct Yield {
    pub name: String,
    pub tried: u64,
    pub found: u64,
    pub failed: u64,
}

pub fn yields(mutator: &Mutator) -> Vec<Yield> {
    let of_strategy = |choice: irfuzz_mutate::Choice| {
        let tally = mutator.tally(choice);
        Yield { name: choice.name.into(), tried: tally.tried, found: tally.found, failed: tally.failed }
    };
    mutator.choices(Family::Strategy).into_iter().map(of_strategy).collect()
}

impl Stats {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(store::read_json(&store.target_file("stats.json"))?.unwrap_or_default())
    }

    /// This run's counts on top of those of earlier runs.
    pub fn after(&self, earlier: &Self) -> Self {
        Self {
            seconds: earlier.seconds + self.seconds,
            runs: earlier.runs + self.runs,
            failures: earlier.failures + self.failures,
            invalid: earlier.invalid + self.invalid,
            audited: earlier.audited + self.audited,
            refused: earlier.refused + self.refused,
            ..self.clone()
        }
    }

    /// Also adds a row to the timeline.
    pub fn save(&self, store: &Store) -> Result<()> {
        store::write_json(&store.target_file("stats.json"), self)?;
        let path = store.target_file("timeline.csv");
        let mut timeline = store::read_text(&path)?.unwrap_or_else(|| "seconds,runs,table_read,blocks,corpus\n".into());
        let Totals { table_read, blocks, .. } = self.coverage;
        writeln!(timeline, "{:.1},{},{table_read},{blocks},{}", self.seconds, self.runs, self.corpus)?;
        store::write(&path, timeline)
    }
}
