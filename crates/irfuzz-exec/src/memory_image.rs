//! Lays a run out in real memory: what must be there before the call, and what must be there afterwards.

use std::ops::Range;

use irfuzz_ir::{
    Function, Symbol, Type,
    interpret::{Byte, INPUT_ALIGNMENT, Machine, Object, ObjectKind, Pointer, Run, Value},
};

use crate::{frame::HarnessFrame, harness::CAUGHT};

/// This many bytes on either side of those that a run touches are checked too, since a store may be too wide.
const MARGIN: i64 = 16;

/// Some bytes of one object.
pub struct Patch {
    /// A place in the run's objects. The one after the last is the harness's frame.
    pub object: usize,
    pub start: i64,
    pub before: Vec<Byte>,
    pub after: Vec<Byte>,
    /// Whether the program has these bytes from the start.
    pub is_preset: bool,
}

pub struct MemoryImage<'a> {
    pub run: &'a Run,
    pub machine: &'a Machine,
    frame: HarnessFrame,
    /// The patch of the harness's frame is the first.
    pub patches: Vec<Patch>,
    /// For each object: the offsets that need room, which include zero.
    pub extents: Vec<Range<i64>>,
}

/// A byte that is not as it should be.
#[derive(Clone, Copy)]
pub struct Difference {
    pub patch: usize,
    pub index: usize,
}

impl<'a> MemoryImage<'a> {
    pub fn new(function: &Function, run: &'a Run, machine: &'a Machine) -> Self {
        let frame = HarnessFrame::of(function, machine);
        let known = |(offset, byte)| if matches!(byte, Byte::Vague(_)) { filler(offset) } else { byte };
        let before: Vec<_> = (0..).zip(frame.with_arguments(&run.arguments, machine)).map(known).collect();
        let mut after = frame.with_result(Some(&run.result).filter(|_| !run.has_thrown), machine);
        let spare = frame.spare as usize;
        after[spare] = if run.has_thrown { Byte::Bits(CAUGHT) } else { before[spare] };

        let mut patches = vec![Patch { object: run.objects.len(), start: 0, before, after, is_preset: false }];
        run.objects.iter().enumerate().for_each(|(number, object)| patches.extend(patches_of(number, object)));
        for byte in patches.iter_mut().flat_map(|patch| &mut patch.after) {
            *byte = alignment_bits(*byte, run, machine).unwrap_or(*byte);
        }
        let mut extents = vec![0..1; run.objects.len() + 1];
        for Patch { object, start, before, .. } in &patches {
            let extent = &mut extents[*object];
            extent.start = extent.start.min(start.div_euclid(INPUT_ALIGNMENT as i64) * INPUT_ALIGNMENT as i64);
            extent.end = extent.end.max(start + before.len() as i64);
        }
        Self { run, machine, frame, patches, extents }
    }

    /// Tells a shared harness which function to call.
    pub fn set_callee(&mut self, address: u64) {
        let size = self.machine.size(&Type::PTR) as usize;
        let mut bytes = Vec::from_iter(address.to_le_bytes().into_iter().take(size).map(Byte::Bits));
        if self.machine.layout.is_big_endian {
            bytes.reverse();
        }
        self.patches[0].before[self.frame.callee() as usize..][..size].copy_from_slice(&bytes);
    }

    /// The frame counts as an input.
    pub fn kind(&self, object: usize) -> &ObjectKind {
        self.run.objects.get(object).map_or(&ObjectKind::Input, |it| &it.kind)
    }

    /// The address of each object that has a known one, if all that are patched have one.
    pub fn addresses(&self, frame: u64, of_symbol: impl Fn(&Symbol) -> Option<u64>) -> Option<Vec<Option<u64>>> {
        let place = |object: &Object| match &object.kind {
            ObjectKind::Declared(name) | ObjectKind::Initialised(name) | ObjectKind::Constant(name) => of_symbol(name),
            _ => object.address,
        };
        let addresses: Vec<_> = self.run.objects.iter().map(place).chain([Some(frame)]).collect();
        self.patches.iter().all(|patch| addresses[patch.object].is_some()).then_some(addresses)
    }

    pub fn realise(&self, byte: Byte, addresses: &[Option<u64>]) -> Option<u8> {
        self.machine.realise(byte, |pointer| address_of(pointer, addresses))
    }

