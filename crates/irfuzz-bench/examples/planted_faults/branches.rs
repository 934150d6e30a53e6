//! Inverts a conditional branch in a backend's lowering, combines or machine passes.

use std::ops::Range;

use anyhow::Result;
use iced_x86::{Decoder, DecoderOptions};
use irfuzz_bench::faults::{PlantedFault, file_offset};
use irfuzz_llvm::Llvm;
use irfuzz_probe::Image;
use rustc_hash::FxHashSet;

use crate::backend::{BackendFunction, own_functions};

/// The lowest bit of a conditional jump's opcode negates its condition.
const NEGATION: u8 = 1;

/// One fault for each branch, with the blocks of its function.
pub fn all_faults(llvm: &Llvm, library: &[u8], backend: &str) -> Result<Vec<(Range<u32>, PlantedFault)>> {
    let file = object::File::parse(library)?;
    let image = Image::open(llvm.library())?;
    let functions = own_functions(llvm, &image, &file, backend)?;
    let passes: FxHashSet<_> =
        functions.iter().filter_map(|it| it.name.strip_suffix("::runOnMachineFunction")).collect();

    let mut faults = Vec::new();
    for BackendFunction { name, symbol, blocks } in &functions {
        let (class, own_name) = name.rsplit_once("::").unwrap_or(("", name));
        let is_wanted =
            ["lower", "combine"].iter().any(|it| name.to_lowercase().contains(it)) || passes.contains(class);
        let is_template_or_constructor = name.contains('<') || class.ends_with(own_name);
        if !is_wanted || is_template_or_constructor {
            continue;
        }
        let start = file_offset(&file, symbol.range.start as u64)?;
        for jump in Decoder::new(64, image.bytes(symbol), DecoderOptions::NONE) {
            if jump.is_jcc_short_or_near() {
                let distance_size = if jump.is_jcc_short() { 1 } else { 4 };
                let offset = start + jump.next_ip() as usize - distance_size - 1;
                let description = format!("{name}+{:#x}", jump.ip());
                let fault = PlantedFault { offset, bytes: vec![library[offset] ^ NEGATION], description };
                faults.push((blocks.clone(), fault));
            }
        }
    }
    Ok(faults)
}
