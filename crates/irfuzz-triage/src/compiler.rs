//! What the loop and the oracles need of a compiler, so that a test can give them a fake one.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Compilation, Limits, Worker};

use crate::import::{self, Refusal};

pub trait Compiler {
    fn backend(&self) -> &Backend;

    /// Takes text or bitcode.
    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation>;

    /// As [`import::bytes`].
    fn import(&mut self, input: &[u8], limits: Limits) -> Result<Result<Module, Refusal>>;
}

impl Compiler for Worker {
    fn backend(&self) -> &Backend {
        Worker::backend(self)
    }

    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation> {
        self.limits = limits;
        Ok(Worker::compile(self, input)?)
    }

    fn import(&mut self, input: &[u8], limits: Limits) -> Result<Result<Module, Refusal>> {
        self.limits = limits;
        import::bytes(self, input)
    }
}
