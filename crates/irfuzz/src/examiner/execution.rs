//! Runs the functions of an input that compiles.

use anyhow::Result;
use irfuzz_exec::{Effort, Executor, Mismatch, Subject, Verdict};
use irfuzz_ir::{Module, Symbol};
use irfuzz_llvm::{Ending, Failure, Limits, Llvm, Target};

use super::{Examiner, Incident, Trial};
use crate::triage::Diagnosis;

/// A candidate of a reduction gets so many sets of arguments, from the one that failed last.
const HASTY_TRIES: u32 = 64;

pub struct Execution {
    executor: Executor,
    target: Target,
    /// Of the latest input.
    verdicts: Vec<(Symbol, Verdict)>,
    failing_set: u32,
    is_hasty: bool,
}

impl Execution {
    pub fn new(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        let executor = Executor::new(llvm, target, limits)?;
        Ok(Self { executor, target: target.clone(), verdicts: Vec::new(), failing_set: 0, is_hasty: false })
    }
}

impl Incident {
    pub fn of_wrong_code(module: &Module, mismatch: Mismatch, target: &Target, backend: &str) -> Self {
        // That is how its reproducer ends.
        let failure = Failure {
            ending: Ending::Exit(1),
            message: mismatch.to_string(),
            stacks: Vec::new(),
            backend: backend.into(),
        };
        Self {
            diagnosis: Diagnosis::of_wrong_code(module, &mismatch.function, target, backend),
            failure,
            mismatch: Some(mismatch),
        }
    }

    /// What LLVM printed and how it ended, or what went wrong in its code.
    pub fn message(&self) -> String {
        match &self.mismatch {
            Some(mismatch) => mismatch.to_string().trim_end().into(),
            None => format!("{}[{}]", self.failure.message, self.failure.ending),
        }
    }
}

impl Examiner {
    pub(super) fn set_hasty(&mut self, is_hasty: bool) {
        self.execution.iter_mut().for_each(|it| it.is_hasty = is_hasty);
    }

    /// The incident is that of the first function that goes wrong.
    pub(super) fn execute(&mut self, input: &[u8]) -> Result<Trial> {
        let imported = self.execution.is_some().then(|| self.import(input)).transpose()?;
        let (module, execution) = match imported.zip(self.execution.as_mut()) {
            Some((Ok(module), execution)) => (module, execution),
            Some((Err(refusal), _)) => return Ok(Err(refusal)),
            None => return Ok(Ok(None)),
        };
        let mut effort = Effort::thorough(&module);
        if execution.is_hasty {
            effort = Effort { first_set: execution.failing_set, tries: HASTY_TRIES, fuel: effort.fuel / 16, ..effort };
        }
        let subjects = [Subject::new(module, usize::MAX, execution.executor.machine(), effort)];
        let (module, verdicts) = (subjects[0].module(), execution.executor.check(&subjects)?.concat());
        execution.verdicts = module.definitions().map(|it| it.name.clone()).zip(verdicts).collect();
        Ok(Ok(execution.verdicts.iter().find_map(|(_, verdict)| {
            let Verdict::Wrong(mismatch) = verdict else { return None };
            execution.failing_set = mismatch.set;
            Some(Incident::of_wrong_code(
                module,
                Mismatch::clone(mismatch),
                &execution.target,
                &self.worker.backend().name,
            ))
        })))
    }

    /// For each function of the latest input that was run.
    pub fn verdicts(&self) -> &[(Symbol, Verdict)] {
        self.execution.as_ref().map_or(&[], |it| &it.verdicts)
    }

    /// Whether it was asked to run the latest input, and could say nothing of any function in it.
    pub fn is_undecided(&self) -> bool {
        self.execution.is_some() && self.verdicts().iter().all(|(_, verdict)| matches!(verdict, Verdict::Skipped(_)))
    }

    /// A line for a shell that builds and runs a mismatch's reproducer, if that has been seen to fail.
    pub fn try_reproducer(&mut self, mismatch: &Mismatch, file: &str) -> Result<Option<String>> {
        let Some(Execution { executor, .. }) = &mut self.execution else { return Ok(None) };
        Ok(executor.reproduces(mismatch)?.then(|| executor.command(mismatch, file)))
    }
}
