//! Reruns the paper's evaluation.
//!
//! A *study* compares some fuzzers on some targets. A *trial* is one fuzzer's time on one target, and is scored by
//! replaying what it kept. Each score is saved, so a benchmark resumes, and studies share their trials.

mod fuzzer;
mod peers;
mod plots;
mod score;
mod speed;
mod study;
mod tables;
mod trial;

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use irfuzz_llvm::{Llvm, Target, Version};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};

pub use self::{fuzzer::Fuzzer, study::Study};
use self::{score::Score, speed::Speed, trial::Trial};
use crate::{store, view};

/// What all the trials have in common.
pub struct Bench {
    pub llvm: Llvm,
    /// What makes another irfuzz find the same LLVM.
    pub llvm_args: Vec<OsString>,
    pub version: Version,
    /// Belongs to this LLVM, time and seeds.
    pub directory: PathBuf,
    pub time: Duration,
    pub trials: u64,
    pub seeds: Vec<PathBuf>,
}

/// A study, with what it is to compare.
pub struct Plan {
    pub study: Study,
    pub targets: Vec<Target>,
    pub fuzzers: Vec<Fuzzer>,
}

/// The trials of one fuzzer on one target.
struct Entrant {
    fuzzer: Fuzzer,
    scores: Vec<Score>,
}

/// All that a study has on one target.
struct Contest<'a> {
    target: &'a Target,
    entrants: Vec<Entrant>,
}

impl Bench {
    /// Runs what has not been run, writes the tables and plots, and gives the tables.
    pub fn run(&self, plans: &[Plan], jobs: usize) -> Result<String> {
        let mut waiting: Vec<Trial> = Vec::new();
        for trial in plans.iter().flat_map(|plan| self.trials_of(plan)) {
            if !waiting.iter().any(|it| it.path() == trial.path()) && trial.score()?.is_none() {
                waiting.push(trial);
            }
        }
        // A missing program should not come to light hours later.
        waiting.iter().try_for_each(|trial| trial.fuzzer.prepare(self))?;
        run_on_cores(&waiting, jobs)?;

        let (mut page, mut rows) = (tables::heading(self), Vec::new());
        for plan in plans {
            let contests = plan.targets.iter().map(|it| self.contest(plan, it)).collect::<Result<Vec<_>>>()?;
            page += &format!("\n## {}\n\n", plan.study.title());
            page += &match plan.study {
                Study::Paper => tables::against_paper(&contests) + &plots::against_paper(self, &contests)?,
                Study::Speed => tables::speeds(&self.speeds(plan)?),
                _ => tables::comparison(plan.study, &contests) + &plots::comparison(self, plan.study, &contests)?,
            };
            rows.extend(contests);
        }
        store::write(&self.directory.join("results.csv"), tables::csv(&rows))?;
        store::write(&self.directory.join("results.md"), &page).map(|()| page)
    }

    /// Every fuzzer has its first trial before any has its second, so that a drift of the machine falls on all alike.
    fn trials_of<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = Trial<'a>> {
        let pairs = || plan.targets.iter().flat_map(|target| plan.fuzzers.iter().map(move |&fuzzer| (target, fuzzer)));
        (1..=self.trials)
            .flat_map(move |number| pairs().map(move |(target, fuzzer)| Trial { bench: self, target, fuzzer, number }))
    }

    fn contest<'a>(&self, plan: &Plan, target: &'a Target) -> Result<Contest<'a>> {
        let entrant = |&fuzzer: &Fuzzer| {
            let score = |number| Trial { bench: self, target, fuzzer, number }.score()?.context("a score has gone");
            Ok(Entrant { fuzzer, scores: (1..=self.trials).map(score).collect::<Result<_>>()? })
        };
        Ok(Contest { target, entrants: plan.fuzzers.iter().map(entrant).collect::<Result<_>>()? })
    }

    /// These are short timings, so nothing runs beside them.
    fn speeds<'a>(&self, plan: &'a Plan) -> Result<Vec<(&'a Target, Speed)>> {
        let speed = |target| Speed::of(&Trial { bench: self, target, fuzzer: Fuzzer::Irfuzz, number: 1 });
        let all = || plan.targets.iter().map(|target| Ok((target, speed(target)?))).collect();
        thread::scope(|scope| scope.spawn(|| pin_to(cores()?[0]).and_then(|()| all())).join().expect("it has no bug"))
    }
}

impl Entrant {
    fn mean(&self, figure: impl Fn(&Score) -> f64) -> f64 {
        self.scores.iter().map(figure).sum::<f64>() / self.scores.len() as f64
    }

    /// The mean percent of the table that had been read after so many seconds.
    fn percent_at(&self, second: usize) -> f64 {
        self.mean(|score| score.percent_at(second))
    }
}

/// Each job has a core to itself, with all the processes that it starts. After an error no further trial is begun.
fn run_on_cores(trials: &[Trial], jobs: usize) -> Result<()> {
    let (cores, count, started) = (cores()?, trials.len(), Instant::now());
    ensure!(jobs <= cores.len(), "each job needs a core of its own, and there are {}", cores.len());
    let begun = AtomicUsize::new(0);
    let work = |core| {
        pin_to(core)?;
        loop {
            let place = begun.fetch_add(1, Relaxed);
            let Some(trial) = trials.get(place) else { return Ok(()) };
            eprintln!("{}: {} of {count}: {trial}", view::whole_seconds(started.elapsed()), place + 1);
            trial.run().with_context(|| trial.to_string()).inspect_err(|_| begun.store(count, Relaxed))?;
        }
    };
    thread::scope(|scope| {
        let jobs: Vec<_> = cores[..jobs].iter().map(|&core| scope.spawn(move || work(core))).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("a job has no bug"))
    })
}

/// Those that this process may use.
fn cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect())
}

/// Binds this thread, and whatever it starts.
fn pin_to(core: usize) -> Result<()> {
    let mut only = CpuSet::new();
    only.set(core)?;
    Ok(sched_setaffinity(Pid::from_raw(0), &only)?)
}
