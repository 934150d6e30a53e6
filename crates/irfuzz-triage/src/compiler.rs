//! What the loop and the oracles need of a compiler, so that a test can give them a fake one.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Compilation, Detour, Emit, Limits, Outcome, Processors, Target, Worker};

use crate::import::{self, Refusal};

pub trait Compiler {
    fn backend(&self) -> &Backend;

    /// Takes text or bitcode.
    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation>;

    /// As [`import::bytes`].
    fn import(&mut self, input: &[u8], limits: Limits) -> Result<Result<Module, Refusal>>;

    /// What a new process emits. The result is empty if LLVM fails.
    fn output(&mut self, _input: &[u8], _emit: Emit, _limits: Limits) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn assembly(&mut self, input: &[u8], limits: Limits) -> Result<Option<String>> {
        Ok(self.output(input, Emit::Assembly, limits)?.map(|text| String::from_utf8_lossy(&text).into()))
    }

    /// Has LLVM take these detours in each compilation from now on.
    fn take_detours(&mut self, _detours: &[Detour]) {}

    /// Has the next input compiled by a process with nothing left over from the others.
    fn renew(&mut self) -> Result<()> {
        Ok(())
    }

    /// Those of the features that the target has, if LLVM tells.
    fn enabled_features(&mut self, _names: &[String], _target: &Target) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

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

    fn output(&mut self, input: &[u8], emit: Emit, limits: Limits) -> Result<Option<Vec<u8>>> {
        self.limits = limits;
        let (input, _) = import::with_data_layout(input, self.backend());
        Ok(if let Outcome::Done(output) = self.emit_alone(&input, emit)? { Some(output) } else { None })
    }

    fn take_detours(&mut self, detours: &[Detour]) {
        self.detours = detours.into();
    }

    fn renew(&mut self) -> Result<()> {
        Ok(Worker::renew(self)?)
    }

    fn enabled_features(&mut self, names: &[String], target: &Target) -> Result<Option<Vec<String>>> {
        Ok(Worker::enabled_features(self, names, &target.cpu, &target.features.join(","))?)
    }

    fn processors(&mut self) -> Result<Processors> {
        Ok(Worker::processors(self)?)
    }

    fn unknown_intrinsics(&mut self, names: Vec<String>) -> Result<Vec<String>> {
        Ok(Worker::unknown_intrinsics(self, names)?)
    }
}
