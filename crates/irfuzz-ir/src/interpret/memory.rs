//! Makes objects, and loads from and stores to them.

use super::{
    Byte, Halt, Lane, Nondeterministic, Object, ObjectId, ObjectKind, Pointer, Result, RunState, Value,
    machine::members, require, value::POISON, versions::REVISED_LIFETIMES,
};
use crate::{Scalar, Type};

/// A pointer that was made up has this many bytes on either side.
pub const REACH: i64 = 1 << 20;
pub const INPUT_ALIGNMENT: u64 = 256;
/// Well within any real stack.
const MOST_STACK: u64 = 1 << 20;
pub(super) const NO_ROOM: &str = "its objects do not fit in memory";
const OUTSIDE_LIFETIME: &str = "it accesses a stack slot outside its lifetime";

impl RunState<'_> {
    pub(super) fn create(&mut self, kind: ObjectKind, size: u64, align: u64) -> Pointer {
        let bounds = if kind == ObjectKind::Input { -REACH..REACH } else { 0..size.min(i32::MAX as u64) as i64 };
        let blank = (!matches!(kind, ObjectKind::Input | ObjectKind::Declared(_))).then_some(Byte::UNDEF);
        let (initial, written) = Default::default();
        self.objects.push(Object {
            kind,
            bounds,
            align,
            address: None,
            is_pinned: false,
            is_exposed: false,
            is_dormant: false,
            initial,
            written,
            blank,
            is_live: true,
        });
        Pointer { object: ObjectId(self.objects.len() - 1), offset: 0 }
    }

    pub(super) fn allocate(&mut self, size: u64, align: u64) -> Result<Pointer> {
        self.stack_size = self.stack_size.saturating_add(size).saturating_add(align);
        require(self.stack_size <= MOST_STACK, "it may overflow the stack")?;
        Ok(self.create(ObjectKind::Stack, size, align))
    }

    /// Makes up a value. Each pointer in it gets an object of its own.
    pub(super) fn invent(&mut self, ty: &Type) -> Result<Value> {
        self.spend(self.machine.weigh(ty)?)?;
        let Some(scalar) = ty.scalar() else {
            return members(ty).map(|member| self.invent(member)).collect::<Result<_>>().map(Value::Members);
        };
        let count = self.machine.lane_count(ty);
        let mut lane = |_| match scalar {
            Scalar::Pointer(_) => Ok(Lane::Pointer(self.invent_pointer())),
            _ => match (self.draw)(scalar) {
                Some(number) => self.constant(&number).map(|value| value.lane(0).clone()),
                None => {
                    let pointer = self.invent_pointer();
                    self.pin(pointer).ok_or(Halt::Undefined(NO_ROOM))
                }
            },
        };
        Ok(Value::Lanes(scalar, (0..count).map(&mut lane).collect::<Result<_>>()?))
    }

    fn invent_pointer(&mut self) -> Pointer {
        Pointer { offset: self.input_offset, ..self.create(ObjectKind::Input, 0, INPUT_ALIGNMENT) }
    }

    pub(super) fn is_aligned(&self, pointer: Pointer, align: u64) -> bool {
        align <= self.objects[pointer.object.0].align && pointer.offset % align.max(1) as i64 == 0
    }

    /// Checks that this many bytes can be accessed at an address.
    pub(super) fn reach(&self, address: &Lane, size: u64, align: u64) -> Result<Pointer> {
        let pointer = self.locate(address, size, align)?;
        require(!self.objects[pointer.object.0].is_dormant, OUTSIDE_LIFETIME).map(|()| pointer)
    }

    /// Checks that this many bytes at an address belong to an object, whatever its lifetime markers say.
    fn locate(&self, address: &Lane, size: u64, align: u64) -> Result<Pointer> {
        let &Lane::Pointer(pointer) = address else {
            return Err(address
                .bits()
                .err()
                .map_or(Halt::Undefined("it accesses memory that is no object's"), Halt::from));
        };
        let Object { bounds, is_live, .. } = &self.objects[pointer.object.0];
        let fits = bounds.start <= pointer.offset && pointer.offset.saturating_add_unsigned(size) <= bounds.end;
        require(fits, "it accesses memory out of bounds")?;
        require(*is_live, OUTSIDE_LIFETIME)?;
        require(self.is_aligned(pointer, align), "an access is misaligned").map(|()| pointer)
    }

    pub(super) fn load(&mut self, ty: &Type, address: &Lane, align: u64) -> Result<Value> {
        self.machine.check_size(ty)?;
        let size = self.machine.size(ty);
        let from = self.locate(address, size, align)?;
        if self.objects[from.object.0].is_dormant {
            return require(self.machine.major >= REVISED_LIFETIMES, OUTSIDE_LIFETIME)
                .map(|()| self.machine.fill(ty, &POISON));
        }
        self.invent_contents(ty, from)?;
        let mut bytes = self.read(from, size)?;
        if ty.is_int() || ty.is_float() {
            self.expose(&mut bytes);
        }
        let value = self.machine.decode_recalling(&bytes, ty, &self.stored_lanes);
        Ok(if ty.is_pointer() { value.map(&mut |_, lane| self.resolve(lane)) } else { value })
    }

    /// Fills untouched memory with a value that suits the type which is read from it.
    pub(super) fn invent_contents(&mut self, ty: &Type, at: Pointer) -> Result<()> {
        let machine = self.machine;
        let object = &self.objects[at.object.0];
        if object.blank.is_some() {
            return Ok(());
        }
        if ty.is_aggregate() {
            return members(ty).enumerate().try_for_each(|(index, member)| {
                self.invent_contents(
                    member,
                    Pointer { offset: at.offset + machine.offset(ty, index as u64) as i64, ..at },
                )
            });
        }
        let mut offsets = at.offset..at.offset + machine.size(ty) as i64;
        let has_known_layout =
            ty.is_scalar() || (machine.lane_count(ty) as u32 * ty.scalar_bits().unwrap_or(8)).is_multiple_of(8);
        if has_known_layout && offsets.all(|offset| object.after(offset).is_none()) {
            let value = self.invent(ty)?;
            let bytes = self.encode(&value, ty);
            self.objects[at.object.0].initial.extend((at.offset..).zip(bytes));
            self.inputs.push((at, value));
        }
        Ok(())
    }

    pub(super) fn read(&mut self, from: Pointer, size: u64) -> Result<Vec<Byte>> {
        self.spend(size / 4 + 1)?;
        let byte = |offset| {
            if self.objects[from.object.0].after(offset).is_none() {
                self.invent_contents(&Type::I8, Pointer { offset, ..from })?;
            }
            Ok(self.objects[from.object.0].after(offset).unwrap_or(Byte::Vague(Nondeterministic::Unspecified)))
        };
        (from.offset..from.offset + size as i64).map(byte).collect()
    }

    pub(super) fn store(&mut self, value: &Value, ty: &Type, address: &Lane, align: u64) -> Result<()> {
        self.machine.check_size(ty)?;
        let to = self.reach(address, self.machine.size(ty), align)?;
        let bytes = self.encode(value, ty);
        self.write(to, bytes)
    }

    pub(super) fn encode(&mut self, value: &Value, ty: &Type) -> Vec<Byte> {
        self.machine.encode_keeping(value, ty, &mut self.stored_lanes)
    }

    pub(super) fn write(&mut self, to: Pointer, bytes: Vec<Byte>) -> Result<()> {
        self.spend(bytes.len() as u64 / 4 + 1)?;
        let object = &mut self.objects[to.object.0];
        require(!matches!(object.kind, ObjectKind::Constant(_)), "it writes to a constant")?;
        object.written.extend((to.offset..).zip(bytes));
        Ok(())
    }
}
