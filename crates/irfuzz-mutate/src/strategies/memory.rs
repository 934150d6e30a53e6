//! Inserts a load, a store, or a use of the stack.

use irfuzz_ir::{Inst, Op, Operand, Type};

use crate::{editor::Editor, feature::Feature, rule::Rule};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = editor.ty(Rule::Any)?;
    match editor.random.below(10) {
        0..=2 => _ = editor.load(&ty),
        3..=6 => {
            let value = editor.operand(&ty);
            editor.store(value);
        }
        7 => {
            let global = editor.global(&ty).into();
            let address = if editor.random.flip() { editor.displace(global, &ty) } else { global };
            editor.store(address);
        }
        _ => {
            let memory = stack_memory(editor, &ty);
            let value = editor.operand(&ty);
            let address = editor.displace(memory.clone(), &ty);
            editor.store_to(value, address);
            // Memory whose address escapes cannot be optimised away.
            editor.store(memory);
        }
    }
    Some(())
}

fn stack_memory(editor: &mut Editor, ty: &Type) -> Operand {
    if editor.capabilities.has(Feature::DynamicAlloca) && editor.random.percent(40) {
        let count_type = editor.random.one_of([Type::I32, Type::I64]);
        let count = editor.variable(&count_type);
        let op = Op::Alloca { allocated: ty.clone(), align: editor.random.one_of([None, None, Some(64)]) };
        return editor.emit(Inst::new(op, Type::pointer(editor.capabilities.layout.stack_space), vec![count])).into();
    }
    // Large frames need other instructions to reach their slots.
    let length = editor.random.one_of([1, 1, 4, 100, 5_000, 100_000]);
    editor
        .stack_slot(&if length == 1 || ty.is_scalable() { ty.clone() } else { Type::array(length, ty.clone()) })
        .into()
}
