//! What an intrinsic may do as it likes. Two runs of one compilation agree on it, so it must be known.

use irfuzz_ir::{
    Scalar,
    interpret::{Lane, TargetCall},
};

/// The manuals let these give anything in a lane whose divisor is zero.
const DIVISIONS: [&str; 7] = [
    "loongarch.lasx.xvdiv.",
    "loongarch.lasx.xvmod.",
    "loongarch.lsx.vdiv.",
    "loongarch.lsx.vmod.",
    "mips.div.",
    "mips.mod.",
    "ppc.altivec.vdive",
];

/// With this function code, PowerPC's atomic loads compare and swap.
const COMPARE_AND_SWAP: u32 = 16;

/// Whether all that a call does is open. PowerPC's compare and swap reads one more register than these intrinsics set.
pub fn is_all_open(call: &TargetCall) -> bool {
    let name = call.inst.callee().map_or("", |it| it.as_str());
    ["llvm.ppc.amo.ldat", "llvm.ppc.amo.lwat"].contains(&name.trim_end_matches(".cond"))
        && call.arguments.last().is_some_and(|code| *code.lane(0) == Lane::number(COMPARE_AND_SWAP))
}

/// Whether a lane of the result is open. It has the given bits in the reference. `variables` has the positions of the
/// arguments that need not be constants.
pub fn is_open(call: &TargetCall, variables: &[usize], scalar: Scalar, index: usize, lane: &Lane) -> bool {
    let name = call.inst.callee().map_or("", |it| irfuzz_ir::interpret::base_name(it.as_str()));
    let ty = call.inst.ty.member(0).unwrap_or(&call.inst.ty);
    if name.starts_with("aarch64.sve.") && name.ends_with(".u") {
        return *call.arguments[0].lane(index) == Lane::number(0);
    }
    if DIVISIONS.iter().any(|start| name.starts_with(start)) {
        return *call.arguments[1].lane(index) == Lane::number(0);
    }
    // PowerPC's decimal instructions leave their result undefined if an operand has an invalid digit, as most have.
    if name.starts_with("ppc.") && ["bcd", "2packed", "packed2"].iter().any(|part| name.contains(part)) {
        return ty.is_vector();
    }
    if !(name.starts_with("riscv.") && ty.is_scalable()) {
        return false;
    }
    // QEMU fills the lanes that an instruction is agnostic about with ones, unless the vector length is zero. For a
    // mask, that length is the last argument.
    let has_only_ones = matches!(lane, Lane::Bits(bits) if Some(bits.magnitude().count_ones() as u32) == scalar.bits());
    let is_nan = matches!(scalar, Scalar::Float(kind) if lane.is_nan(kind));
    let is_mask_tail = || {
        let length = call.arguments.last().map(|it| it.lane(0));
        scalar == Scalar::Int(1) && matches!(length, Some(Lane::Bits(length)) if *length <= index.into())
    };
    has_only_ones || is_nan || is_mask_tail() || is_all_agnostic(call, variables)
}

/// Whether a RISC-V intrinsic has a vector length of zero, and a policy that leaves the tail open. The length is its
/// last variable, and the policy is the constant after that.
fn is_all_agnostic(call: &TargetCall, variables: &[usize]) -> bool {
    let Some([length, policy]) = variables.last().map(|&place| &call.arguments[place..]) else { return false };
    *length.lane(0) == Lane::number(0) && matches!(policy.lane(0), Lane::Bits(policy) if policy.bit(0))
}
