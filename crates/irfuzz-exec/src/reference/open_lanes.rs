//! What an intrinsic may do as it likes. Two runs of one compilation agree on it, so it must be known.

use irfuzz_ir::{
    Scalar,
    interpret::{Lane, TargetCall, Value},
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

/// The bits of a RISC-V intrinsic's policy.
const TAIL_AGNOSTIC: u64 = 0;
const MASK_AGNOSTIC: u64 = 1;

/// Whether all that a call does is open. PowerPC's compare and swap reads one more register than these intrinsics set.
pub fn is_all_open(call: &TargetCall) -> bool {
    let name = call.inst.callee().map_or("", |it| it.as_str());
    ["llvm.ppc.amo.ldat", "llvm.ppc.amo.lwat"].contains(&name.trim_end_matches(".cond"))
        && call.arguments.last().is_some_and(|code| *code.lane(0) == Lane::number(COMPARE_AND_SWAP))
}

/// Whether a lane of the result is open. `variables` has the positions of the arguments that need not be constants.
pub fn is_open(call: &TargetCall, variables: &[usize], scalar: Scalar, index: usize) -> bool {
    let name = call.inst.callee().map_or("", |it| irfuzz_ir::interpret::base_name(it.as_str()));
    let ty = call.inst.ty.member(0).unwrap_or(&call.inst.ty);
    if name.starts_with("aarch64.sve.") && name.ends_with(".u") {
        return *call.arguments[0].lane(index) == Lane::number(0);
    }
    if DIVISIONS.iter().any(|start| name.starts_with(start)) {
        return *call.arguments[1].lane(index) == Lane::number(0);
    }
    if let Some(operation) = name.strip_prefix("x86.sse4a.") {
        return index == 1 || !bit_field_fits(operation, call.arguments);
    }
    // PowerPC's decimal instructions leave their result undefined if an operand has an invalid digit, as most have.
    if name.starts_with("ppc.") && ["bcd", "2packed", "packed2"].iter().any(|part| name.contains(part)) {
        return ty.is_vector();
    }
    name.starts_with("riscv.") && ty.is_scalable() && is_agnostic(call, variables, scalar, index)
}

/// Whether the bit field of an SSE4a operation lies within the low lane. The result is undefined if it does not, and
/// its high lane always is.
fn bit_field_fits(operation: &str, arguments: &[Value]) -> bool {
    let six_bits = |argument: usize, lane: usize, shift: u8| match arguments[argument].lane(lane) {
        Lane::Bits(bits) => u8::try_from((bits >> shift) % 64).ok(),
        _ => None,
    };
    let (length, start) = match operation {
        "extrq" => (six_bits(1, 0, 0), six_bits(1, 1, 0)),
        "extrqi" => (six_bits(1, 0, 0), six_bits(2, 0, 0)),
        "insertq" => (six_bits(1, 1, 0), six_bits(1, 1, 8)),
        "insertqi" => (six_bits(2, 0, 0), six_bits(3, 0, 0)),
        _ => return true,
    };
    // A length of 0 stands for 64.
    length.zip(start).is_some_and(|(length, start)| if length == 0 { start == 0 } else { start + length <= 64 })
}

/// Whether a RISC-V intrinsic is agnostic about a lane. Its last variable is the vector length, and the constant after
/// that is the policy. Without a policy the lanes that it leaves out are those of its first operand, which show as open
/// if that is poison.
fn is_agnostic(call: &TargetCall, variables: &[usize], scalar: Scalar, index: usize) -> bool {
    let Some((operands, [length, rest @ ..])) = variables.last().map(|&place| call.arguments.split_at(place)) else {
        return false;
    };
    let has_policy = |bit| matches!(rest, [policy] if matches!(policy.lane(0), Lane::Bits(bits) if bits.bit(bit)));
    if matches!(length.lane(0), Lane::Bits(length) if *length <= index.into()) {
        let ty = call.inst.ty.member(0).unwrap_or(&call.inst.ty);
        let has_passthru = call.inst.operands.get(1).is_some_and(|first| call.caller.type_of(first) == ty);
        return has_policy(TAIL_AGNOSTIC) || scalar == Scalar::Int(1) || !has_passthru;
    }
    let mask = operands.iter().rfind(|operand| matches!(operand, Value::Lanes(Scalar::Int(1), _)));
    has_policy(MASK_AGNOSTIC) && mask.is_some_and(|mask| mask.lanes().get(index) == Some(&Lane::number(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_field_of_sse4a_fits_only_within_64_bits() {
        let value = |lanes: &[u32]| Value::Lanes(Scalar::Int(64), lanes.iter().map(|&it| Lane::number(it)).collect());
        for (length, start, fits) in [(0, 0, true), (0, 1, false), (8, 56, true), (9, 56, false), (72, 120, true)] {
            let source = || value(&[1, 1]);
            for (operation, arguments) in [
                ("extrq", vec![source(), value(&[length, start])]),
                ("extrqi", vec![source(), value(&[length]), value(&[start])]),
                ("insertq", vec![source(), value(&[1, start << 8 | length])]),
                ("insertqi", vec![source(), source(), value(&[length]), value(&[start])]),
            ] {
                assert_eq!(bit_field_fits(operation, &arguments), fits, "{operation} {length} {start}");
            }
        }
    }
}
