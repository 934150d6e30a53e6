//! Gives made-up objects real addresses in the machine's arena.
//!
//! An object is *pinned* when the run first uses its address as a number. How much of it the run will touch is not
//! known then, so pinned objects lie far apart, in the upper half of the arena. The others are packed into the lower
//! half once the run has ended. The address of any other object is an unknown number with known low bits.

use std::ops::Range;

use super::{
    Byte, Lane, Object, ObjectId, ObjectKind, Pointer, Result, RunState, Value,
    integers::Width,
    known_bits::KnownBits,
    linear_form::{LinearForm, UnknownNumber},
    memory::{INPUT_ALIGNMENT, NO_ROOM},
    require,
};
use crate::{BigInt, Scalar};

/// The distance between pinned objects. It is an odd multiple of their alignment, so that many bits differ.
const SPACING: u64 = 0x1_6b00;
/// An object has this many bytes to itself on either side of those that the run touches.
const MARGIN: i64 = 64;

impl RunState<'_> {
    /// The address as an integer of a pointer's width.
    pub(super) fn address(&mut self, lane: &Lane) -> Lane {
        let &Lane::Pointer(pointer) = lane else { return lane.clone() };
        self.objects[pointer.object.0].is_exposed = true;
        self.pin(pointer).unwrap_or_else(|| {
            let width = self.machine.pointer_bits();
            let known = KnownBits::new(pointer.offset.into(), -BigInt::from(self.objects[pointer.object.0].align));
            let form = LinearForm::unknown(UnknownNumber::Address(pointer.object.0));
            let form = form.plus(1, &LinearForm::constant(pointer.offset));
            Lane::symbolic(known.truncated(width), Some(form.wrapped(width)))
        })
    }

    /// The real address. Only a made-up object has one, and only while the arena has room.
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

    /// The pointer that has this address. It leads to the object that the address was taken from or lies near, if any.
    pub(super) fn resolve(&mut self, address: Lane) -> Lane {
        if let Lane::Symbolic(symbolic) = &address
            && let Some(form) = &symbolic.form
            && let Some(UnknownNumber::Address(object)) = form.only_term()
            && let Ok(offset) = Width(self.machine.pointer_bits()).read(&Lane::Bits(form.constant.clone()), true)
            && let Ok(offset) = offset.try_into()
        {
            return Lane::Pointer(Pointer { object: ObjectId(object), offset });
        }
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
        let integer = Scalar::Int(self.machine.pointer_bits());
        for byte in bytes {
            if let Byte::Pointer { pointer, index } = *byte {
                let address = Value::single(integer, self.address(&Lane::Pointer(pointer)));
                *byte = self.encode(&address, &integer.into())[usize::from(index)];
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
        require(is_apart && is_inside, NO_ROOM)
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
