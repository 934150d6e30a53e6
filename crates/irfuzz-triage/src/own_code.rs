//! Compiles the IR that irfuzz adds in order to run code: a harness, or the driver. That IR is valid, so LLVM's failure on
//! it is a bug like any other.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Limits, Llvm, Selector, Target};

use crate::{Artifacts, Depth, Oracle, Report, oracles::compilation};

pub struct OwnCodeCompiler {
    llvm: Llvm,
    /// As [`harness_target`].
    pub target: Target,
    /// The oracle is started when it is first needed.
    oracle: Option<Box<dyn Oracle>>,
}

/// How a module is compiled with its harness in it.
pub fn harness_target(target: &Target) -> Target {
    Target { emit: Emit::Object, falls_back: target.selector == Some(Selector::Global), ..target.clone() }
}

impl OwnCodeCompiler {
    pub fn new(llvm: &Llvm, target: &Target) -> Self {
        Self { llvm: llvm.clone(), target: harness_target(target), oracle: None }
    }

    /// The module's text with the report on it, if LLVM fails.
    pub fn failure_on(&mut self, module: &Module, limits: Limits) -> Result<Option<(String, Report)>> {
        let oracle = match &mut self.oracle {
            Some(oracle) => oracle,
            none => none.insert((compilation::OBJECT.start)(&self.llvm, &self.target, limits, &Artifacts::default())?),
        };
        let text = Module { syntax: oracle.compiler().backend().syntax, ..module.clone() }.to_string();
        Ok(oracle.check(text.as_bytes(), limits, Depth::Full)?.into_report().map(|report| (text, report)))
    }

    /// Ends its process until it is needed again.
    pub fn sleep(&mut self) {
        self.oracle = None;
    }
}
