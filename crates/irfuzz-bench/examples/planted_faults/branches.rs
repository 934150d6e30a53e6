//! Inverts a conditional branch, or changes the opcode of a new node, in a backend's lowering, combines or machine passes.

use std::ops::Range;

use anyhow::Result;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use irfuzz_bench::faults::{PlantedFault, file_offset};
use irfuzz_llvm::Llvm;
use irfuzz_probe::Image;
use rustc_hash::FxHashSet;

use crate::backend::{BackendFunction, own_functions};

/// The lowest bit of a conditional jump's opcode negates its condition.
const NEGATION: u8 = 1;

/// The opcodes of SelectionDAG's operations on values lie in this range. Smaller numbers are mostly types and counts.
const OPCODES: Range<u32> = 55..260;
/// An opcode is loaded at most this many instructions before the call that takes it.
const DISTANCE_TO_CALL: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Combine,
    Lowering,
    MachinePass,
}

pub struct CodeFault {
    pub function: String,
    pub part: Part,
    /// The block that it is in.
    pub block: u32,
    /// Whether it inverts a branch. If not, a node gets the next opcode.
    pub is_branch: bool,
    pub fault: PlantedFault,
}

pub fn all_faults(llvm: &Llvm, library: &[u8], backend: &str) -> Result<Vec<CodeFault>> {
    let file = object::File::parse(library)?;
    let image = Image::open(llvm.library())?;
    let code = llvm.code_map()?;
    let functions = own_functions(llvm, &image, &file, backend)?;
    let passes: FxHashSet<_> =
        functions.iter().filter_map(|it| it.name.strip_suffix("::runOnMachineFunction")).collect();
    let makers = image.functions_named(|name| name.starts_with("_ZN4llvm12SelectionDAG7getNodeE"));
    let makes_node = |it: &Instruction| {
        it.is_call_near() && makers.iter().any(|maker| maker.range.start as u64 == it.near_branch_target())
    };

    let mut faults = Vec::new();
    for BackendFunction { name, symbol, .. } in &functions {
        let (class, own_name) = name.rsplit_once("::").unwrap_or(("", name));
        let part = match name.to_lowercase() {
            _ if name.contains('<') || class.ends_with(own_name) => continue,
            _ if class.ends_with("DAGToDAGISel") => Part::Lowering,
            _ if passes.contains(class) => Part::MachinePass,
            name if name.contains("combine") => Part::Combine,
            name if name.contains("lower") => Part::Lowering,
            _ => continue,
        };
        let start = symbol.range.start as u64;
        let instructions = Vec::from_iter(Decoder::with_ip(64, image.bytes(symbol), start, DecoderOptions::NONE));
        for (number, it) in instructions.iter().enumerate() {
            let end = file_offset(&file, it.ip())? + it.len();
            let next_call = instructions[number..].iter().take(DISTANCE_TO_CALL).find(|it| it.is_call_near());
            let (offset, bytes) = if it.is_jcc_short_or_near() {
                let offset = end - if it.is_jcc_short() { 2 } else { 5 };
                (offset, vec![library[offset] ^ NEGATION])
            } else if loads_opcode(it) && next_call.is_some_and(makes_node) {
                (end - size_of::<u32>(), (it.immediate32() + 1).to_le_bytes().into())
            } else {
                continue;
            };
            faults.push(CodeFault {
                function: name.clone(),
                part,
                block: code.block_at(it.ip() as usize),
                is_branch: it.is_jcc_short_or_near(),
                fault: PlantedFault { offset, bytes, description: format!("{name}+{:#x}", it.ip() - start) },
            });
        }
    }
    Ok(faults)
}

fn loads_opcode(it: &Instruction) -> bool {
    it.code() == Code::Mov_r32_imm32 && it.op0_register() == Register::ESI && OPCODES.contains(&it.immediate32())
}
