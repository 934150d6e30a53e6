//! What the loop and the oracles need of a compiler, so that a test can give them a fake one.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Compilation, Emit, Limits, Outcome, Processors, Worker};

use crate::import::{self, Refusal};

pub trait Compiler {
    fn backend(&self) -> &Backend;

    /// Takes text or bitcode.
    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation>;

    /// As [`import::bytes`].
    fn import(&mut self, input: &[u8], limits: Limits) -> Result<Result<Module, Refusal>>;

    /// The result is empty if LLVM fails.
    fn assembly(&mut self, input: &[u8], limits: Limits) -> Result<Option<String>>;

    fn processors(&mut self) -> Result<Processors>;

    /// The names that it would take for ordinary functions.
    fn unknown_intrinsics(&mut self, names: Vec<String>) -> Result<Vec<String>>;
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

    fn assembly(&mut self, input: &[u8], limits: Limits) -> Result<Option<String>> {
        self.limits = limits;
        let (input, _) = import::with_data_layout(input, self.backend());
        // Some backends number their labels across the modules of a process, so this takes a new one.
        let Outcome::Done((text, _)) = self.emit_with_options(&input, Emit::Assembly, &[])? else { return Ok(None) };
        Ok(Some(String::from_utf8_lossy(&text).into()))
    }

    fn processors(&mut self) -> Result<Processors> {
        Ok(Worker::processors(self)?)
    }

    fn unknown_intrinsics(&mut self, names: Vec<String>) -> Result<Vec<String>> {
        Ok(Worker::unknown_intrinsics(self, names)?)
    }
}
