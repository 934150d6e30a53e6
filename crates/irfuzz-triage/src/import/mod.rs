//! Turns the user's files into modules. LLVM reads each one first, which upgrades old IR and decodes bitcode.
//!
//! A result within a result has our own error on the outside, and the file's on the inside.

mod read;
mod refusal;
mod retarget;

use std::{path::Path, sync::LazyLock};

use anyhow::Result;
use irfuzz_ir::{DataLayout, Module};
use irfuzz_llvm::{Backend, Outcome, Worker};
use regex::bytes::Regex;

pub use self::{
    read::{accept, decode, is_bitcode, may_call_intrinsics, read},
    refusal::Refusal,
    retarget::{SeedCpu, retarget},
};
use crate::Report;

/// Gives the module under its own triple. The worker should have no instrumentation, so that no coverage is used up.
pub fn file(worker: &mut Worker, path: &Path) -> Result<Result<Module, Refusal>> {
    match read(path) {
        Ok(input) => bytes(worker, &input),
        Err(refusal) => Ok(Err(refusal)),
    }
}

/// Like [`file`], for what [`read`] has given.
pub fn bytes(worker: &mut Worker, input: &[u8]) -> Result<Result<Module, Refusal>> {
    let (prepared, added_lines) = with_data_layout(input, worker.backend());
    Ok(match worker.upgrade(&prepared)? {
        Outcome::Done(text) => {
            let syntax = worker.backend().syntax;
            syntax.parse(&text).map_err(Refusal::NotModelled)
        }
        Outcome::Invalid(message) => Err(Refusal::invalid(&message, added_lines)),
        // The reader itself runs the verifier on a module with debug information, and aborts if that objects.
        Outcome::Failed(log) if log.message.contains("Broken module") => Err(Refusal::invalid(&log.message, 0)),
        Outcome::Failed(log) => Err(Refusal::CrashesReader(Report::of_log(&log).into())),
    })
}

/// Gives text the target's data layout, from which the parser fills in missing alignments as it does for `llc`. Also
/// gives the number of lines that were put in front.
pub fn with_data_layout(input: &[u8], backend: &Backend) -> (Vec<u8>, usize) {
    static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?mR-u)^[ \t]*target[ \t]+datalayout[ \t]*=[ \t]*"[^"\n]*""#).expect("it is valid")
    });
    if is_bitcode(input) {
        return (input.into(), 0);
    }
    let ours = Module::new("", DataLayout::new(&backend.data_layout)).to_string();
    ([ours.as_bytes(), &LAYOUT.replace(input, b"")].concat(), ours.lines().count())
}

/// Removes the attributes that LLVM's reader adds to intrinsics, and the triple and data layout, which `llc`'s options
/// supply.
pub fn without_additions(mut module: Module) -> Module {
    for function in module.functions.iter_mut().filter(|function| function.name.is_reserved()) {
        function.attributes = Default::default();
        function.return_attributes = Default::default();
        function.params.iter_mut().for_each(|param| param.attributes = Default::default());
    }
    Module { triple: "".into(), data_layout: Default::default(), ..module }
}
