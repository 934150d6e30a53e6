//! The names that stand for several targets.

use anyhow::Result;
use irfuzz_llvm::{Instrumentation, Llvm, RegisteredTarget, Target, Worker};

use super::paper;

/// The members of a set, each with its stand-ins, or nothing if the target is no set. They have its options.
pub fn members(set: &Target, llvm: &Llvm, architectures: &[RegisteredTarget]) -> Result<Option<Vec<Vec<Target>>>> {
    let member = |triple: &str, cpu: &str| Target { triple: triple.into(), cpu: cpu.into(), ..set.clone() };
    Ok(Some(match (set.triple.as_str(), set.cpu.as_str()) {
        ("all", "") => one_for_each_backend(architectures).map(|triple| vec![member(triple, "")]).collect(),
        ("paper", "") => {
            let with_options = |it: Target| Target {
                features: [it.features, set.features.clone()].concat(),
                ..member(&it.triple, &it.cpu)
            };
            paper::rows().map(|row| row.targets.into_iter().map(with_options).collect()).collect()
        }
        (triple, "all") => {
            let plain = Target { triple: triple.into(), ..Target::default() };
            let cpus = Worker::start(llvm, &plain, Instrumentation::Off)?.processors()?.cpus;
            cpus.iter().map(|cpu| vec![member(triple, &cpu.name)]).collect()
        }
        _ => return Ok(None),
    }))
}

/// The others differ in byte order or width, or are aliases. A 64-bit one has the most to select.
fn one_for_each_backend(architectures: &[RegisteredTarget]) -> impl Iterator<Item = &str> {
    let rank = |it: &RegisteredTarget| (!it.triple.ends_with("64"), it.triple.clone());
    let is_first = move |it: &&RegisteredTarget| {
        architectures.iter().all(|other| other.backend != it.backend || rank(it) <= rank(other))
    };
    architectures.iter().filter(is_first).map(|it| it.triple.as_str())
}
