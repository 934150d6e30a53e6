//! The measures that take further work on a trial's inputs. Each is taken only if it is asked for, and is saved.

use anyhow::Result;
use irfuzz_llvm::Target;
use irfuzz_triage::files;

use crate::{Bench, Fuzzer, faults, reach::SuiteBlocks, trial::BenchTrial};

/// The means over a fuzzer's trials on one target.
pub struct FurtherScores<'a> {
    pub target: &'a Target,
    pub fuzzer: Fuzzer,
    /// In percent.
    pub reach: Option<f64>,
    pub faults_caught: Option<f64>,
}

impl Bench {
    pub(crate) fn further_scores<'a>(&self, target: &'a Target, fuzzers: &[Fuzzer]) -> Result<Vec<FurtherScores<'a>>> {
        let reach_name = format!("reach-{}", files::joint_hash(&self.suite)?);
        let faults_name = format!("faults-{}", self.faults);
        let mut suite_blocks = None;
        let mut reach_of = |trial: &BenchTrial| match &suite_blocks {
            Some(blocks) => SuiteBlocks::reached_by(blocks, trial),
            None => suite_blocks.insert(SuiteBlocks::of(self, target)?).reached_by(trial),
        };
        let caught_by = |trial: &BenchTrial| Ok(faults::caught_by(trial, self.faults)? as f64);
        let mut all = Vec::new();
        for &fuzzer in fuzzers {
            let reach = (!self.suite.is_empty()).then(|| self.mean(target, fuzzer, &reach_name, &mut reach_of));
            let caught = (self.faults > 0).then(|| self.mean(target, fuzzer, &faults_name, caught_by));
            all.push(FurtherScores { target, fuzzer, reach: reach.transpose()?, faults_caught: caught.transpose()? });
        }
        Ok(all)
    }

    /// Each trial's figure is saved under this name.
    fn mean(
        &self,
        target: &Target,
        fuzzer: Fuzzer,
        name: &str,
        mut measure: impl FnMut(&BenchTrial) -> Result<f64>,
    ) -> Result<f64> {
        let mut sum = 0.0;
        for trial in (1..=self.trials).map(|number| BenchTrial { bench: self, target, fuzzer, number }) {
            sum += trial.measure_once(name, &mut measure)?;
        }
        Ok(sum / self.trials as f64)
    }
}
