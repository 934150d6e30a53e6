//! The intrinsics that compute with addresses.

use super::{
    Lane, Pointer, Result, RunState, Value,
    predicated::{only_enabled, split},
    value::{Computed, UNSPECIFIED, lanewise},
};
use crate::{BigInt, BinaryOp, CastOp, Flags, Scalar, Type};

impl RunState<'_> {
    /// One of these intrinsics, if the name is one's.
    pub(super) fn on_addresses(&mut self, name: &str, operands: &[Value], ty: &Type) -> Result<Option<Value>> {
        Ok(Some(match (name, operands) {
            ("ptrmask", [pointer, mask]) => {
                let integer = ty.with_scalar(Scalar::Int(self.machine.pointer_bits()));
                let mask = self.machine.cast(CastOp::ZExt, Flags::empty(), mask, &integer);
                lanewise([pointer, &mask], pointer.scalar(), |[pointer, mask]| self.mask_pointer(pointer, mask))
            }
            ("load.relative", [base, offset]) => {
                let place = self.element_pointer(&Type::I8, Flags::empty(), &[base.clone(), offset.clone()])?;
                let distance = self.load(&Type::I32, place.lane(0), 4)?;
                self.element_pointer(&Type::I8, Flags::empty(), &[base.clone(), distance])?
            }
            ("vp.ptrtoint" | "vp.inttoptr", [value, ..]) => {
                let op = if name == "vp.ptrtoint" { CastOp::PtrToInt } else { CastOp::IntToPtr };
                only_enabled(self.cast_address(op, value, ty), &split(operands)?.1)
            }
            ("loop.dependence.war.mask" | "loop.dependence.raw.mask", [a, b, size]) => {
                let [a, b] = [a, b].map(|it| self.address(it.lane(0)));
                let distance = self.distance(&a, &b);
                let is_safe = |index: usize| -> Computed {
                    let distance = distance.clone()?;
                    let distance = if name.contains("raw") { distance.magnitude().clone().into() } else { distance };
                    Ok(Lane::number(distance <= BigInt::ZERO || size.lane(0).bits()? * index < distance))
                };
                self.machine.fill(ty, &UNSPECIFIED).map(&mut |index, _| is_safe(index).into())
            }
            _ => return Ok(None),
        }))
    }

    fn mask_pointer(&mut self, lane: &Lane, mask: &Lane) -> Computed {
        let width = self.pointer_width();
        // The alignment of the object is enough to tell what becomes of the low bits.
        if let &Lane::Pointer(pointer) = lane
            && let Ok(mask @ ..0) = i64::try_from(width.read(mask, true)?)
            && (!mask).unsigned_abs() < self.objects[pointer.object.0].align
        {
            return Ok(Lane::Pointer(Pointer { offset: pointer.offset & mask, ..pointer }));
        }
        let address = self.address(lane);
        let masked = width.symbolic_binary(BinaryOp::And, Flags::empty(), &address, mask)?;
        self.displace(lane, self.distance(&address, &masked)?, Flags::empty())
    }

    /// How far the address `to` is above `from`.
    fn distance(&self, from: &Lane, to: &Lane) -> Result<BigInt, super::Nondeterministic> {
        let width = self.pointer_width();
        width.read(&width.symbolic_binary(BinaryOp::Sub, Flags::empty(), to, from)?, true)
    }
}
