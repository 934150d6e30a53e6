//! Reruns the paper's evaluation.
//!
//! A *study* compares some fuzzers on some targets. A *trial* is one fuzzer's time on one target, and is scored by
//! replaying what it kept. Each score is saved, so a benchmark resumes, and studies share their trials.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod bench;
pub mod chart;
mod cores;
mod failure_times;
#[doc(hidden)]
pub mod faults;
mod further;
mod fuzzer;
mod launch;
mod peers;
mod plots;
mod reach;
mod results;
mod score;
mod speed;
mod study;
mod tables;
mod trial;

use anyhow::{Context, Result};
use irfuzz_llvm::Target;
use irfuzz_triage::files;

pub use self::{bench::Bench, fuzzer::Fuzzer, study::Study};
use self::{
    cores::{on_one_core, run_on_cores},
    results::{FuzzerScores, TargetScores},
    score::Score,
    speed::Speed,
    trial::BenchTrial,
};

/// A study, with what it is to compare.
pub struct Plan {
    pub study: Study,
    pub targets: Vec<Target>,
    pub fuzzers: Vec<Fuzzer>,
}

impl Bench {
    /// Runs what has not been run, writes the tables and plots, and gives the tables.
    pub fn run(&self, plans: &[Plan], jobs: usize) -> Result<String> {
        let mut waiting: Vec<BenchTrial> = Vec::new();
        for trial in plans.iter().flat_map(|plan| self.trials_of(plan)) {
            if !waiting.iter().any(|it| it.path() == trial.path()) && Score::of(&trial)?.is_none() {
                waiting.push(trial);
            }
        }
        // A missing program should not come to light hours later.
        waiting.iter().try_for_each(|trial| trial.fuzzer.prepare(self))?;
        run_on_cores(&waiting, jobs)?;

        let mut page = tables::heading(self);
        let mut rows = Vec::new();
        for plan in plans {
            let results = plan.targets.iter().map(|it| self.target_scores(plan, it)).collect::<Result<Vec<_>>>()?;
            page += &format!("\n## {}\n\n", plan.study.title());
            page += &match plan.study {
                Study::Paper => tables::against_paper(&results) + &plots::against_paper(self, &results)?,
                Study::Speed => tables::speeds(&self.speeds(plan)?),
                _ => tables::comparison(plan.study, &results) + &plots::comparison(self, plan.study, &results)?,
            };
            if !self.suite.is_empty() || self.faults > 0 {
                let scores = plan.targets.iter().map(|target| self.further_scores(target, &plan.fuzzers));
                page += &tables::further(self, scores.collect::<Result<Vec<_>>>()?.iter().flatten());
            }
            rows.extend(results);
        }
        files::write(&self.directory.join("results.csv"), tables::csv(&rows))?;
        files::write(&self.directory.join("results.md"), &page).map(|()| page)
    }

    /// Every fuzzer has its first trial before any has its second, so that a drift of the machine falls on all alike.
    fn trials_of<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = BenchTrial<'a>> {
        let pairs = || plan.targets.iter().flat_map(|target| plan.fuzzers.iter().map(move |&fuzzer| (target, fuzzer)));
        (1..=self.trials).flat_map(move |number| {
            pairs().map(move |(target, fuzzer)| BenchTrial { bench: self, target, fuzzer, number })
        })
    }

    fn target_scores<'a>(&self, plan: &Plan, target: &'a Target) -> Result<TargetScores<'a>> {
        let fuzzer_scores = |&fuzzer: &Fuzzer| {
            let score =
                |number| Score::of(&BenchTrial { bench: self, target, fuzzer, number })?.context("a score has gone");
            Ok(FuzzerScores { fuzzer, scores: (1..=self.trials).map(score).collect::<Result<_>>()? })
        };
        Ok(TargetScores { target, fuzzers: plan.fuzzers.iter().map(fuzzer_scores).collect::<Result<_>>()? })
    }

    /// These are short timings, so nothing runs beside them.
    fn speeds<'a>(&self, plan: &'a Plan) -> Result<Vec<(&'a Target, Speed)>> {
        let speed = |target| Speed::of(&BenchTrial { bench: self, target, fuzzer: Fuzzer::Irfuzz, number: 1 });
        let all = || plan.targets.iter().map(|target| Ok((target, speed(target)?))).collect();
        on_one_core(all)
    }
}
