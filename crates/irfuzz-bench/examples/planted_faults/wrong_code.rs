//! Plants wrong instructions in many patterns of one copy, and counts those that `fuzz --execute` catches.
//!
//! The campaign is given only the planted copy. The original library serves to score it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_bench::faults::PlantedFault;
use irfuzz_engine::seeds;
use irfuzz_ir::Module;
use irfuzz_patterns::PatternId;
use rand::{Rng, seq::IndexedRandom};

use crate::experiment::{Experiment, Witness};

/// How long a campaign without `--execute` looks for functions that select the patterns.
const SEARCH_TIME: &str = "2m";

pub fn run(experiment: &mut Experiment, count: usize, rng: &mut impl Rng) -> Result<Vec<String>> {
    let faults: Vec<_> = experiment.planter.all_faults(rng).sample(rng, count).cloned().collect();
    let planted = experiment.plant(faults.iter().map(|(_, fault)| fault), "planted.so")?;
    let found = fuzz(experiment, &planted, "planted", &["--execute", "--time", &experiment.time])?;
    let searched = fuzz(experiment, &experiment.library, "search", &["--triage-share", "0", "--time", SEARCH_TIME])?;
    let findings = experiment.witnesses(&seeds::find_files(&[found.join("findings")])?, |module| vec![module])?;
    let corpora = seeds::find_files(&[found.join("targets"), searched.join("targets")])?;
    let corpus = experiment.witnesses(&corpora, |module| module.split().collect())?;

    let mut scores = Vec::new();
    for (pattern, fault) in faults {
        let score = score(experiment, &fault, &selecting(&findings, pattern), &selecting(&corpus, pattern))?;
        println!("{score:<18} {}", fault.description);
        scores.push(score.into());
    }
    Ok(scores)
}

/// A campaign that has been run is not run again.
fn fuzz(experiment: &Experiment, library: &Path, name: &str, options: &[&str]) -> Result<PathBuf> {
    let output = experiment.directory.join(name);
    if !output.exists() {
        experiment.fuzz(library, &output)?.args(options).status()?;
    }
    Ok(output)
}

fn selecting(witnesses: &[Witness], pattern: PatternId) -> Vec<&Module> {
    witnesses.iter().filter(|it| it.patterns.contains(&pattern)).map(|it| &it.module).collect()
}

/// The modules are those that select the fault's pattern.
fn score(
    experiment: &Experiment,
    fault: &PlantedFault,
    findings: &[&Module],
    corpus: &[&Module],
) -> Result<&'static str> {
    let is_plain = |module: &&&Module| !module.functions.iter().any(|it| it.name.is_target_intrinsic());
    let plain = findings.iter().chain(corpus).filter(is_plain).min_by_key(|it| it.size());
    if is_caught(experiment, fault, findings)? {
        return Ok(if plain.is_some() { "plain, caught" } else { "intrinsic, caught" });
    }
    let cannot_run = |module| {
        anyhow::Ok(experiment.verdict(&experiment.library, module)?.to_string().contains("the emulator lacks"))
    };
    Ok(match plain.or(corpus.iter().min_by_key(|it| it.size())) {
        None => "never selected",
        Some(module) if cannot_run(module)? => "cannot run",
        Some(_) if plain.is_some() => "plain, missed",
        Some(_) => "intrinsic, missed",
    })
}

/// Whether a finding's input goes wrong with this fault alone, and not with the original library.
fn is_caught(experiment: &Experiment, fault: &PlantedFault, findings: &[&Module]) -> Result<bool> {
    if findings.is_empty() {
        return Ok(false);
    }
    let alone = experiment.plant([fault], "alone.so")?;
    let is_wrong = |library, module| anyhow::Ok(experiment.verdict(library, module)?["class"] == "wrong-code");
    let mut is_caught = false;
    for module in findings {
        is_caught = is_caught || is_wrong(&alone, module)? && !is_wrong(&experiment.library, module)?;
    }
    fs::remove_file(&alone)?;
    Ok(is_caught)
}
