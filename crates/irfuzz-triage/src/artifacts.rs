//! Lets oracles share their compilations. The object or the assembly of an input is made when the first of them asks
//! for it, and the others get the same.

use std::cell::RefCell;

use irfuzz_llvm::{Instrumentation, Llvm, Target, Worker, WorkerError};

/// The workers of some oracles on one LLVM.
#[derive(Default)]
pub struct Artifacts(RefCell<Vec<(Target, Worker)>>);

impl Artifacts {
    /// A worker without instrumentation. Targets that differ only in their kind of output share a process.
    pub fn worker(&self, llvm: &Llvm, target: &Target) -> Result<Worker, WorkerError> {
        let mut workers = self.0.borrow_mut();
        let alike = workers.iter().find(|(other, _)| *target == Target { emit: target.emit, ..other.clone() });
        if let Some((_, worker)) = alike
            && worker.share(target.emit).can_emit(target.emit)?
        {
            return Ok(worker.share(target.emit));
        }
        let worker = Worker::start(llvm, target, Instrumentation::Off)?;
        let shared = worker.share(target.emit);
        workers.push((target.clone(), worker));
        Ok(shared)
    }
}
