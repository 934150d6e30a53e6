//! Copies of LLVM 22 with a fault. Each is written to `planted.so`.

use std::fs;

use irfuzz_bench::faults::{self, PatternPlanter, PlantedFault};
use irfuzz_llvm::Instrumentation;

use super::{Scratch, llvm, worker};

/// Writes a copy in which a target's patterns emit one instruction in place of another.
pub fn plant(scratch: &Scratch, target: &str, right: &str, wrong: &str) {
    plant_each(scratch, target, &[[right, wrong]]);
}

/// Like `plant`, for several pairs of instructions.
pub fn plant_each(scratch: &Scratch, target: &str, pairs: &[[&str; 2]]) {
    let survey = worker(Some("22"), target, Instrumentation::On).surveys.measured.take().unwrap().unwrap();
    write_copy(scratch, |library| {
        let planter = PatternPlanter::new(survey, library)?;
        Ok(pairs.iter().flat_map(|[right, wrong]| planter.replacing(right, wrong).unwrap()).collect())
    });
}

/// Writes a copy that crashes when it enters one function, such as `AArch64TargetLowering::LowerDYNAMIC_STACKALLOC`.
pub fn trap(scratch: &Scratch, part_of_function_name: &str) {
    write_copy(scratch, |library| faults::traps_named(library, part_of_function_name));
}

/// Writes a copy in which one function has this machine code in place of its own.
pub fn replace_function(scratch: &Scratch, part_of_function_name: &str, code: &[u8]) {
    let with_code = |trap| PlantedFault { bytes: code.into(), ..trap };
    write_copy(scratch, |library| {
        Ok(faults::traps_named(library, part_of_function_name)?.into_iter().map(with_code).collect())
    });
}

/// Writes a copy in which two C strings of one length have changed places, such as two mnemonics of a printer.
pub fn swap_strings(scratch: &Scratch, one: &str, other: &str) {
    write_copy(scratch, |library| {
        let mut faults = Vec::new();
        for (old, new) in [(one, other), (other, one)] {
            let fault = |end: usize| PlantedFault {
                offset: end + 1,
                bytes: new.into(),
                description: format!("{old} -> {new}"),
            };
            faults.extend(memchr::memmem::find_iter(library, &format!("\0{old}\0")).map(fault));
        }
        Ok(faults)
    });
}

fn write_copy(scratch: &Scratch, faults_of: impl FnOnce(&[u8]) -> anyhow::Result<Vec<PlantedFault>>) {
    let original = llvm(Some("22"));
    let faults = faults_of(&fs::read(original.library()).unwrap()).unwrap();
    faults::plant(&faults, original.library(), &scratch.path("planted.so")).unwrap();
}
