//! Plants several faults in one copy, fuzzes it with no baseline, and scores the findings against that truth.
//!
//! Each fault's witness is a seed, so that every fault is met. What the campaign leaves pending is examined
//! afterwards. An input belongs to a fault if it fails with that fault alone as it does with all, and not with the
//! original library.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_triage::{Depth, Finding, Folder, Signature, files};
use rand::Rng;

use crate::{
    experiment::Experiment,
    narrow::{self, FaultyCopy, LIMITS, NarrowFault},
};

/// The planted function should be among this many culprits.
const LEADING: usize = 3;
const PLANTED: &str = "planted.so";
/// The inputs are small, and a planted hang would otherwise take up most of a short campaign.
const TIMEOUT: &str = "1s";

struct ScoredFinding {
    id: String,
    finding: Finding,
    /// The faults of its main input, and those of all its reduced inputs.
    main: BTreeSet<usize>,
    held: Vec<BTreeSet<usize>>,
}

/// The faults are not chosen again, and the campaign is not run again, if the directory has them.
pub fn run(experiment: &mut Experiment, count: usize, tests: &Path, rng: &mut impl Rng) -> Result<Vec<String>> {
    let [list, seeds, output] = ["faults.json", "seeds", "out"].map(|name| experiment.directory.join(name));
    let faults: Vec<NarrowFault> = match files::read_json(&list)? {
        Some(faults) => faults,
        None => narrow::choose(experiment, count, tests, rng)?,
    };
    files::write_json(&list, &faults)?;
    if !output.exists() {
        fs::create_dir_all(&seeds)?;
        for (number, it) in faults.iter().enumerate() {
            fs::write(seeds.join(format!("{number}.ll")), &it.witness)?;
        }
        let planted = experiment.plant(faults.iter().map(|it| &it.fault), PLANTED)?;
        experiment
            .fuzz(&planted, &output)?
            .args(["--execute", "--timeout", TIMEOUT, "--time", &experiment.time, "-i"])
            .arg(&seeds)
            .status()?;
        experiment.examine(&planted, &output)?;
    }

    let findings = attribute(experiment, &faults, &output)?;
    let witnesses = Vec::from_iter((0..faults.len()).map(|number| seeds.join(format!("{number}.ll"))));
    let of_witnesses = faults_of(experiment, &faults, &witnesses)?;
    let mut scores = Vec::new();
    for (number, NarrowFault { kind, place, fault, .. }) in faults.iter().enumerate() {
        println!("{kind}: {}", fault.description);
        let own = Vec::from_iter(findings.iter().filter(|it| it.main.first() == Some(&number)));
        let fate = match own.is_empty() {
            false => "faults with a finding",
            true if of_witnesses[number] == BTreeSet::from([number]) => "faults with no finding",
            true => "faults with no finding, whose witness another fault breaks too",
        };
        scores.push(fate.into());
        if own.is_empty() {
            println!("    one of the {fate}");
        }
        for ScoredFinding { id, finding, held, .. } in own {
            let culprits = &finding.details.culprit_functions;
            let score = match culprits.iter().position(|name| is_named(place, name)) {
                Some(0) => "findings whose first culprit is right",
                Some(..LEADING) => "findings whose second or third culprit is right",
                _ => "findings whose culprits are wrong",
            };
            let is_mixed = held.iter().any(|faults| !faults.is_empty() && !faults.contains(&number));
            println!("    {id} {}{} {culprits:?}", if is_mixed { "(mixed) " } else { "" }, finding.signature);
            scores.push(score.into());
            scores.extend(is_mixed.then(|| "findings that hold two faults".into()));
        }
    }
    Ok(scores)
}

/// A culprit has no namespace.
fn is_named(place: &str, culprit: &str) -> bool {
    let place = place.replace("(anonymous namespace)::", "").replace("llvm::", "");
    let function = place.split('(').next();
    culprit.split(" at ").next() == function || culprit.contains(&format!("pattern {place} "))
}

fn attribute(experiment: &Experiment, faults: &[NarrowFault], output: &Path) -> Result<Vec<ScoredFinding>> {
    let mut all = Folder::all_in(&output.join("findings"))?;
    all.retain(|(_, it)| it.is_confirmed_bug());
    let mut owners = Vec::new();
    let mut inputs = Vec::new();
    for (number, (folder, _)) in all.iter().enumerate() {
        inputs.extend([folder.best_input()].into_iter().chain(folder.alternatives()?));
        owners.resize(inputs.len(), number);
    }
    let causes = faults_of(experiment, faults, &inputs)?;
    let score = |(number, (folder, finding)): (usize, (Folder, Finding))| {
        let held = Vec::from_iter(owners.iter().zip(&causes).filter(|(it, _)| **it == number).map(|it| it.1.clone()));
        ScoredFinding { id: folder.name(), finding, main: held[0].clone(), held }
    };
    Ok(all.into_iter().enumerate().map(score).collect())
}

/// The faults that each input belongs to.
fn faults_of(experiment: &Experiment, faults: &[NarrowFault], inputs: &[PathBuf]) -> Result<Vec<BTreeSet<usize>>> {
    let old = failures(experiment, &experiment.library, inputs)?;
    let with_all = failures(experiment, &experiment.directory.join(PLANTED), inputs)?;
    let mut causes = vec![BTreeSet::new(); inputs.len()];
    let copy = FaultyCopy::new(experiment)?;
    for (number, fault) in faults.iter().enumerate() {
        let alone = copy.with(&fault.fault, |library| failures(experiment, library, inputs))?;
        let is_caused = |&it: &usize| old[it].is_none() && alone[it].is_some() && alone[it] == with_all[it];
        (0..inputs.len()).filter(is_caused).for_each(|it| _ = causes[it].insert(number));
    }
    Ok(causes)
}

/// The family of each input's failure.
fn failures(experiment: &Experiment, library: &Path, inputs: &[PathBuf]) -> Result<Vec<Option<Signature>>> {
    let mut oracle = narrow::executing(experiment, library)?;
    let family = |path| {
        let report = oracle.check(&fs::read(path)?, LIMITS, Depth::Screening)?.into_report();
        Ok(report.map(|it| it.signature.family()))
    };
    inputs.iter().map(family).collect()
}
