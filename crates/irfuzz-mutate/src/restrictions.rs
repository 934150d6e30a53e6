//! What may be touched. Seeds hold things with rules of their own, such as `musttail`, `swifterror` and exception
//! pads. The mutator leaves those as they are, and works around them.

use std::ops::Range;

use irfuzz_ir::{BlockId, CallKind, Flags, Function, Inst, Literal, Op, Position, Type, ValueId};

/// Larger values compile slowly and reach nothing that smaller ones do not.
const MOST_LEAVES: u64 = 256;
const WIDEST: u32 = 1024;

/// Intrinsics that restrict the shape of the whole function.
const RIGID_INTRINSICS: &[&str] =
    &["llvm.experimental.convergence.", "llvm.coro.", "llvm.call.preallocated.", "llvm.localescape", "llvm.callbr."];

/// Intrinsics that only the block's terminator may follow.
const FINAL_INTRINSICS: &[&str] = &["llvm.experimental.deoptimize", "llvm.amdgcn.cs.chain"];

/// Parameter attributes that tie an argument to the instruction that made it.
pub const BINDING_ATTRIBUTES: &[&str] = &["swifterror", "inalloca", "preallocated", "immarg", "elementtype"];

fn calls_any(inst: &Inst, prefixes: &[&str]) -> bool {
    inst.callee().is_some_and(|callee| prefixes.iter().any(|prefix| callee.as_str().starts_with(prefix)))
}

pub fn is_editable(function: &Function) -> bool {
    function.is_definition()
        && !function.attributes.has("naked")
        && !function.insts().any(|inst| calls_any(inst, RIGID_INTRINSICS))
}

/// An interrupt handler takes nothing, gives nothing, and returns in a way of its own.
pub fn is_handler(function: &Function) -> bool {
    function.attributes.has_any(&[r#""interrupt""#, r#""signal""#])
}

/// Whether values of a type can be made, copied and stored freely.
pub fn is_workable(ty: &Type) -> bool {
    let leaves = ty.lanes().map(|lanes| lanes.count.into()).or_else(|| ty.leaves());
    leaves.is_some_and(|leaves| leaves <= MOST_LEAVES) && ty.scalar_bits().is_none_or(|bits| bits <= WIDEST)
}

/// Whether a value may get new uses.
pub fn is_usable(function: &Function, id: ValueId) -> bool {
    let inst = &function[id];
    let bound = match inst.op {
        Op::Parameter => {
            function.params.iter().any(|param| param.value == id && param.attributes.has_any(BINDING_ATTRIBUTES))
        }
        _ => inst.flags.intersects(Flags::SWIFTERROR | Flags::INALLOCA),
    };
    is_workable(&inst.ty) && !bound && !inst.is_terminator()
}

pub fn is_final_call(inst: &Inst) -> bool {
    inst.as_call().is_some_and(|call| call.kind == CallKind::MustTail) || calls_any(inst, FINAL_INTRINSICS)
}

/// The instructions of a block that may be moved or removed. Code can be inserted before each of them, and at the
/// end of the range. There is no such place in a block that holds only a `catchswitch`.
pub fn free_range(function: &Function, block: BlockId) -> Option<Range<usize>> {
    let insts = || function[block].insts.iter().map(|&id| &function[id]);
    let is_frame_slot = |inst: &Inst| {
        block == function.layout[0] && matches!(inst.op, Op::Alloca { .. }) && inst.values_used().count() == 0
    };
    let start = insts().position(|inst| !(inst.op == Op::Phi || inst.is_pad() || is_frame_slot(inst)))?;
    let end = insts().position(|inst| inst.is_terminator() || is_final_call(inst))?;
    Some(start..end)
}

/// Whether an instruction comes at or after a call that must end its block.
pub fn is_frozen(function: &Function, at: Position) -> bool {
    function[at.block].insts[at.index.saturating_sub(2)..=at.index].iter().any(|&id| is_final_call(&function[id]))
}

/// What may take the place of an operand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    Nothing,
    AnyVariable,
    Anything,
}

/// A PHI's operands have their freedom at the end of the block that each comes from.
pub fn freedom(function: &Function, inst: &Inst, slot: usize) -> Freedom {
    let operand = &inst.operands[slot];
    let ty = function.type_of(operand);
    if !operand.as_value().map_or_else(|| is_workable(ty), |id| is_usable(function, id)) {
        return Freedom::Nothing;
    }
    let is_free = match &inst.op {
        Op::ShuffleVector => slot < 2,
        // A later index may choose a struct's field.
        Op::GetElementPtr(_) => slot < 2 || operand.as_value().is_some(),
        Op::Switch => slot == 0,
        Op::Call(call) => {
            let Some(attributes) = slot.checked_sub(1).and_then(|argument| call.arguments.get(argument)) else {
                return Freedom::Nothing;
            };
            if inst.callee().is_some_and(|callee| callee.is_reserved()) {
                // An intrinsic may need a literal, a pointer to a particular object, or a shader's own parameter.
                let is_special = |id: ValueId| function[id].op == Op::Parameter && function.convention.is_some();
                let is_plain = operand.as_value().is_some_and(|id| !is_special(id)) && !ty.is_pointer();
                return if is_plain { Freedom::AnyVariable } else { Freedom::Nothing };
            }
            let is_assembly =
                inst.operands[0].as_constant().is_some_and(|it| matches!(it.literal(), Literal::Other(_)));
            !is_assembly && !attributes.has_any(BINDING_ATTRIBUTES)
        }
        Op::Alloca { .. } => operand.as_value().is_some(),
        Op::Funclet(_) | Op::IndirectBr => false,
        _ => true,
    };
    if is_free { Freedom::Anything } else { Freedom::Nothing }
}
