//! Tells whether the immediates of a call are in range. LLVM checks few of them, and lets the bits of one that is too
//! large turn its instruction into another.

use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Outcome, Worker};
use object::{Object, ObjectSection};
use rustc_hash::FxHashSet;

use crate::{Result, compilers::compile};

/// Whether LLVM's assembler takes the module's assembly, and its disassembler finds the same instructions in its object.
pub fn is_encodable(module: Module, worker: &mut Worker) -> Result<bool> {
    let Ok(assembly) = compile(worker, module.clone(), Emit::Assembly)? else { return Ok(false) };
    if worker.can_emit(Emit::Reassembled)? && !matches!(worker.assemble(&assembly)?, Outcome::Done(_)) {
        return Ok(false);
    }
    let Ok(object) = compile(worker, module, Emit::Object)? else { return Ok(false) };
    let Some(code) = code_in(&object) else { return Ok(true) };
    let Outcome::Done(Some(pieces)) = worker.disassemble(&[code])? else { return Ok(true) };

    let assembly = String::from_utf8_lossy(&assembly);
    let printed = mnemonics(assembly.lines().filter(|line| line.starts_with('\t')));
    let decoded = mnemonics(pieces.iter().flatten().flat_map(|instruction| instruction.text.lines()));
    // Constants among the code only add to what is decoded, and bytes that are no instruction only take from it.
    Ok(printed.is_subset(&decoded) || decoded.is_subset(&printed))
}

/// The `.text` section, which an object of WebAssembly lacks.
fn code_in(object: &[u8]) -> Option<&[u8]> {
    object::File::parse(object).ok()?.section_by_name(".text")?.data().ok()
}

fn mnemonics<'a>(lines: impl Iterator<Item = &'a str>) -> FxHashSet<&'a str> {
    lines.filter_map(|line| line.split_whitespace().next()).filter(|it| it.starts_with(char::is_alphabetic)).collect()
}
