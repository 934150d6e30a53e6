//! Scores a trial in the same way for every fuzzer: a new LLVM compiles what it kept, in the order of keeping.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Result;
use irfuzz_engine::{
    coverage::{Covered, Totals},
    options::MUTANT_TIME,
    output::{self, OutputDirectory},
};
use irfuzz_llvm::{Instrumentation, Limits};
use irfuzz_tools::measure::compile_file;
use irfuzz_triage::{ExaminationOptions, Finding, FindingStore, Folder, LlvmToolchain, Status, files};
use serde::{Deserialize, Serialize};

use crate::{failure_times::FailureTimes, trial::BenchTrial};

const SCORE: &str = "score.json";

/// The most that the reduction of one finding may take.
const REDUCTION_TIME: Duration = Duration::from_secs(3);

/// What a fuzzer did in its time.
#[derive(Serialize, Deserialize)]
pub struct TrialEffort {
    pub runs: u64,
    /// The part of irfuzz's processor time that its workers had.
    pub llvm_share: Option<f64>,
}

/// The contents of `score.json`.
#[derive(Serialize, Deserialize)]
pub struct Score {
    #[serde(flatten)]
    pub effort: TrialEffort,
    #[serde(flatten)]
    pub coverage: Totals,
    /// The signatures of the confirmed ones.
    pub bugs: Vec<String>,
    /// When each of those was first met.
    #[serde(default)]
    pub bug_seconds: Vec<usize>,
    /// The entries that had been read after each second, from 0 on. The first input is kept at 0.
    pub curve: Vec<usize>,
}

impl Score {
    /// The saved score of a trial, once that is over.
    pub fn of(trial: &BenchTrial) -> Result<Option<Self>> {
        files::read_json(&trial.path().join(SCORE))
    }

    pub fn save(&self, trial: &BenchTrial) -> Result<()> {
        files::write_json(&trial.path().join(SCORE), self)
    }

    pub fn take(
        trial: &BenchTrial,
        directory: &OutputDirectory,
        effort: TrialEffort,
        times: &FailureTimes,
    ) -> Result<Self> {
        let mut worker = trial.worker(Instrumentation::On)?;
        let mut covered = Covered::new(worker.backend(), None);
        let mut curve = Vec::new();
        for (time, path) in kept_by(trial)? {
            curve.resize(time.as_secs_f64().ceil() as usize, covered.totals().table_read);
            let compilation = compile_file(&mut worker, &fs::read(path)?, None)?;
            compilation.coverage.traces().for_each(|trace| _ = covered.add(trace));
        }
        let coverage = covered.totals();
        curve.push(coverage.table_read);
        let second = |folder| times.of(folder).unwrap_or(Duration::MAX).min(trial.bench.time).as_secs() as usize;
        let confirmed = confirmed_bugs(trial, directory, worker.limits)?;
        let (bugs, bug_seconds) = confirmed.iter().map(|(folder, it)| (it.signature.clone(), second(folder))).unzip();
        Ok(Self { effort, coverage, bugs, bug_seconds, curve })
    }

    pub fn percent_at(&self, second: usize) -> f64 {
        let table_read = self.curve.get(second).copied().unwrap_or(self.coverage.table_read);
        Totals { table_read, ..self.coverage }.table_percent()
    }
}

/// The files that were kept in time, each with the time since the first.
pub fn kept_by(trial: &BenchTrial) -> Result<Vec<(Duration, PathBuf)>> {
    let with_time = |path: PathBuf| Ok((fs::metadata(&path)?.modified()?, path));
    let mut files = files::list(&output::corpus_of(&trial.target_path()))?
        .into_iter()
        .map(with_time)
        .collect::<Result<Vec<_>>>()?;
    files.sort();
    let Some(&(first, _)) = files.first() else { return Ok(Vec::new()) };
    let since_first = files.into_iter().map(|(time, path)| (time.duration_since(first).unwrap_or_default(), path));
    Ok(since_first.take_while(|(time, _)| *time <= trial.bench.time).collect())
}

/// Hangs take too long to confirm, so none counts.
fn confirmed_bugs(trial: &BenchTrial, directory: &OutputDirectory, limits: Limits) -> Result<Vec<(Folder, Finding)>> {
    let toolchain = LlvmToolchain::new(&trial.bench.llvm, trial.bench.version)?;
    let store = FindingStore::open(directory.findings(), directory.excused(), toolchain)?;
    let limits = Limits { time: MUTANT_TIME, ..limits };
    let options = ExaminationOptions { limits, clock: irfuzz_llvm::Clock::Wall, reduction_time: REDUCTION_TIME };
    while store.examine_next(options, |finding| !finding.class.is_runaway() && !finding.urgency.is_spare())? {}
    let mut findings = Folder::all_in(&directory.findings())?;
    findings.retain(|(_, it)| it.is_bug() && it.details.status == Status::Confirmed && !it.class.is_runaway());
    Ok(findings)
}
