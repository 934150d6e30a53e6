//! Jobs on the same target pass each other what they find. They run the same LLVM, so nothing is compiled twice.

use std::{
    mem,
    sync::{Arc, Mutex, PoisonError},
};

use irfuzz_ir::Module;
use irfuzz_llvm::Trace;

pub struct Discovery {
    /// The input that reached the new coverage, unless the work on a whole batch did.
    pub module: Option<Module>,
    pub trace: Trace,
}

/// A queue for each job, by its rank.
pub struct CorpusSync(Vec<Mutex<Vec<Arc<Discovery>>>>);

impl CorpusSync {
    pub fn new(jobs: usize) -> Self {
        Self((0..jobs).map(|_| Mutex::default()).collect())
    }

    /// The module must be in the corpus already, since the other jobs will count its coverage.
    pub fn send(&self, sender: usize, module: Option<&Module>, trace: &Trace) {
        if self.0.len() > 1 {
            let discovery = Arc::new(Discovery { module: module.cloned(), trace: trace.clone() });
            for (_, queue) in self.0.iter().enumerate().filter(|&(rank, _)| rank != sender) {
                queue.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&discovery));
            }
        }
    }

    pub fn receive(&self, rank: usize) -> Vec<Arc<Discovery>> {
        mem::take(&mut self.0[rank].lock().unwrap_or_else(PoisonError::into_inner))
    }
}
