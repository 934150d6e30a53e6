//! Stands in for a worker when LLVM has a bug that even an empty function meets. No worker can start then, but the
//! failure is examined like any other.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{
    Backend, Compilation, Coverage, FailureLog, Instrumentation, Limits, Llvm, Outcome, Processors, SetupError, Target,
    Worker, WorkerError,
};

use crate::{Class, Compiler, Report, import::Refusal};

pub struct BrokenTarget {
    llvm: Llvm,
    pub target: Target,
    pub backend: Backend,
    pub log: FailureLog,
}

impl BrokenTarget {
    /// `error` is why a worker did not start. An error message is LLVM's way to refuse a target, so it shows a bug only
    /// if the baseline takes the target as it is.
    pub fn of(llvm: &Llvm, target: &Target, error: &WorkerError) -> Result<Option<Self>, WorkerError> {
        let WorkerError::Setup(SetupError::Unusable { version, failure: Some(log), .. }) = error else {
            return Ok(None);
        };
        let is_bug = !matches!(Report::of_log(log).class, Class::FatalError | Class::MissingPattern)
            || llvm.baseline().map_or(Ok(false), |baseline| takes(&baseline, target))?;
        let backend = Backend::unknown(*version, &log.backend, &target.triple);
        Ok(is_bug.then(|| Self { llvm: llvm.clone(), target: target.clone(), backend, log: *log.clone() }))
    }
}

fn takes(llvm: &Llvm, target: &Target) -> Result<bool, WorkerError> {
    match Worker::start(llvm, target, Instrumentation::Off) {
        Ok(_) => Ok(llvm.omitted_from(target).is_empty()),
        Err(error) if error.is_refusal() => Ok(false),
        Err(error) => Err(error),
    }
}

impl Compiler for BrokenTarget {
    fn backend(&self) -> &Backend {
        &self.backend
    }

    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation> {
        match Worker::start(&self.llvm, &self.target, Instrumentation::Off) {
            Err(WorkerError::Setup(SetupError::Unusable { failure: Some(log), .. })) => {
                Ok(Compilation { outcome: Outcome::Failed(*log), coverage: Coverage::default() })
            }
            worker => Compiler::compile(&mut worker?, input, limits),
        }
    }

    fn import(&mut self, _: &[u8], _: Limits) -> Result<Result<Module, Refusal>> {
        Ok(Err(Refusal::Fails(Report::of_log(&self.log).signature.to_string())))
    }

    fn processors(&mut self) -> Result<Processors> {
        Ok(Processors::default())
    }

    fn unknown_intrinsics(&mut self, _: Vec<String>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
