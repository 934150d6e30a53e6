//! Puts a call of a target's intrinsic to the reference.

use super::{
    Effects, Lane, Pointer, Result, RunState, TargetCall, Value, Window, require, unsupported,
    vector_tails::{fill_tail, reopen_tail, tail_start},
};
use crate::{AddressSpace, FloatKind, Function, Inst, Lanes, Scalar, Symbol, Type};

/// An intrinsic is shown at least this many bytes of the memory that it is pointed to.
const LEAST_WINDOW: u64 = 16;

impl RunState<'_> {
    pub(super) fn ask_reference(&mut self, caller: &Function, inst: &Inst, given: &[Value]) -> Result<Value> {
        let name = inst.callee().map_or("", Symbol::as_str);
        if self.reference.is_none() {
            return unsupported(name);
        }
        let types = || inst.operands[1..].iter().map(|it| caller.type_of(it));
        let is_mmx = |ty: &Type| *ty == Type::Vector(Lanes::fixed(1), Scalar::Int(64));
        if name.starts_with("llvm.x86.") && types().chain([&inst.ty]).any(is_mmx) && self.may_use_x87() {
            return unsupported(format!("{name} beside x87 code, which has the same registers"));
        }
        // That is how RISC-V and SVE are told that the lanes which an operation leaves alone do not matter.
        let has_blank_first =
            types().next().is_some_and(Type::is_scalable) && given[0].lanes().iter().all(Lane::is_nondeterministic);
        let tail = tail_start(caller, inst, given);
        let filled = |(place, (ty, value)): (usize, (&Type, &Value))| match tail {
            Some(start) if ty.is_scalable() && !(place == 0 && has_blank_first) => fill_tail(value.clone(), start),
            _ => value.clone(),
        };
        let arguments = &Vec::from_iter(types().zip(given).enumerate().map(filled));
        let pointer = types().zip(arguments).find(|(ty, _)| **ty == Type::PTR).map(|(_, it)| it.lane(0));
        // LLVM may turn the intrinsic into a generic operation, which need not treat a signalling NaN as the processor does.
        let is_known = |value: &Value| {
            value.lanes().iter().all(|lane| match value.scalar() {
                Scalar::Float(kind) if lane.is_signalling(kind) => false,
                _ => matches!(lane, Lane::Bits(_) | Lane::Pointer(_)),
            })
        };
        let mut values = arguments.iter().skip(has_blank_first.into()).flat_map(Value::leaves);
        // It might trap on some of the values that the operand may have.
        require(values.all(is_known), "a target's intrinsic has an operand that LLVM leaves open")?;

        let start = pointer.map(|address| self.reach(address, 0, 1)).transpose()?;
        let vectors: u64 = types().filter(|ty| ty.is_vector()).map(|ty| self.machine.size(ty)).sum();
        let size = vectors.max(self.machine.size(&inst.ty)).max(LEAST_WINDOW);
        let window = start.map(|start| self.window(start, size)).transpose()?;
        let reference = self.reference.as_mut().expect("there is one");
        let Effects { result, written } = reference.answer(&TargetCall { caller, inst, arguments, window })?;
        for ((distance, byte), start) in written.into_iter().zip(start.iter().cycle()) {
            let to = self.reach(&Lane::Pointer(Pointer { offset: start.offset + distance, ..*start }), 1, 1)?;
            self.write(to, vec![byte])?;
        }
        Ok(match tail {
            Some(start) if !has_blank_first => reopen_tail(result, &given[0], start),
            _ => result,
        })
    }

    /// On 32-bit X86, any floating-point scalar may pass through the x87's registers.
    fn may_use_x87(&self) -> bool {
        let is_32_bit = self.machine.layout.pointer_bits(AddressSpace(0)) == 32;
        let is_x87 = |ty: &Type| {
            ty.scalar() == Some(Scalar::Float(FloatKind::X86Fp80)) || is_32_bit && ty.is_float() && ty.is_scalar()
        };
        self.module.definitions().any(|it| it.param_types().chain(it.insts().map(|inst| &inst.ty)).any(is_x87))
    }

    fn window(&mut self, start: Pointer, size: u64) -> Result<Window> {
        let object = &self.objects[start.object.0];
        let align = object.align;
        let size = size.min((object.bounds.end - start.offset) as u64);
        self.invent_contents(&Type::Vector(Lanes::fixed(size as u32), Scalar::Int(8)), start)?;
        Ok(Window { offset: start.offset, align, bytes: self.read(start, size)? })
    }
}