    /// `actual` has the bytes of each patch.
    pub fn compare(&self, actual: &[&[u8]], addresses: &[Option<u64>]) -> Option<Difference> {
        self.patches.iter().zip(actual).enumerate().find_map(|(patch, (Patch { after, .. }, actual))| {
            let index = self.machine.first_difference(after, actual, |pointer| address_of(pointer, addresses))?;
            Some(Difference { patch, index })
        })
    }

    /// What differs, what it should be, and what it is.
    pub fn describe(
        &self,
        Difference { patch, index }: Difference,
        actual: &[u8],
        addresses: &[Option<u64>],
    ) -> [String; 3] {
        let Patch { object, start, after, .. } = &self.patches[patch];
        if patch == 0 {
            let has_thrown = actual[self.frame.spare as usize] == CAUGHT;
            if has_thrown != self.run.has_thrown {
                let ending = |has_thrown| if has_thrown { "an exception" } else { "a return" }.into();
                return ["how it ends".into(), ending(self.run.has_thrown), ending(has_thrown)];
            }
            let shown = |mut leaves: Vec<Value>| {
                self.run.show(&if leaves.len() == 1 { leaves.remove(0) } else { Value::Members(leaves) })
            };
            let expected = self.run.result.leaves().into_iter().cloned().collect();
            return ["the result".into(), shown(expected), shown(self.frame.results_in(actual, self.machine))];
        }
        let first = index.saturating_sub((start + index as i64).rem_euclid(16) as usize);
        let range = first..after.len().min(first + 16);
        let expected = after[range.clone()].iter().map(|&byte| match (byte, byte.known_bits()) {
            (Byte::Nan { .. }, _) => "nn".into(),
            (_, Some((bits, mask))) if mask != u8::MAX => format!("{bits:02x}&{mask:02x}"),
            _ => self.realise(byte, addresses).map_or("??".into(), |bits| format!("{bits:02x}")),
        });
        let place = Pointer { object: irfuzz_ir::interpret::ObjectId(*object), offset: start + first as i64 };
        [
            format!("the memory at {}", self.run.show_pointer(place)),
            expected.collect::<Vec<_>>().join(" "),
            actual[range].iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
        ]
    }
}

/// The address of a stack slot is not known, but for the low bits that its alignment fixes.
fn alignment_bits(byte: Byte, run: &Run, machine: &Machine) -> Option<Byte> {
    let Byte::Pointer { pointer, index } = byte else { return None };
    let object = &run.objects[pointer.object.0];
    let lowest = if machine.layout.is_big_endian { machine.size(&Type::PTR) - 1 } else { 0 };
    let mask = (object.align - 1) as u8;
    (object.kind == ObjectKind::Stack && u64::from(index) == lowest).then_some(Byte::Ragged {
        bits: pointer.offset as u8 & mask,
        mask,
        width: 0,
    })
}

fn address_of(Pointer { object, offset }: Pointer, addresses: &[Option<u64>]) -> Option<u64> {
    Some(addresses[object.0]?.wrapping_add_signed(offset))
}

/// Something that a stray store is unlikely to write.
fn filler(offset: i64) -> Byte {
    Byte::Bits(0xa0 | offset as u8 & 0xf)
}

fn patches_of(number: usize, object: &Object) -> Vec<Patch> {
    if !matches!(object.kind, ObjectKind::Input | ObjectKind::Declared(_) | ObjectKind::Initialised(_)) {
        return Vec::new();
    }
    let mut touched: Vec<_> = object.initial.keys().chain(object.written.keys()).copied().collect();
    touched.sort();
    let is_preset = matches!(object.kind, ObjectKind::Initialised(_));
    let patch = |offsets: &[i64]| {
        let range = object.bounds.start.max(offsets[0] - MARGIN)
            ..object.bounds.end.min(offsets[offsets.len() - 1] + 1 + MARGIN);
        let bytes = |byte: fn(&Object, i64) -> Option<Byte>| {
            range.clone().map(|at| byte(object, at).unwrap_or(filler(at))).collect()
        };
        Patch {
            object: number,
            start: range.start,
            before: bytes(Object::before),
            after: bytes(Object::after),
            is_preset,
        }
    };
    touched.chunk_by(|a, b| b - a <= 2 * MARGIN).map(patch).collect()
}
