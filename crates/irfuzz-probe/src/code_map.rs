//! The functions of a library on disk, with the blocks that a probe would report for each.

use std::ops::Range;

use cpp_demangle::DemangleOptions;
use iced_x86::{Decoder, DecoderOptions};
use rustc_hash::FxHashMap;

use crate::{Image, sweep::sweep};

/// Ends the name of the unlikely code that a compiler has moved out of a function.
pub const COLD_PART: &str = " (cold part)";

/// The opcodes of `call` and `jmp` with a distance of four bytes.
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;

/// So many functions on each side of one are looked at, and so many of those count as many.
const NEIGHBOURS: usize = 60;
const MANY_NEIGHBOURS: usize = 6;

/// A position in address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub(crate) usize);

pub struct CodeMap {
    pub(crate) image: Image,
    /// The mangled name and the addresses of each.
    pub(crate) functions: Vec<(String, Range<usize>)>,
    block_starts: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

/// The conditional jump that ends a block.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub address: u32,
    /// The block that it jumps to, and the one that it falls through to.
    pub successors: [u32; 2],
}

/// Without parameters, and without the suffix that an optimiser gives to a part or a copy of a function.
pub fn demangle(name: &str) -> String {
    let name = without_suffix(name);
    let options = DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(name).ok().and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or(name.into())
}

pub(crate) fn without_suffix(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl CodeMap {
    pub fn of(image: Image) -> Self {
        let block_starts = sweep(&image, |_, _| false).blocks;
        Self::with_blocks(image, block_starts)
    }

    /// Like `of`, and far quicker, for blocks that a [`Probe`](crate::Probe) has found.
    pub fn with_blocks(image: Image, block_starts: Vec<u32>) -> Self {
        let functions = image.functions().into_iter().map(|it| (it.name.into(), it.range)).collect();
        Self { block_starts, functions, image }
    }

    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.functions.len()).map(FunctionId)
    }

    pub fn name(&self, function: FunctionId) -> String {
        let (mangled, _) = &self.functions[function.0];
        demangle(mangled) + if mangled.contains(".cold") { COLD_PART } else { "" }
    }

    /// The first is its entry.
    pub fn blocks(&self, function: FunctionId) -> Range<u32> {
        let position = |address: usize| self.block_starts.partition_point(|&start| (start as usize) < address) as u32;
        let addresses = &self.functions[function.0].1;
        position(addresses.start)..position(addresses.end)
    }

    pub fn function_of(&self, block: u32) -> FunctionId {
        let address = self.block_starts[block as usize] as usize;
        FunctionId(self.functions.partition_point(|(_, range)| range.start <= address).saturating_sub(1))
    }

    /// Whether many of the functions on each side have this in their names. A linker keeps those of one source file together.
    pub fn lies_among(&self, function: FunctionId, part: &str) -> bool {
        let (before, after) = self.functions.split_at(function.0);
        let sides = [&before[before.len().saturating_sub(NEIGHBOURS)..], &after[..after.len().min(NEIGHBOURS)]];
        sides.iter().all(|side| side.iter().filter(|(name, _)| name.contains(part)).count() >= MANY_NEIGHBOURS)
    }

    /// The first function with this in its mangled name.
    pub fn find(&self, part: &str) -> Option<FunctionId> {
        self.functions.iter().position(|(name, _)| name.contains(part)).map(FunctionId)
    }

    pub fn address_of(&self, block: u32) -> u32 {
        self.block_starts[block as usize]
    }

    /// Each of the blocks that ends with a conditional jump, with that.
    pub fn branches(&self, blocks: impl IntoIterator<Item = u32>) -> Vec<(u32, Branch)> {
        let segments = self.image.segments();
        let branch = |block: u32| {
            let (start, end) = (self.address_of(block), *self.block_starts.get(block as usize + 1)?);
            let code = segments.bytes_from(start as usize).get(..(end - start) as usize)?;
            let mut instructions = Decoder::with_ip(64, code, start.into(), DecoderOptions::NONE).into_iter();
            let jump = instructions.find(|it| it.is_jcc_short_or_near())?;
            let successors = [self.block_at(jump.near_branch_target() as usize), block + 1];
            Some((block, Branch { address: jump.ip() as u32, successors }))
        };
        blocks.into_iter().filter_map(branch).collect()
    }

    pub fn block_at(&self, address: usize) -> u32 {
        self.block_starts.partition_point(|&start| start as usize <= address).saturating_sub(1) as u32
    }

    /// Each caller with each function that it calls directly. Bytes that only look like a call seldom hit a function.
    pub fn calls(&self) -> Vec<(FunctionId, FunctionId)> {
        let by_start: FxHashMap<_, _> = self.functions().map(|id| (self.functions[id.0].1.start, id)).collect();
        let segments = self.image.segments();
        let mut calls = Vec::new();
        for caller in self.functions() {
            let addresses = &self.functions[caller.0].1;
            let code = segments.bytes_from(addresses.start).get(..addresses.len()).unwrap_or_default();
            let callee = |at: usize| {
                let distance = i32::from_le_bytes(*code[at + 1..].first_chunk()?);
                by_start.get(&(addresses.start + at + 5).wrapping_add_signed(distance as isize))
            };
            calls.extend(memchr::memchr2_iter(CALL, JUMP, code).filter_map(callee).map(|&callee| (caller, callee)));
        }
        calls.sort();
        calls.dedup();
        calls
    }

    /// Where each of the blocks starts, if its file has debug information. Inlined code counts for the line of its call.
    pub fn source_lines(&self, blocks: impl IntoIterator<Item = u32>) -> Vec<Option<SourceLine>> {
        let mut loaders = FxHashMap::default();
        let line = |block: u32| {
            let (path, address) = self.image.file_at(*self.block_starts.get(block as usize)? as usize)?;
            let loader = loaders.entry(path).or_insert_with(|| addr2line::Loader::new(path).ok()).as_ref()?;
            let mut frames = loader.find_frames(address as u64).ok()?;
            let outermost = std::iter::from_fn(|| frames.next().ok().flatten()).last()?.location?;
            Some(SourceLine { file: outermost.file?.into(), line: outermost.line? })
        };
        blocks.into_iter().map(line).collect()
    }
}
