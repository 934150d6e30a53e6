//! Plants one fault in each copy, and counts those that `fuzz --baseline` reports.
//!
//! A fault is used only if it breaks a function of LLVM's own tests. The campaigns do not see those tests.

use std::{fs, path::Path, time::Instant};

use anyhow::Result;
use irfuzz_bench::faults::PlantedFault;
use irfuzz_engine::seeds;
use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Outcome, Worker};
use irfuzz_triage::{Finding, Folder, Status};
use rand::{
    Rng,
    seq::{IndexedRandom, SliceRandom},
};

use crate::{
    branches,
    experiment::{Experiment, Witness},
};

const TEST_FILES: usize = 250;
/// At most this many witnesses of a fault are compiled, and this many of those whose code differs are run.
const MOST_COMPILED: usize = 200;
const MOST_RUN: usize = 3;

/// Half of the faults are in patterns, and half in branches.
pub fn run(experiment: &mut Experiment, count: usize, tests: &Path, rng: &mut impl Rng) -> Result<Vec<String>> {
    let files: Vec<_> = seeds::find_files(&[tests.into()])?.sample(rng, TEST_FILES).cloned().collect();
    let witnesses = experiment.witnesses(&files, |module| module.split().collect())?;
    let reaching = |reaches: &dyn Fn(&Witness) -> bool| -> Vec<_> {
        witnesses.iter().filter(|it| reaches(it)).map(|it| &it.module).take(MOST_COMPILED).collect()
    };

    let mut in_patterns = experiment.planter.all_faults(rng);
    in_patterns.shuffle(rng);
    let candidates = in_patterns.into_iter().map(|(id, fault)| (fault, reaching(&|it| it.patterns.contains(&id))));
    let mut scores = score_harmful(experiment, "pattern", candidates, count / 2)?;

    let backend = &experiment.setup.plain.backend().name;
    let mut in_branches = branches::all_faults(&experiment.setup.llvm, &fs::read(&experiment.library)?, backend)?;
    in_branches.retain(|it| it.is_branch);
    in_branches.shuffle(rng);
    let candidates =
        (in_branches.into_iter()).map(|it| (it.fault, reaching(&|witness| witness.new_blocks.contains(&it.block))));
    scores.extend(score_harmful(experiment, "branch", candidates, count / 2)?);
    Ok(scores)
}

/// Scores the first of the faults that break one of their witnesses.
fn score_harmful<'a>(
    experiment: &mut Experiment,
    kind: &str,
    candidates: impl Iterator<Item = (PlantedFault, Vec<&'a Module>)>,
    count: usize,
) -> Result<Vec<String>> {
    let mut scores = Vec::new();
    for (fault, witnesses) in candidates.filter(|(_, witnesses)| !witnesses.is_empty()) {
        let name = format!("{kind}-{}", scores.len());
        let planted = experiment.plant([&fault], &format!("{name}.so"))?;
        if is_harmful(experiment, &planted, witnesses)? {
            let started = Instant::now();
            let output = experiment.directory.join(&name);
            let (_, mut regressions) = experiment.fuzz_until_regression(&planted, &output, &[], |_| true)?;
            regressions.retain(|(_, it)| it.details.status == Status::Confirmed);
            let seconds = started.elapsed().as_secs();
            let score = format!("{kind}, {}", score(experiment, &regressions)?);
            println!("{score:<18} {seconds:>4} s  {}", fault.description);
            scores.push(score);
        }
        if scores.len() == count {
            break;
        }
    }
    Ok(scores)
}

/// A copy that cannot compile even an empty function needs no fuzzer, and does not count.
fn is_harmful(experiment: &mut Experiment, planted: &Path, mut witnesses: Vec<&Module>) -> Result<bool> {
    let Ok(mut worker) = experiment.worker_of(planted) else { return Ok(false) };
    witnesses.sort_by_key(|it| it.size());
    let mut runs = 0;
    for module in witnesses {
        if runs == MOST_RUN || code_of(&mut worker, module)? == code_of(&mut experiment.setup.plain, module)? {
            continue;
        }
        runs += 1;
        let is_bug = |library| anyhow::Ok(experiment.verdict(library, module)?["signature"].is_string());
        if is_bug(planted)? && !is_bug(&experiment.library)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn code_of(worker: &mut Worker, module: &Module) -> Result<Option<Vec<u8>>> {
    let outcome = worker.emit(module.to_string().as_bytes(), Emit::Assembly)?;
    Ok(if let Outcome::Done(code) = outcome { Some(code) } else { None })
}

/// A regression whose input also fails with the original library is an old bug.
fn score(experiment: &Experiment, regressions: &[(Folder, Finding)]) -> Result<&'static str> {
    for (folder, finding) in regressions {
        if !experiment
            .repro(&experiment.library, &finding.target()?.to_string(), &folder.best_input())?
            .status
            .success()
        {
            return Ok("old bug");
        }
    }
    Ok(if regressions.is_empty() { "missed" } else { "caught" })
}
