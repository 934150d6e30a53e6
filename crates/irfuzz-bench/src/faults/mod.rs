//! Plants wrong instructions in copies of LLVM, and counts those that a fuzzer's inputs expose.
//!
//! Every fuzzer's inputs get the same oracle, which is irfuzz's, so this compares the inputs alone.

mod planting;
mod siblings;
mod traps;

use std::{fs, path::Path};

use anyhow::{Context, Result};
use irfuzz_llvm::{Instrumentation, Limits, Llvm, Target, Worker};
use irfuzz_patterns::PatternId;
use irfuzz_triage::{Depth, Verdict, import, oracles::execution};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

pub use self::{
    planting::{PlantedFault, plant},
    siblings::PatternPlanter,
    traps::{file_offset, trap_at, traps_named},
};
use crate::{score, trial::BenchTrial};

/// At most this many of the functions that select a fault's pattern are run, the smallest first.
const MOST_RUN: usize = 8;

/// How many of this many faults the trial's inputs expose. The trials with one number get the same faults.
pub(crate) fn caught_by(trial: &BenchTrial, count: usize) -> Result<usize> {
    let llvm = &trial.bench.llvm;
    let mut worker = trial.worker(Instrumentation::On)?;
    let survey = worker.surveys.measured.take().context("it reads no table")?.map_err(anyhow::Error::msg)?;
    let planter = PatternPlanter::new(survey, &fs::read(llvm.library())?)?;
    let mut rng = Pcg64Mcg::seed_from_u64(trial.number);
    let (patterns, faults): (Vec<_>, Vec<_>) = planter.all_faults(&mut rng).sample(&mut rng, count).cloned().unzip();

    let scratch = tempfile::tempdir()?;
    let mut caught = 0;
    for (fault, witnesses) in faults.iter().zip(witnesses(trial, &mut worker, &planter, &patterns)?) {
        if !witnesses.is_empty() {
            let copy = scratch.path().join("planted.so");
            plant([fault], llvm.library(), &copy)?;
            caught += usize::from(is_exposed(llvm, &copy, trial.target, &witnesses)?);
        }
    }
    Ok(caught)
}

/// For each pattern, the texts of some functions of the trial that select it.
fn witnesses(
    trial: &BenchTrial,
    worker: &mut Worker,
    planter: &PatternPlanter,
    patterns: &[PatternId],
) -> Result<Vec<Vec<String>>> {
    let mut reader = trial.worker(Instrumentation::Off)?;
    let mut all = vec![Vec::new(); patterns.len()];
    for (_, path) in score::kept_by(trial)? {
        let Ok(module) = import::file(&mut reader, &path)? else { continue };
        let traces = worker.compile(&fs::read(&path)?)?.coverage.functions;
        for (function, trace) in module.split().zip(traces) {
            let selects = |pattern| trace.entries.contains(&planter.catalogue.table().leaf(pattern));
            let lists = all.iter_mut().zip(patterns).filter(|&(_, &pattern)| selects(pattern));
            lists.for_each(|(texts, _)| texts.push(function.to_string()));
        }
    }
    for texts in &mut all {
        texts.sort_by_key(String::len);
        texts.truncate(MOST_RUN);
    }
    Ok(all)
}

/// Whether some input fails with the copy, and passes with the original.
fn is_exposed(original: &Llvm, copy: &Path, target: &Target, inputs: &[String]) -> Result<bool> {
    let limits = Limits::default();
    let mut right = (execution::ORACLE.start)(original, target, limits, &Default::default())?;
    // A fault may break the driver, which the baseline then compiles.
    let planted = Llvm::find(Some(copy), &|_| {})?.with_baseline(original.clone());
    let mut faulty = (execution::ORACLE.start)(&planted, target, limits, &Default::default())?;
    for input in inputs.iter().map(String::as_bytes) {
        if faulty.check(input, limits, Depth::Full)?.report().is_some()
            && matches!(right.check(input, limits, Depth::Full)?, Verdict::Passes)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
