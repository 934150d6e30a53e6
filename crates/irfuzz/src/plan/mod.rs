//! Settles which targets a run fuzzes.

pub mod config;
pub mod paper;
mod sets;

use std::{path::Path, str::FromStr};

use anyhow::{Result, ensure};
use irfuzz_exec::{Error, Executor};
use irfuzz_llvm::{Architecture, Backend, Instrumentation, Limits, Llvm, Selector, Target, Worker, WorkerError};

use crate::{cli::TargetArgs, progress::Progress, setup, stats::Stats, store::Directory};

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
    fn hand<T>(self, targets: Vec<T>) -> Vec<T> {
        let hands = self.count.min(targets.len());
        targets
            .into_iter()
            .enumerate()
            .filter(|(number, _)| number % hands == self.index % hands)
            .map(|(_, it)| it)
            .collect()
    }
}

/// A target that was asked for, and what may stand in for it.
struct Wish {
    targets: Vec<Target>,
    /// Whether the user named it, so that it is an error if LLVM lacks it.
    is_named: bool,
}

/// Gives at least one target, and each works with this LLVM.
pub fn targets(
    args: &TargetArgs,
    llvm: &Llvm,
    output: &Path,
    vary: bool,
    shard: Option<Shard>,
) -> Result<Vec<(Target, Backend)>> {
    let (version, architectures) = irfuzz_llvm::architectures(llvm)?;
    setup::announce(llvm, version);
    let mut wishes = wishes(args.targets()?, llvm, &architectures)?;
    if let Some(directory) = Directory::at(output)?.filter(|_| wishes.is_empty()) {
        for (_, stats) in Stats::all_in(&directory)? {
            wishes.push(Wish { targets: vec![args.adjusted(stats.parsed_target()?)?], is_named: false });
        }
    }
    ensure!(!wishes.is_empty(), "name a target, such as `-t x86_64:alderlake`, or a set, such as `-t all`");
    let targets = grant(&wishes, llvm, vary)?;
    Ok(match shard {
        Some(shard) if !args.targets()?.is_empty() => shard.hand(targets),
        _ => targets,
    })
}

/// Among several targets, those whose code cannot be run are only compiled.
pub fn check_execution(targets: &[(Target, Backend)], llvm: &Llvm) -> Result<()> {
    let has_any = targets.iter().any(|(_, backend)| irfuzz_exec::can_run(&backend.triple));
    let mut progress = Progress::new("checking emulators", targets.len());
    for (target, _) in targets {
        progress.step();
        match Executor::new(llvm, target, Limits::default()) {
            Err(Error::Platform(_) | Error::Unusable { .. }) if has_any && targets.len() > 1 => {
                progress.note(&format!("warning: code for {target} cannot be run, so it is only compiled"))
            }
            executor => _ = executor?,
        }
    }
    Ok(())
}

/// Replaces each set by those of its members that work with this LLVM.
pub fn expand(named: Vec<Target>, llvm: &Llvm) -> Result<Vec<Target>> {
    let wishes = wishes(named, llvm, &irfuzz_llvm::architectures(llvm)?.1)?;
    Ok(grant(&wishes, llvm, false)?.into_iter().map(|(target, _)| target).collect())
}

fn grant(wishes: &[Wish], llvm: &Llvm, vary: bool) -> Result<Vec<(Target, Backend)>> {
    let check = |target: &Target| {
        Worker::start(llvm, target, Instrumentation::Off).map(|it| (target.clone(), it.backend().clone()))
    };
    let (mut progress, mut targets) = (Progress::new("checking targets", wishes.len()), Vec::new());
    let mut add =
        |checked: (Target, Backend)| targets.extend(targets.iter().all(|(it, _)| *it != checked.0).then_some(checked));
    for wish in wishes {
        progress.step();
        match wish.targets[1..].iter().fold(check(&wish.targets[0]), |checked, next| checked.or_else(|_| check(next))) {
            Err(WorkerError::Setup(cause)) if !wish.is_named => {
                progress.note(&format!("warning: leaving out {}: {cause}", wish.targets[0]))
            }
            checked => {
                // GlobalISel has a table of its own, so it needs a campaign of its own.
                let checked = checked?;
                let global = Target { selector: Some(Selector::Global), ..checked.0.clone() };
                add(checked);
                vary.then(|| check(&global).ok()).flatten().into_iter().for_each(&mut add);
            }
        }
    }
    ensure!(!targets.is_empty(), "this LLVM can compile for none of the targets");
    Ok(targets)
}

fn wishes(named: Vec<Target>, llvm: &Llvm, architectures: &[Architecture]) -> Result<Vec<Wish>> {
    let mut wishes = Vec::new();
    for target in named {
        match sets::members(&target, llvm, architectures)? {
            Some(members) => wishes.extend(members.into_iter().map(|targets| Wish { targets, is_named: false })),
            None => wishes.push(Wish { targets: vec![target], is_named: true }),
        }
    }
    Ok(wishes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shard_has_a_target_and_every_target_a_shard() {
        let hands = |count, targets| {
            (0..count).map(|index| Shard { index, count }.hand((0..targets).collect())).collect::<Vec<_>>()
        };
        assert_eq!(hands(2, 5), [vec![0, 2, 4], vec![1, 3]]);
        assert_eq!(hands(5, 2), [[0], [1], [0], [1], [0]]);
    }
}
