//! Gives made-up objects real addresses in the machine's arena.
//!
//! An object is *pinned* when the run first uses its address as a number. How much of it the run will touch is not
//! known then, so pinned objects lie far apart, in the upper half of the arena. The others are packed into the lower
//! half once the run has ended.

use std::ops::Range;

use super::{
    Byte, Lane, Object, ObjectId, ObjectKind, Pointer, Result, State, integers::Width, memory::INPUT_ALIGNMENT, require,
};
use crate::BigInt;

/// The distance between pinned objects. It is an odd multiple of their alignment, so that many bits differ.
const SPACING: u64 = 0x1_6b00;
/// An object has this many bytes to itself on either side of those that the run touches.
const MARGIN: i64 = 64;

impl State<'_> {
    /// The address as a number. Only a made-up object has one, and only while the arena has room.
    pub(super) fn pin(&mut self, pointer: Pointer) -> Option<Lane> {
        let arena = self.machine.arena.as_ref()?;
        let object = &mut self.objects[pointer.object.0];
        if object.kind == ObjectKind::Input && object.address.is_none() {
            let address = middle(arena) + SPACING * (self.pinned.len() as u64 + 1);
            if address + SPACING <= arena.end {
                (object.address, object.is_pinned) = (Some(address), true);
                self.pinned.push(pointer.object);
            }
        }
        Some(Width(self.machine.pointer_bits()).wrap(BigInt::from(object.address?) + pointer.offset))
    }

    /// The pointer that has this address: one into the nearest pinned object, or else one that leads to none.
    pub(super) fn resolve(&mut self, address: Lane) -> Lane {
        let Lane::Bits(bits) = &address else { return address };
        let near = |&object: &ObjectId| {
            let offset = i64::try_from(bits - self.objects[object.0].address?).ok()?;
            (offset.unsigned_abs() <= SPACING / 2).then_some(Lane::Pointer(Pointer { object, offset }))
        };
        let pointer = self.pinned.iter().find_map(near);
        if pointer.is_none() {
            self.stray_address = bits.try_into().ok();
        }
        pointer.unwrap_or(address)
    }

    /// Turns the bytes of pointers into those of their addresses, for a load of another type.
    pub(super) fn expose(&mut self, bytes: &mut [Byte]) {
        for byte in bytes {
            if let Byte::Pointer { pointer, index } = *byte
                && let Some(address) = self.pin(pointer)
            {
                *byte = self.machine.encode_lane(&address, crate::Scalar::Pointer(Default::default()))[index as usize];
            }
        }
    }

    /// Places the made-up objects that are not pinned, and checks that no two overlap.
    pub(super) fn lay_out(&mut self) -> Result<()> {
        let Some(arena) = &self.machine.arena else { return Ok(()) };
        let mut free = arena.start;
        let mut taken = Vec::new();
        for object in self.objects.iter_mut().filter(|it| it.kind == ObjectKind::Input) {
            let extent = extent(object);
            let address = *object.address.get_or_insert_with(|| {
                let address = (free + extent.start.unsigned_abs()).next_multiple_of(INPUT_ALIGNMENT);
                free = address.wrapping_add_signed(extent.end);
                address
            });
            taken.push(address.saturating_add_signed(extent.start)..address.saturating_add_signed(extent.end));
        }
        taken.sort_by_key(|it| it.start);
        let is_apart = taken.windows(2).all(|pair| pair[0].end <= pair[1].start);
        let is_inside = taken.iter().all(|it| arena.start <= it.start && it.end <= arena.end);
        require(is_apart && is_inside, "its objects do not fit in memory")
    }
}

fn middle(arena: &Range<u64>) -> u64 {
    arena.start.midpoint(arena.end).next_multiple_of(INPUT_ALIGNMENT)
}

/// The offsets that need room, which include zero.
fn extent(object: &Object) -> Range<i64> {
    let ends = [&object.initial, &object.written].map(|bytes| [bytes.first_key_value(), bytes.last_key_value()]);
    let offsets = ends.into_iter().flatten().flatten().map(|(offset, _)| *offset);
    offsets.clone().fold(0, i64::min) - MARGIN..offsets.fold(0, i64::max) + 1 + MARGIN
}
