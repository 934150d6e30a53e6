//! Finds the functions and the blocks in which two builds of a library differ, wherever the linker has put them.

use std::{
    collections::BTreeSet,
    hash::BuildHasher,
    ops::Range,
    time::{Duration, Instant},
};

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::{FxBuildHasher, FxHashMap};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::{CodeMap, FunctionId, Image, code_map::without_suffix, image::Segments};

/// These take a line number, which changes with every edit above it.
const ASSERTIONS: [&str; 2] = ["__assert_fail", "_ZN4llvm25llvm_unreachable_internalEPKcS1_j"];
/// The arguments of such a call are set up within this many instructions before it.
const ARGUMENT_INSTRUCTIONS: usize = 6;
/// After this long, what is left of two functions counts as different.
const LONGEST_ALIGNMENT: Duration = Duration::from_millis(100);

pub struct ChangedFunction {
    pub function: FunctionId,
    /// The blocks that have other instructions. It is all of them if the function is new.
    pub blocks: Vec<u32>,
    /// Whether only numbers differ, as they do all over a backend once an instruction has been added to it.
    pub has_same_shape: bool,
}

/// One instruction without its address, in three degrees of detail.
#[derive(Clone, Copy, PartialEq)]
struct InstructionHashes {
    exact: u64,
    /// Without registers, places on the stack, and the targets of branches.
    loose: u64,
    /// Without any number either.
    shape: u64,
}

struct Disassembly<'a> {
    segments: Segments<'a>,
    /// What starts at each address, or is pointed to from there.
    names: FxHashMap<usize, &'a str>,
}

impl CodeMap {
    /// Gives nothing if half of all functions differ.
    pub fn changes_since(&self, old: &Image) -> Option<Vec<ChangedFunction>> {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for function in old.functions_named(|_| true) {
            by_name.entry(without_suffix(function.name)).or_default().push(function.range);
        }
        let [ours, theirs] = [&self.image, old].map(Disassembly::of);
        let mut differing = Vec::new();
        for function in self.functions() {
            let (name, addresses) = &self.functions[function.0];
            let candidates = by_name.get(without_suffix(name)).map_or(&[][..], Vec::as_slice);
            if !candidates.iter().any(|other| ours.is_same(addresses, &theirs, other)) {
                differing.push((function, candidates.iter().min_by_key(|it| it.len().abs_diff(addresses.len()))));
            }
            if 2 * differing.len() >= self.functions.len() {
                return None;
            }
        }
        let change = |(function, nearest): (FunctionId, Option<&Range<usize>>)| {
            let (addresses, new) = ours.instructions(&self.functions[function.0].1);
            let old = nearest.map(|it| theirs.instructions(it).1).unwrap_or_default();
            let mut changed = changed_positions(&old, &new, |it| it.loose);
            if changed.is_empty() {
                changed = changed_positions(&old, &new, |it| it.exact);
            }
            let blocks: BTreeSet<_> = changed.into_iter().map(|position| self.block_at(addresses[position])).collect();
            let has_same_shape = old.iter().map(|it| it.shape).eq(new.iter().map(|it| it.shape));
            ChangedFunction { function, blocks: blocks.into_iter().collect(), has_same_shape }
        };
        Some(differing.into_iter().map(change).collect())
    }
}

/// The positions in `new` of what has been put in, and of what follows something that has been taken out.
fn changed_positions(
    old: &[InstructionHashes],
    new: &[InstructionHashes],
    key: fn(&InstructionHashes) -> u64,
) -> Vec<usize> {
    let [before, after] = [old, new].map(|all| all.iter().map(key).collect::<Vec<_>>());
    let edits =
        capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(Instant::now() + LONGEST_ALIGNMENT));
    let changes = edits.iter().filter(|edit| edit.tag() != DiffTag::Equal).map(|edit| edit.new_range());
    changes.flat_map(|range| range.start..range.end.max(range.start + 1)).filter(|&it| it < new.len()).collect()
}

