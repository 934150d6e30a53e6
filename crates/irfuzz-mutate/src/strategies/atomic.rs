//! Inserts an atomic load, store, read-modify-write or compare-exchange, or a fence.

use irfuzz_ir::{
    Access, Attribute, Flags, FloatKind, Inst, Lanes, Op,
    Ordering::{self, *},
    RmwOp, Scalar, Type, VariantArray, result_type,
};

use crate::{editor::Editor, feature::Feature};

pub fn apply(editor: &mut Editor) -> Option<()> {
    if !editor.capabilities.has(Feature::Atomics) {
        return None;
    }
    let ty = atomic_type(editor);
    let bytes = ty.bits().unwrap_or_else(|| editor.capabilities.layout.pointer_bits(Default::default()).into()) / 8;
    let scope = editor.random.percent(15).then(|| Attribute::with_argument("syncscope", "\"singlethread\""));
    // An access that is not aligned to its size becomes a library call.
    let align = if editor.random.percent(3) { 1 } else { bytes };
    let access = |ordering: Ordering| Access { align: Some(align), ordering: Some(ordering), scope: scope.clone() };
    let any_ordering = editor.random.one_of([Monotonic, Acquire, Release, AcqRel, SeqCst]);

    let kind = editor.random.below(12);
    if kind == 0 {
        let fence = Access { align: None, ..access(editor.random.one_of([Acquire, Release, AcqRel, SeqCst])) };
        editor.emit(Inst::new(Op::Fence(fence), Type::Void, Vec::new()));
        return Some(());
    }
    let address = editor.address(&ty);
    let value = editor.operand(&ty);
    let (op, operands) = match kind {
        1..=2 if ty.is_scalar() => {
            (Op::Load(access(editor.random.one_of([Unordered, Monotonic, Acquire, SeqCst]))), vec![address])
        }
        3..=4 if ty.is_scalar() => {
            (Op::Store(access(editor.random.one_of([Unordered, Monotonic, Release, SeqCst]))), vec![value, address])
        }
        5..=6 if !ty.is_float() => {
            let on_failure = editor.random.one_of([Monotonic, Acquire, SeqCst]);
            (Op::CmpXchg(access(any_ordering), on_failure), vec![address, value, editor.operand(&ty)])
        }
        _ => {
            let suits = |op: &&RmwOp| match op {
                RmwOp::Xchg => ty.is_scalar(),
                _ => editor.capabilities.llvm >= since(**op) && if op.is_float() { ty.is_float() } else { ty.is_int() },
            };
            (
                Op::AtomicRmw(*editor.random.pick(RmwOp::VARIANTS.iter().filter(suits))?, access(any_ordering)),
                vec![address, value],
            )
        }
    };
    let types: Vec<_> = operands.iter().map(|operand| editor.function.type_of(operand)).collect();
    let mut inst = Inst::new(op.clone(), result_type(&op, &types).unwrap_or(ty), operands);
    inst.flags.set(Flags::VOLATILE, editor.random.percent(10));
    inst.flags.set(Flags::WEAK, matches!(op, Op::CmpXchg(..)) && editor.random.percent(30));
    // Many targets have other instructions for an update whose result is not used.
    if matches!(op, Op::AtomicRmw(..)) && editor.random.percent(35) {
        editor.function.insert(editor.at, inst);
    } else {
        let result = editor.emit(inst);
        editor.unpack(result.into());
    }
    Some(())
}

/// The size must be a power of two, of at least a byte.
fn atomic_type(editor: &mut Editor) -> Type {
    let float = Scalar::Float(editor.random.one_of([
        FloatKind::Half,
        FloatKind::BFloat,
        FloatKind::Float,
        FloatKind::Float,
        FloatKind::Double,
    ]));
    match editor.random.below(20) {
        0 => Type::PTR,
        1 if editor.capabilities.llvm >= 19 => Type::Vector(Lanes::fixed(2), float),
        1..=4 => float.into(),
        _ => Type::int(editor.random.one_of([8, 8, 16, 16, 32, 32, 32, 64, 64, 64, 128])),
    }
}

/// The first LLVM that has an operation, of those that irfuzz runs on.
fn since(op: RmwOp) -> u32 {
    match op {
        RmwOp::USubCond | RmwOp::USubSat => 20,
        RmwOp::FMaximum | RmwOp::FMinimum => 21,
        RmwOp::FMaximumNum | RmwOp::FMinimumNum => 23,
        _ => 16,
    }
}
