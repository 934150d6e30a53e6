//! Settles which targets a run fuzzes.

pub mod paper;
mod sets;

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use irfuzz_exec::{Error, Executor};
use irfuzz_llvm::{Backend, Instrumentation, Limits, Llvm, RegisteredTarget, Selector, Target, Worker, WorkerError};
use irfuzz_triage::{BrokenTarget, Report};
use tracing::warn;

use crate::progress::Progress;

/// One of several machines that share a campaign.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(|it| it.index < it.count).ok_or("a shard is INDEX/COUNT and counts from 0, as in 0/2 and 1/2")
    }
}

impl Shard {
    /// The shards deal the targets out among them. If there are too few, several shards have the same one.
    pub fn select<T>(self, targets: Vec<T>) -> Vec<T> {
        let shares = self.count.min(targets.len()).max(1);
        targets
            .into_iter()
            .enumerate()
            .filter(|(number, _)| number % shares == self.index % shares)
            .map(|(_, it)| it)
            .collect()
    }
}

/// A target that was asked for, and what may stand in for it.
struct WantedTarget {
    targets: Vec<Target>,
    /// Whether the user named it, so that it is an error if LLVM lacks it.
    is_named: bool,
}

/// The targets of a run. There is at least one.
#[derive(Default)]
pub struct TargetPlan {
    pub working: Vec<(Target, Backend)>,
    /// The targets for which LLVM fails on even an empty function, each with whether the user named it.
    pub broken: Vec<(BrokenTarget, bool)>,
}

impl TargetPlan {
    /// Adds a target that LLVM has been asked for. The error is LLVM's refusal, or other trouble.
    fn add(&mut self, llvm: &Llvm, target: &Target, is_named: bool) -> Result<(), WorkerError> {
        match Worker::start(llvm, target, Instrumentation::Off) {
            Ok(_) if self.working.iter().any(|(other, _)| other == target) => {}
            Ok(worker) => self.working.push((target.clone(), worker.backend().clone())),
            Err(error) => {
                let Some(broken) = BrokenTarget::of(llvm, target, &error)? else { return Err(error) };
                warn!(
                    "{target} is not fuzzed, since even an empty function fails: {}",
                    Report::of_log(&broken.log).signature
                );
                self.broken.push((broken, is_named));
            }
        }
        Ok(())
    }
}

/// `named` may have sets, and `resumed` are those of an output directory. With `vary`, each is followed by its
/// GlobalISel form.
pub fn targets(named: Vec<Target>, resumed: Vec<Target>, llvm: &Llvm, vary: bool) -> Result<TargetPlan> {
    let mut wanted = wanted_targets(named, llvm, &irfuzz_llvm::architectures(llvm)?.1)?;
    wanted.extend(resumed.into_iter().map(|target| WantedTarget { targets: vec![target], is_named: false }));
    keep_working(&wanted, llvm, vary)
}

/// A baseline may lack a target, but it must not be broken for one.
pub fn check_baseline(targets: &[(Target, Backend)], llvm: &Llvm) -> Result<()> {
    let Some(baseline) = llvm.baseline() else { return Ok(()) };
    let mut progress = Progress::new("checking the baseline", targets.len());
    for (target, _) in targets {
        progress.step();
        let Err(error) = Worker::start(&baseline, target, Instrumentation::Off) else { continue };
        if !error.is_refusal() || BrokenTarget::of(&baseline, target, &error)?.is_some() {
            return Err(error).context("the baseline does not work");
        }
        warn!("every failure of {target} counts as new, since the baseline lacks it: {error}");
    }
    Ok(())
}

/// Among several targets, those whose code cannot be run are only compiled.
pub fn check_execution(targets: &[(Target, Backend)], llvm: &Llvm) -> Result<()> {
    let has_any = targets.iter().any(|(_, backend)| irfuzz_exec::can_run(&backend.triple));
    let mut progress = Progress::new("checking emulators", targets.len());
    for (target, _) in targets {
        progress.step();
        match Executor::new(llvm, target, Limits::default()) {
            Err(Error::Platform(_) | Error::Unusable { .. }) if has_any && targets.len() > 1 => {
                warn!("code for {target} cannot be run, so it is only compiled")
            }
            executor => _ = executor?,
        }
    }
    Ok(())
}

/// Replaces each set by those of its members that work with this LLVM.
pub fn expand(named: Vec<Target>, llvm: &Llvm) -> Result<Vec<Target>> {
    let TargetPlan { working, broken } = targets(named, Vec::new(), llvm, false)?;
    ensure!(broken.iter().all(|(_, is_named)| !is_named), "LLVM cannot compile for a target that was named");
    Ok(working.into_iter().map(|(target, _)| target).collect())
}

fn keep_working(wanted: &[WantedTarget], llvm: &Llvm, vary: bool) -> Result<TargetPlan> {
    let mut progress = Progress::new("checking targets", wanted.len());
    let mut plan = TargetPlan::default();
    for one in wanted {
        progress.step();
        let mut add = |target: &Target| plan.add(llvm, target, one.is_named).map(|()| target.clone());
        let first = add(&one.targets[0]);
        let target = match one.targets[1..].iter().fold(first, |added, next| added.or_else(|_| add(next))) {
            Err(WorkerError::Setup(cause)) if !one.is_named => {
                warn!("leaving out {}: {cause}", one.targets[0]);
                continue;
            }
            added => added?,
        };
        // GlobalISel has a table of its own, so it needs a campaign of its own.
        match vary.then(|| plan.add(llvm, &Target { selector: Some(Selector::Global), ..target }, false)) {
            Some(Err(WorkerError::Setup(_))) | None => {}
            Some(added) => added?,
        }
    }
    ensure!(!plan.working.is_empty() || !plan.broken.is_empty(), "this LLVM can compile for none of the targets");
    Ok(plan)
}

fn wanted_targets(named: Vec<Target>, llvm: &Llvm, architectures: &[RegisteredTarget]) -> Result<Vec<WantedTarget>> {
    let mut wanted = Vec::new();
    for target in named {
        match sets::members(&target, llvm, architectures)? {
            Some(members) => {
                wanted.extend(members.into_iter().map(|targets| WantedTarget { targets, is_named: false }))
            }
            None => wanted.push(WantedTarget { targets: vec![target], is_named: true }),
        }
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shard_has_a_target_and_every_target_a_shard() {
        let shares = |count, targets| {
            (0..count).map(|index| Shard { index, count }.select((0..targets).collect())).collect::<Vec<_>>()
        };
        assert_eq!(shares(2, 5), [vec![0, 2, 4], vec![1, 3]]);
        assert_eq!(shares(5, 2), [[0], [1], [0], [1], [0]]);
    }
}
