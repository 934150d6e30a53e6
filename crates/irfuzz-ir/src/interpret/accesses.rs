//! Atomic operations, and the intrinsics that access memory lane by lane. There is only one thread.

use super::{
    Lane, Result, RunState, Value,
    integers::Width,
    predicated, unsupported,
    value::{POISON, lanewise},
};
use crate::{Flags, IntPredicate, RmwOp, Scalar, Type};

/// Where the lanes of a masked access are.
enum Addressing<'a> {
    /// As in a plain vector. The first has this alignment.
    Packed(u64),
    /// Only the enabled ones take up room.
    Compressed,
    /// This many bytes apart.
    Strided(&'a Value),
    /// Each has an address of its own, with this alignment.
    Scattered(u64),
}

impl RunState<'_> {
    pub(super) fn update(
        &mut self,
        op: RmwOp,
        ty: &Type,
        address: &Lane,
        operand: &Value,
        align: u64,
    ) -> Result<Value> {
        let old = self.load(ty, address, align)?;
        let both = [old.clone(), operand.clone()];
        let width = Width(self.machine.bits(old.scalar()));
        let named = |name: &str| self.machine.evaluate(name, &both, ty);
        let on_bits = |new: fn(&crate::BigInt, &crate::BigInt) -> crate::BigInt| {
            lanewise([&old, operand], old.scalar(), |[a, b]| Ok(width.wrap(new(a.bits()?, b.bits()?))))
        };
        let new = match op {
            RmwOp::Xchg => operand.clone(),
            RmwOp::Nand => on_bits(|a, b| !(a & b)),
            RmwOp::UIncWrap => on_bits(|a, b| if a >= b { 0.into() } else { a + 1 }),
            RmwOp::UDecWrap => on_bits(|a, b| if a.bits() == 0 || a > b { b.clone() } else { a - 1 }),
            RmwOp::USubCond => on_bits(|a, b| if a >= b { a - b } else { a.clone() }),
            RmwOp::USubSat => named("usub.sat")?,
            RmwOp::Max => named("smax")?,
            RmwOp::Min => named("smin")?,
            RmwOp::FMax => named("maxnum")?,
            RmwOp::FMin => named("minnum")?,
            RmwOp::FMaximumNum => named("maximumnum")?,
            RmwOp::FMinimumNum => named("minimumnum")?,
            RmwOp::FMaximum => named("maximum")?,
            RmwOp::FMinimum => named("minimum")?,
            _ => named(&op.to_string())?,
        };
        self.store(&new, ty, address, align).map(|()| old)
    }

    pub(super) fn exchange(&mut self, ty: &Type, [address, expected, new]: [&Value; 3], align: u64) -> Result<Value> {
        let old = self.load(ty, address.lane(0), align)?;
        let is_equal = match ty.is_pointer() {
            true => self.compare_pointers(IntPredicate::Eq, Flags::empty(), old.lane(0), expected.lane(0))?,
            false => Lane::number(old.lane(0).bits()? == expected.lane(0).bits()?),
        };
        // Even one that fails needs memory that can be written.
        self.store(if is_equal.is_true()? { new } else { &old }, ty, address.lane(0), align)?;
        Ok(Value::Members(vec![old, Value::single(Scalar::Int(1), is_equal)]))
    }

    /// An intrinsic that accesses memory lane by lane, if the name is one's. An alignment that the call has as an
    /// attribute has been checked.
    pub(super) fn access(
        &mut self,
        name: &str,
        all: &[Value],
        argument_types: &[&Type],
        result: &Type,
        has_align: bool,
    ) -> Result<Option<Value>> {
        if let (Some(operation), [addresses, amount, mask]) = (name.strip_prefix("vector.histogram."), all) {
            return self.update_histogram(operation, addresses, amount, mask).map(|()| Some(Value::VOID));
        }
        if let ("vp.load.ff", [from, mask, length], Some(vector)) = (name, all, result.member(0)) {
            // It may stop after any lane but the first.
            let most = length.lane(0).index()?;
            let length = Value::single(length.scalar(), Lane::number(most - self.choices.choose(most)?));
            let operands = [from.clone(), mask.clone(), length.clone()];
            let loaded = self.access("vp.load", &operands, argument_types, vector, has_align)?;
            return Ok(loaded.map(|loaded| Value::Members(vec![loaded, length])));
        }
        let mut operands = all.to_vec();
        let Some((family, name)) =
            name.split_once('.').filter(|(family, name)| matches!(*family, "masked" | "vp") && is_masked_access(name))
        else {
            return Ok(None);
        };
        let is_load = *result != Type::Void;
        let machine = self.machine;
        let ty = argument_types.first().copied().filter(|_| !is_load).unwrap_or(result);
        let element = Type::from(ty.scalar().unwrap_or(Scalar::Int(8)));
        let (mask, otherwise, stated) = if family == "vp" {
            let (rest, enabled) = predicated::split(all)?;
            operands = rest;
            (enabled, machine.fill(ty, &POISON), has_align.then_some(1))
        } else {
            let otherwise = if is_load { operands.pop() } else { None }.unwrap_or(Value::VOID);
            let mask = operands.pop().unwrap_or(Value::VOID);
            // Before LLVM 22 the alignment is an argument, in which zero stands for the usual one.
            let stated = operands.pop_if(|it| it.scalar() == Scalar::Int(32)).map_or(Ok(1), |it| it.lane(0).index())?;
            (mask, otherwise, Some(stated as u64).filter(|align| *align > 0))
        };
        let (stored, rest) = operands.split_at(usize::from(!is_load));
        let (addresses, pattern) = match (name, rest) {
            ("load" | "store", [at]) => (at, Addressing::Packed(stated.unwrap_or(machine.align(ty)))),
            ("gather" | "scatter", [at]) => (at, Addressing::Scattered(stated.unwrap_or(machine.align(&element)))),
            ("expandload" | "compressstore", [at]) => (at, Addressing::Compressed),
            (_, [at, stride]) => (at, Addressing::Strided(stride)),
            _ => return unsupported(format!("this form of llvm.{family}.{name}")),
        };

        let mut loaded = otherwise.lanes().to_vec();
        for (index, address, align) in self.places(&pattern, addresses, &mask, &element)? {
            match stored {
                [value] => self.store(&machine.fill(&element, value.lane(index)), &element, &address, align)?,
                _ => loaded[index] = self.load(&element, &address, align)?.lane(0).clone(),
            }
        }
        Ok(Some(if is_load { Value::Lanes(otherwise.scalar(), loaded) } else { Value::VOID }))
    }

    /// Each enabled lane, with its address and the alignment that it must have.
    fn places(
        &self,
        pattern: &Addressing,
        addresses: &Value,
        mask: &Value,
        element: &Type,
    ) -> Result<Vec<(usize, Lane, u64)>> {
        let size = self.machine.size(element);
        let base = addresses.lane(0);
        let is_padded = element.scalar_bits().is_some_and(|bits| u64::from(bits) != 8 * self.machine.stride(element));
        match pattern {
            Addressing::Packed(_) | Addressing::Compressed if is_padded => {
                return unsupported(format!("a masked access of {element}"));
            }
            Addressing::Packed(align) => _ = self.reach(base, 0, *align)?,
            _ => {}
        }
        let mut places = Vec::new();
        for (index, is_enabled) in mask.lanes().iter().enumerate() {
            let after = |distance| self.displace(base, distance, Flags::empty());
            let (address, align) = match pattern {
                _ if !is_enabled.is_true()? => continue,
                Addressing::Packed(_) => (after((index as u64 * size).into())?, 1),
                Addressing::Compressed => (after((places.len() as u64 * size).into())?, 1),
                Addressing::Strided(stride) => {
                    let stride = Width(self.machine.bits(stride.scalar())).read(stride.lane(0), true)?;
                    (after(stride * index)?, self.machine.align(element))
                }
                Addressing::Scattered(align) => (addresses.lane(index).clone(), *align),
            };
            places.push((index, address, align));
        }
        Ok(places)
    }

    /// Lanes with the same address each update it in turn.
    fn update_histogram(&mut self, operation: &str, addresses: &Value, amount: &Value, mask: &Value) -> Result<()> {
        let ty = Type::from(amount.scalar());
        for (_, address, align) in self.places(&Addressing::Scattered(self.machine.align(&ty)), addresses, mask, &ty)? {
            let old = self.load(&ty, &address, align)?;
            self.store(&self.machine.evaluate(operation, &[old, amount.clone()], &ty)?, &ty, &address, align)?;
        }
        Ok(())
    }
}

fn is_masked_access(name: &str) -> bool {
    let name = name.trim_start_matches("strided.");
    matches!(name, "load" | "store" | "gather" | "scatter" | "expandload" | "compressstore")
}
