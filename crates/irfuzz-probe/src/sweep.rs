//! One linear pass over every function, to find where basic blocks start and which code takes an address.

use fixedbitset::FixedBitSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::{Image, image::Segments};

/// A `lea` with an operand relative to the instruction pointer.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct RelativeReference {
    /// The address after the instruction. Its last four bytes are the distance from there to `target`.
    pub end: usize,
    pub target: usize,
}

pub struct Sweep {
    /// The first instruction of each basic block, in address order.
    pub blocks: Vec<u32>,
    /// The references that were wanted.
    pub references: Vec<RelativeReference>,
}

/// `is_wanted` is given each reference with the name of its function.
pub fn sweep(image: &Image, is_wanted: impl Fn(&RelativeReference, &str) -> bool) -> Sweep {
    let functions = image.functions();
    let segments = image.segments();
    let end = functions.iter().map(|function| function.range.end).max().unwrap_or(0);
    let mut marks = Sweeper {
        instructions: FixedBitSet::with_capacity(end),
        leaders: FixedBitSet::with_capacity(end),
        references: Vec::new(),
    };
    let mut references = Vec::new();
    for function in &functions {
        let earlier = marks.references.len();
        if let Some(code) = segments.bytes_from(function.range.start).get(..function.range.len()) {
            marks.function(code, function.range.start);
        }
        references.extend(marks.references[earlier..].iter().filter(|reference| is_wanted(reference, function.name)));
    }
    marks.jump_tables(&segments);
    marks.leaders.intersect_with(&marks.instructions);
    Sweep { blocks: marks.leaders.ones().map(|address| address as u32).collect(), references }
}

struct Sweeper {
    instructions: FixedBitSet,
    leaders: FixedBitSet,
    references: Vec<RelativeReference>,
}

impl Sweeper {
    fn function(&mut self, code: &[u8], address: usize) {
        let mut decoder = Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE);
        let mut instruction = Instruction::default();
        let mut after_jump = false;
        self.leaders.insert(address);
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            let at = instruction.ip() as usize;
            match instruction.mnemonic() {
                Mnemonic::Int3 => continue,
                // Padding belongs to no block, so the next real instruction is the leader.
                Mnemonic::Nop if after_jump => {
                    self.instructions.insert(at);
                    continue;
                }
                Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => self.references.push(RelativeReference {
                    end: instruction.next_ip() as usize,
                    target: instruction.ip_rel_memory_address() as usize,
                }),
                _ => {}
            }
            self.instructions.insert(at);
            if after_jump {
                self.leaders.insert(at);
            }
            after_jump = match instruction.flow_control() {
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                    let target = instruction.near_branch_target() as usize;
                    if target < self.leaders.len() {
                        self.leaders.insert(target);
                    }
                    true
                }
                FlowControl::IndirectBranch | FlowControl::Return => true,
                _ => false,
            };
        }
    }

    /// Takes any referenced data for a table of relative jumps, for as long as its words land on instructions.
    /// A wrong guess splits a block in two, which is harmless; a missed target could be patched over, which is not.
    fn jump_tables(&mut self, segments: &Segments) {
        for &RelativeReference { target: table, .. } in &self.references {
            if self.instructions.contains(table) {
                self.leaders.insert(table);
                continue;
            }
            let (words, _) = segments.bytes_from(table).as_chunks();
            for word in words {
                let target = table.wrapping_add_signed(i32::from_le_bytes(*word) as isize);
                if !self.instructions.contains(target) {
                    break;
                }
                self.leaders.insert(target);
            }
        }
    }
}
