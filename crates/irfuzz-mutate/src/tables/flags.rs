//! Which poison-generating and fast-math flags an instruction may have, and since which LLVM.

use irfuzz_ir::{BinaryOp::*, CastOp::*, Flags, Inst, Op};

use crate::{TargetCapabilities, random::Random};

pub fn allowed(inst: &Inst, llvm: u32) -> Flags {
    let since = |version, flags| if llvm >= version { flags } else { Flags::empty() };
    let no_wrap = Flags::NUW | Flags::NSW;
    match &inst.op {
        _ if inst.is_terminator() => Flags::empty(),
        Op::Binary(Add | Sub | Mul | Shl) => no_wrap,
        Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
        Op::Binary(Or) => since(18, Flags::DISJOINT),
        Op::Cast(ZExt) => since(18, Flags::NNEG),
        Op::Cast(UIToFP) => since(19, Flags::NNEG),
        Op::Cast(Trunc) => since(19, no_wrap),
        Op::Cast(FPTrunc | FPExt) => since(20, Flags::FAST),
        Op::ICmp(_) => since(20, Flags::SAMESIGN),
        Op::GetElementPtr(_) => Flags::INBOUNDS | since(19, Flags::NUSW | Flags::NUW),
        Op::FCmp(_) => Flags::FAST,
        Op::FNeg | Op::Binary(_) | Op::Select | Op::Phi | Op::Call(_) if inst.ty.is_float() => Flags::FAST,
        _ => Flags::empty(),
    }
}

/// Gives an instruction random flags of those kinds, in place of the ones that it had.
pub fn randomise(inst: &mut Inst, random: &mut Random, capabilities: &TargetCapabilities) {
    let allowed = allowed(inst, capabilities.llvm);
    if capabilities.is_full() && !allowed.is_empty() {
        let chosen = if random.flip() { Flags::all() } else { Flags::from_bits_truncate(random.bits() as u32) };
        inst.flags = inst.flags.difference(allowed) | chosen & allowed;
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_ir::{Call, CallKind, FloatKind, Scalar};

    use super::*;

    #[test]
    fn a_call_may_be_fast_but_an_invoke_may_not() {
        let flags = |kind| {
            let op = Op::Call(Box::new(Call { kind, ..Call::default() }));
            allowed(&Inst::new(op, Scalar::Float(FloatKind::Float).into(), Vec::new()), 16)
        };
        assert_eq!([CallKind::Tail, CallKind::Invoke].map(flags), [Flags::FAST, Flags::empty()]);
    }
}
