//! Changes one instruction in place: its operation, its flags, or an operand.

use irfuzz_ir::{BinaryOp, CastOp, Constant, Flags, Op, ValueId, VariantArray};

use crate::{
    editor::Editor,
    masks,
    restrictions::{self, Freedom},
    tables::flags,
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let id = editor.visit(|function, id| !function[id].operands.is_empty())?;
    match editor.random.below(10) {
        0..=3 => change_operation(editor, id),
        4 => swap_operands(editor, id),
        5 => change_flags(editor, id),
        _ => change_operand(editor, id),
    }
}

fn change_operation(editor: &mut Editor, id: ValueId) -> Option<()> {
    let inst = editor.function[id].clone();
    let first = editor.type_of(&inst.operands[0]);
    let op = match inst.op {
        Op::Binary(old) => {
            Op::Binary(*editor.random.pick(BinaryOp::VARIANTS.iter().filter(|new| new.is_float() == old.is_float()))?)
        }
        Op::Cast(_) => {
            let casts = CastOp::VARIANTS.iter().filter(|cast| **cast != CastOp::PtrToAddr && first.scalar().is_some());
            Op::Cast(
                *editor
                    .random
                    .pick(casts.filter(|cast| cast.converts(&first, &inst.ty) && inst.ty.scalar().is_some()))?,
            )
        }
        Op::ICmp(_) | Op::FCmp(_) => editor.comparison(&first),
        Op::ShuffleVector if restrictions::is_workable(&inst.ty) => {
            editor.function[id].operands[2] = masks::any(&mut editor.random, first.lanes()?, inst.ty.lanes()?).into();
            return Some(());
        }
        Op::Br => {
            editor.function[id].targets.reverse();
            return Some(());
        }
        _ => return editor.vary_access(id),
    };
    (op != inst.op).then(|| {
        let inst = &mut editor.function[id];
        (inst.op, inst.flags, inst.metadata) = (op, Flags::empty(), Default::default());
    })
}

fn swap_operands(editor: &mut Editor, id: ValueId) -> Option<()> {
    let inst = &mut editor.function[id];
    match inst.op {
        Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::ShuffleVector => inst.operands.swap(0, 1),
        Op::Select => inst.operands.swap(1, 2),
        _ => return None,
    }
    Some(())
}

fn change_flags(editor: &mut Editor, id: ValueId) -> Option<()> {
    let inst = &mut editor.function[id];
    let old = inst.flags;
    flags::randomise(inst, &mut editor.random, editor.capabilities);
    (inst.flags != old).then_some(())
}

fn change_operand(editor: &mut Editor, id: ValueId) -> Option<()> {
    let function = &editor.function;
    let inst = &editor.function[id];
    let slots = (0..inst.operands.len()).map(|slot| (slot, restrictions::freedom(function, inst, slot)));
    let (slot, freedom) = editor.random.pick(slots.filter(|(_, freedom)| *freedom > Freedom::Nothing))?;
    let old = inst.operands[slot].clone();
    let ty = editor.type_of(&old);
    let new = match old.as_constant().and_then(Constant::as_int) {
        Some(value) if editor.random.percent(40) => {
            Constant::int(&ty, editor.random.one_of([value + 1, value - 1, value * 2, value / 2, -value, !value]))
                .into()
        }
        // A constant address is null, and the access would be dropped.
        _ if ty.is_scalar() && ty.is_pointer() => editor.variable(&ty),
        _ if freedom == Freedom::AnyVariable => editor.unknown(&ty),
        _ if editor.random.percent(25) => editor.load(&ty).into(),
        _ => editor.operand(&ty),
    };
    (new != old).then(|| editor.set_operand(id, slot, new))
}
