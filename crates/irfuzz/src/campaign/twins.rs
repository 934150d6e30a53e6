//! Jobs on the same target tell each other what they find. They run the same LLVM, so nothing is compiled twice.

use std::{
    mem,
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::Trace;

use super::Campaign;

struct Find {
    /// A module cannot leave its thread. There is none for the work on a whole batch.
    text: Option<String>,
    trace: Trace,
}

/// A pigeonhole for each job.
pub struct Twins(Vec<Mutex<Vec<Arc<Find>>>>);

impl Twins {
    pub fn new(jobs: usize) -> Self {
        Self((0..jobs).map(|_| Mutex::default()).collect())
    }
}

impl Campaign<'_> {
    /// What is told must be in the corpus already, since the others will count it.
    pub(super) fn tell_twins(&self, module: Option<&Module>, trace: &Trace) {
        let holes = &self.post.twins.0;
        if holes.len() > 1 {
            let find = Arc::new(Find { text: module.map(Module::to_string), trace: trace.clone() });
            for (_, hole) in holes.iter().enumerate().filter(|&(rank, _)| rank != self.post.rank) {
                hole.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&find));
            }
        }
    }

    pub(super) fn hear_twins(&mut self) -> Result<()> {
        let finds = mem::take(&mut *self.post.twins.0[self.post.rank].lock().unwrap_or_else(PoisonError::into_inner));
        for Find { text, trace } in finds.iter().map(Arc::as_ref) {
            let gain = self.covered.add(trace);
            if let (true, Some(text)) = (gain.is_any(), text) {
                let module = Rc::new(irfuzz_ir::parse(text)?);
                self.observe(&module, trace);
                self.add_parent(&module, trace, gain)?;
            }
        }
        Ok(())
    }
}
