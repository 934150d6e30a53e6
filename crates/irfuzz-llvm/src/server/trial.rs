//! Does some work in a throwaway child, which is free to abort or to tamper with LLVM.

use std::io;

use irfuzz_probe::{Entry, Probe};

use super::{
    api::Api,
    child::Child,
    compiler::InProcessLlc,
    internals::{Cause, Checked},
};
use crate::{
    Emit, FailureLog, Limits, Outcome, Target,
    protocol::{Answer, Job, Request},
};

pub struct Trial {
    /// What the work gave, unless the child died.
    result: Option<Result<String, Cause>>,
    pub printed: String,
    /// How the child died.
    pub failure: Option<FailureLog>,
}

impl Trial {
    pub fn is_finished(&self) -> bool {
        matches!(self.result, Some(Ok(_)))
    }

    /// Empty unless the work was finished.
    pub fn answer(&self) -> &str {
        self.result.as_ref().and_then(|result| result.as_deref().ok()).unwrap_or_default()
    }

    /// The work's own complaint comes before `otherwise`.
    pub fn check(&self, is_right: impl Fn(&Self) -> bool, otherwise: Cause) -> Result<(), Cause> {
        match &self.result {
            Some(Err(cause)) => Err(cause.clone()),
            _ if is_right(self) => Ok(()),
            _ => Err(otherwise),
        }
    }

    /// The first line of what went wrong.
    pub fn complaint(&self) -> String {
        let text = if let Some(Err(cause)) = &self.result { cause } else { &self.printed };
        text.lines().find(|line| !line.is_empty()).unwrap_or_default().into()
    }
}

pub fn in_child(work: impl Fn() -> Result<String, Cause>) -> io::Result<Trial> {
    let request = Request { job: Job::Trial, limits: Limits::default() };
    let attempt = || {
        let mut child =
            Child::fork(|_| work().map_or_else(Outcome::Invalid, |text| Outcome::Done(Answer::Text(text))))?;
        child.run(&request, || 0).map(|outcome| (outcome, std::mem::take(&mut child.warnings)))
    };
    let (outcome, printed) = attempt().and_then(|first| if first.0.was_killed() { attempt() } else { Ok(first) })?;
    Ok(match outcome {
        Outcome::Done(Answer::Text(text)) => Trial { result: Some(Ok(text)), printed, failure: None },
        Outcome::Done(_) => unreachable!("a trial is answered with text"),
        Outcome::Invalid(cause) => Trial { result: Some(Err(cause)), printed, failure: None },
        Outcome::Failed(it) => {
            Trial { result: None, printed: format!("{}\n{}", it.message.trim_end(), it.ending), failure: Some(it) }
        }
    })
}

/// Modules with one function each, of which at least one should make a selector read its table.
pub fn samples(attributes: &[&str]) -> Vec<String> {
    let mut all = irfuzz_ir::parse(include_str!("survey.ll")).expect("the survey is valid");
    all.functions.iter_mut().for_each(|function| function.attributes = attributes.iter().copied().collect());
    all.split().map(|module| module.to_string()).collect()
}

/// Compiles modules, each in a child with a compiler of its own.
#[derive(Clone, Copy)]
pub struct Trials<'a> {
    pub api: &'static Api,
    pub checked: &'a Checked,
    /// Is told the functions of each module.
    pub probe: Option<&'static Probe>,
}

impl Trials<'_> {
    /// The child calls `prepare` first.
    pub fn compile(&self, prepare: impl Fn() -> Result<(), Cause>, target: &Target, module: &str) -> io::Result<Trial> {
        in_child(|| {
            prepare()?;
            let mut compiler = InProcessLlc::new(self.api, self.checked, target)?;
            compiler.probe = self.probe;
            compiler.compile(&compiler.read(module.as_bytes())?, target.emit);
            Ok(String::new())
        })
    }

    /// The entries read by the first of the samples that reads any.
    pub fn entries_read(&self, prepare: impl Fn(), target: &Target, attributes: &[&str]) -> io::Result<Vec<Entry>> {
        let target = Target { emit: Emit::Assembly, ..target.clone() };
        for sample in samples(attributes) {
            let prepare = || {
                prepare();
                Ok(())
            };
            self.compile(prepare, &target, &sample)?;
            let entries = self.probe.map(Probe::take).unwrap_or_default().entries;
            if !entries.is_empty() {
                return Ok(entries);
            }
        }
        Ok(Vec::new())
    }
}
