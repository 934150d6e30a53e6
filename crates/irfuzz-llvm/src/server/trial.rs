//! Does one job in a throwaway child with a compiler of its own, which is free to abort or to tamper with LLVM.

use serde_bytes::ByteBuf;

use super::{api::Api, child::Child, compiler::Compiler};
use crate::{
    Limits, Outcome, SetupError, Target,
    protocol::{Job, Request},
};

/// A module that makes a selector read its table.
pub const SURVEY: &str = include_str!("survey.ll");

pub struct Trial {
    pub finished: bool,
    pub printed: String,
}

pub fn compile(module: &str) -> Job {
    Job::Compile(ByteBuf::from(module))
}

pub fn trial(api: &'static Api, target: &Target, job: Job) -> Result<Trial, SetupError> {
    trial_after(|| (), api, target, job)
}

/// The child calls `prepare` first.
pub fn trial_after(prepare: impl Fn(), api: &'static Api, target: &Target, job: Job) -> Result<Trial, SetupError> {
    let mut child = Child::fork(|job| {
        prepare();
        Compiler::new(api, target).run(job)
    })?;
    Ok(match child.run(&Request { job, limits: Limits::default() })? {
        Outcome::Done(_) => Trial { finished: true, printed: std::mem::take(&mut child.warnings) },
        Outcome::Invalid(printed) => Trial { finished: false, printed },
        Outcome::Failed(failure) => {
            Trial { finished: false, printed: format!("{}\n{}", failure.message.trim_end(), failure.ending) }
        }
    })
}
