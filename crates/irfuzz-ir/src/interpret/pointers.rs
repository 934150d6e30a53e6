//! Arithmetic on pointers, comparisons of them, and casts to and from integers.

use super::{
    Lane, Nondeterministic, ObjectKind, Pointer, Result, RunState, Value,
    integers::{Width, judge},
    value::{Computed, lanewise, poison_if, unspecified_if},
    versions::ZERO_INDICES_ARE_IN_BOUNDS,
};
use crate::{AddressSpace, BigInt, CastOp, Flags, IntPredicate, Scalar, Type};

impl RunState<'_> {
    pub(super) fn pointer_width(&self) -> Width {
        Width(self.machine.pointer_bits())
    }

    /// Whether a pointer lies in its object, or just past the end.
    pub(super) fn is_in_bounds(&self, pointer: Pointer) -> bool {
        let bounds = &self.objects[pointer.object.0].bounds;
        (bounds.start..=bounds.end).contains(&pointer.offset)
    }

    pub(super) fn element_pointer(&self, source: &Type, flags: Flags, operands: &[Value]) -> Result<Value> {
        self.machine.check_size(source)?;
        let count = operands.iter().map(|it| it.lanes().len()).max().unwrap_or(0);
        let lanes = (0..count).map(|lane| self.element_lane(source, flags, operands, lane).into());
        Ok(Value::Lanes(Scalar::Pointer(AddressSpace(0)), lanes.collect()))
    }

    fn element_lane(&self, source: &Type, flags: Flags, operands: &[Value], lane: usize) -> Computed {
        let mut address = operands[0].lane(lane).clone();
        let is_zero = |index: &Value| index.lane(lane).is_true() == Ok(false);
        if self.machine.major >= ZERO_INDICES_ARE_IN_BOUNDS && operands[1..].iter().all(is_zero) {
            return Ok(address);
        }
        let mut outer = None::<Type>;
        for operand in &operands[1..] {
            let index = Width(self.machine.bits(operand.scalar())).read(operand.lane(lane), true)?;
            let field = u64::try_from(&index).unwrap_or_default();
            let (inner, distance) = match &outer {
                None => (source.clone(), None),
                Some(ty @ Type::Struct(_)) => {
                    (ty.member(field).ok_or(Nondeterministic::Poison)?.clone(), Some(self.machine.offset(ty, field)))
                }
                Some(Type::Array(_, element)) => (Type::clone(element), None),
                Some(vector) => (vector.scalar().ok_or(Nondeterministic::Poison)?.into(), None),
            };
            // A vector's lanes are packed, and LLVM does not say what an index means if those of an array are not.
            let is_padded =
                || inner.scalar_bits().is_some_and(|bits| u64::from(bits) != 8 * self.machine.stride(&inner));
            unspecified_if(outer.as_ref().is_some_and(Type::is_vector) && is_padded())?;
            let distance = distance.map_or_else(|| index * self.machine.stride(&inner), BigInt::from);
            (address, outer) = (self.displace(&address, distance, flags)?, Some(inner));
        }
        Ok(address)
    }

    /// Whether an address wraps depends on where its object is, unless it stays in bounds.
    pub(super) fn displace(&self, address: &Lane, distance: BigInt, flags: Flags) -> Computed {
        let width = self.pointer_width();
        let may_wrap = !flags.intersects(Flags::INBOUNDS | Flags::NUSW | Flags::NUW);
        let &Lane::Pointer(start) = address else {
            let is_negative = distance < BigInt::ZERO;
            poison_if(
                flags.contains(Flags::INBOUNDS) && distance != BigInt::ZERO
                    || flags.contains(Flags::NUW) && is_negative,
            )?;
            let is_short = width.holds(&distance, true);
            let end = address.bits()? + distance;
            return poison_if(!(may_wrap || is_short && width.holds(&end, false))).map(|()| width.wrap(end));
        };
        poison_if(!may_wrap && !width.holds(&distance, true) || flags.contains(Flags::NUW) && distance < BigInt::ZERO)?;
        let offset = width.read(&width.wrap(distance + start.offset), true)?;
        let end = Pointer { offset: offset.try_into().map_err(|_| Nondeterministic::Unspecified)?, ..start };
        let stays = self.is_in_bounds(start) && self.is_in_bounds(end);
        poison_if(!stays && flags.contains(Flags::INBOUNDS))?;
        unspecified_if(!stays && !may_wrap).map(|()| Lane::Pointer(end))
    }

    pub(super) fn cast_address(&mut self, op: CastOp, value: &Value, ty: &Type) -> Value {
        let integer = Scalar::Int(self.machine.pointer_bits());
        let scalar = ty.scalar().unwrap_or(integer);
        if op == CastOp::IntToPtr {
            let addresses = self.machine.cast(CastOp::ZExt, Flags::empty(), value, &ty.with_scalar(integer));
            return lanewise([&addresses], scalar, |[address]| Ok(self.resolve(address.clone())));
        }
        let addresses = lanewise([value], integer, |[pointer]| Ok(self.address(pointer)));
        self.machine.cast(CastOp::ZExt, Flags::empty(), &addresses, ty)
    }

    pub(super) fn compare_pointers(&mut self, predicate: IntPredicate, flags: Flags, a: &Lane, b: &Lane) -> Computed {
        match self.compare_anywhere(predicate, flags, a, b) {
            Err(Nondeterministic::Unspecified) if !(a.is_nondeterministic() || b.is_nondeterministic()) => {
                self.pointer_width().compare(predicate, flags, &self.address(a), &self.address(b))
            }
            known => known,
        }
    }

    /// What holds wherever the objects lie.
    fn compare_anywhere(&self, predicate: IntPredicate, flags: Flags, a: &Lane, b: &Lane) -> Computed {
        let is_equality = matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
        // Whether nothing else can have the address. Made-up objects lie closer together than their bounds say.
        let is_unique = |lane: &Lane| match lane {
            Lane::Pointer(Pointer { object, offset }) => match &self.objects[object.0] {
                object if object.kind == ObjectKind::Input => *offset == self.input_offset,
                object => {
                    object.is_live
                        && !object.is_dormant
                        && object.bounds.contains(offset)
                        && !matches!(object.kind, ObjectKind::Constant(_))
                }
            },
            _ => lane.is_true() == Ok(false),
        };
        match (a, b) {
            (Lane::Vague(nondeterministic), _) | (_, Lane::Vague(nondeterministic)) => Err(*nondeterministic),
            (Lane::Bits(_), Lane::Bits(_)) => self.pointer_width().compare(predicate, flags, a, b),
            _ if flags.contains(Flags::SAMESIGN) => Err(Nondeterministic::Unspecified),
            (Lane::Pointer(a), Lane::Pointer(b)) if a.object == b.object => {
                let is_known = is_equality || self.is_in_bounds(*a) && self.is_in_bounds(*b);
                unspecified_if(!is_known).map(|()| judge(predicate, a.offset.cmp(&b.offset)))
            }
            _ => unspecified_if(!(is_equality && is_unique(a) && is_unique(b)))
                .map(|()| Lane::number(predicate == IntPredicate::Ne)),
        }
    }
}
