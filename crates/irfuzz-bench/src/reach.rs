//! *Reach* is the share of the basic blocks that a test suite enters, which a fuzzer's inputs enter too.

use std::path::PathBuf;

use anyhow::Result;
use irfuzz_engine::coverage::Covered;
use irfuzz_llvm::{Instrumentation, Target, Worker};
use irfuzz_tools::measure::Measurement;

use crate::{Bench, score, trial::BenchTrial};

/// Parts of the names of the functions that read and check IR. Tests and fuzzers differ in their formats and their age,
/// which says nothing of a backend.
const READERS: [&str; 7] =
    ["LLParser", "LLLexer", "::Verifier::", "Upgrade", "upgrade", "BitcodeReader", "MetadataLoader"];

/// The blocks that a suite enters for one target.
pub struct SuiteBlocks(Vec<u32>);

impl SuiteBlocks {
    pub fn of(bench: &Bench, target: &Target) -> Result<Self> {
        let covered = covered_by(Worker::start(&bench.llvm, target, Instrumentation::On)?, &bench.suite)?;
        let code = bench.llvm.code_map()?;
        let is_entered = |&function: &_| code.blocks(function).any(|block| covered.has_block(block));
        let is_reader = |name: String| READERS.iter().any(|part| name.contains(part));
        let counted = code.functions().filter(is_entered).filter(|&function| !is_reader(code.name(function)));
        let blocks = counted.flat_map(|function| code.blocks(function));
        Ok(Self(blocks.filter(|&block| covered.has_block(block)).collect()))
    }

    /// In percent.
    pub fn reached_by(&self, trial: &BenchTrial) -> Result<f64> {
        let kept: Vec<_> = score::kept_by(trial)?.into_iter().map(|(_, path)| path).collect();
        if kept.is_empty() {
            return Ok(0.0);
        }
        let covered = covered_by(trial.worker(Instrumentation::On)?, &kept)?;
        Ok(100.0 * self.0.iter().filter(|&&block| covered.has_block(block)).count() as f64 / self.0.len() as f64)
    }
}

fn covered_by(mut worker: Worker, files: &[PathBuf]) -> Result<Covered> {
    Ok(Measurement::take(&mut worker, None, files)?.covered)
}