impl<'a> Disassembly<'a> {
    fn of(image: &'a Image) -> Self {
        let symbols = image.objects().into_iter().chain(image.functions());
        // The compiler numbers the objects that it makes, such as the tables of a `switch`.
        let named = symbols.map(|it| (it.range.start, without_suffix(it.name)));
        Self { segments: image.segments(), names: named.chain(image.imported_slots()).collect() }
    }

    fn bytes(&self, addresses: &Range<usize>) -> &'a [u8] {
        self.segments.bytes_from(addresses.start).get(..addresses.len()).unwrap_or_default()
    }

    fn is_same(&self, ours: &Range<usize>, other: &Self, theirs: &Range<usize>) -> bool {
        self.bytes(ours) == other.bytes(theirs) || self.instructions(ours).1 == other.instructions(theirs).1
    }

    /// What an instruction calls or refers to outside its function. An import's stub has the name of the import.
    fn name_at(&self, address: usize) -> &'a str {
        let through_stub = || {
            let decoder = Decoder::with_ip(64, self.segments.bytes_from(address), address as u64, DecoderOptions::NONE);
            let jump = decoder.into_iter().find(|it| it.mnemonic() != Mnemonic::Endbr64)?;
            let is_stub = jump.mnemonic() == Mnemonic::Jmp && jump.is_ip_rel_memory_operand();
            self.names.get(&(jump.ip_rel_memory_address() as usize)).filter(|_| is_stub)
        };
        self.names.get(&address).or_else(through_stub).copied().unwrap_or_default()
    }

    /// The address and the hashes of each, without padding.
    fn instructions(&self, function: &Range<usize>) -> (Vec<usize>, Vec<InstructionHashes>) {
        let decoder = Decoder::with_ip(64, self.bytes(function), function.start as u64, DecoderOptions::NONE);
        let decoded: Vec<_> =
            decoder.into_iter().filter(|it| !matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)).collect();
        let addresses: Vec<_> = decoded.iter().map(|it| it.ip() as usize).collect();
        let mut hashes: Vec<InstructionHashes> = Vec::with_capacity(decoded.len());
        for instruction in &decoded {
            let target = match instruction.is_ip_rel_memory_operand() {
                true => instruction.ip_rel_memory_address(),
                false => instruction.near_branch_target(),
            } as usize;
            let name = if target == 0 || function.contains(&target) { "" } else { self.name_at(target) };
            if ASSERTIONS.contains(&name) {
                for earlier in hashes.iter_mut().rev().take(ARGUMENT_INSTRUCTIONS) {
                    (earlier.exact, earlier.loose) = (earlier.shape, earlier.shape);
                }
            }
            let local_target = function.contains(&target).then(|| addresses.partition_point(|&it| it < target));
            hashes.push(hashes_of(instruction, name, local_target));
        }
        (addresses, hashes)
    }
}

fn hashes_of(instruction: &Instruction, name: &str, local_target: Option<usize>) -> InstructionHashes {
    let operands = 0..instruction.op_count();
    let immediate = operands.clone().find_map(|operand| instruction.try_immediate(operand).ok());
    let has_memory = operands.clone().any(|operand| instruction.op_kind(operand) == OpKind::Memory);
    let base = instruction.memory_base();
    let displacement = (has_memory && base != Register::RIP).then(|| instruction.memory_displacement64());
    let field = displacement.filter(|_| !matches!(base, Register::RSP | Register::RBP));
    let registers = [0, 1, 2].map(|operand| instruction.op_register(operand));

    let shape = FxBuildHasher.hash_one((instruction.mnemonic(), has_memory, name));
    let loose = FxBuildHasher.hash_one((shape, immediate, field));
    let details = (registers, base, instruction.memory_index(), instruction.memory_index_scale(), displacement);
    InstructionHashes { exact: FxBuildHasher.hash_one((loose, details, local_target)), loose, shape }
}
