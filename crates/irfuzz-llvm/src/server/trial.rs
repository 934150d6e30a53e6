//! Does one job in a throwaway child with a compiler of its own, which is free to abort or to tamper with LLVM.

use irfuzz_probe::{Entry, Probe};
use serde_bytes::ByteBuf;

use super::{api::Api, child::Child, compiler::Compiler};
use crate::{
    Emit, Limits, Outcome, SetupError, Target,
    protocol::{Job, Request},
};

/// Modules with one function each, of which at least one should make a selector read its table.
pub fn samples(attributes: &[&str]) -> Vec<Job> {
    let mut all = irfuzz_ir::parse(include_str!("survey.ll")).expect("the survey is valid");
    all.functions.iter_mut().for_each(|function| function.attributes = attributes.iter().copied().collect());
    all.split().map(|module| compile(&module.to_string(), Emit::Assembly)).collect()
}

/// The entries read by the first of the samples that reads any.
pub fn entries_read(
    prepare: impl Fn(),
    api: &'static Api,
    probe: &Probe,
    target: &Target,
    attributes: &[&str],
) -> Result<Vec<Entry>, SetupError> {
    for sample in samples(attributes) {
        trial_after(&prepare, api, target, sample)?;
        let entries = probe.take().entries;
        if !entries.is_empty() {
            return Ok(entries);
        }
    }
    Ok(Vec::new())
}

pub struct Trial {
    pub finished: bool,
    pub printed: String,
}

pub fn compile(module: &str, emit: Emit) -> Job {
    Job::Compile(ByteBuf::from(module), emit)
}

pub fn trial(api: &'static Api, target: &Target, job: Job) -> Result<Trial, SetupError> {
    trial_after(|| (), api, target, job)
}

/// The child calls `prepare` first.
pub fn trial_after(prepare: impl Fn(), api: &'static Api, target: &Target, job: Job) -> Result<Trial, SetupError> {
    let request = Request { job, limits: Limits::default() };
    let attempt = || {
        let mut child = Child::fork(|job| {
            prepare();
            Compiler::new(api, target).run(job)
        })?;
        child.run(&request, || 0).map(|outcome| (outcome, std::mem::take(&mut child.warnings)))
    };
    let (outcome, warnings) = attempt().and_then(|first| if first.0.was_killed() { attempt() } else { Ok(first) })?;
    Ok(match outcome {
        Outcome::Done(_) => Trial { finished: true, printed: warnings },
        Outcome::Invalid(printed) => Trial { finished: false, printed },
        Outcome::Failed(failure) => {
            Trial { finished: false, printed: format!("{}\n{}", failure.message.trim_end(), failure.ending) }
        }
    })
}
