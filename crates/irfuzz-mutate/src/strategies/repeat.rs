//! Inserts one sequence several times, for the outliner and for tail merging.

use irfuzz_ir::{BinaryOp, Constant, Operand, Type};

use super::attribute;
use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = editor.random.one_of([Type::I32, Type::I64]);
    let memory = if editor.random.flip() { editor.stack_slot(&ty).into() } else { editor.address(&ty) };
    let steps: Vec<_> = (0..editor.random.between(2..=5)).map(|_| editor.constant(&ty)).collect();
    let callee = editor.random.flip().then(|| editor.call_unknown(Vec::new())).flatten();
    let exit = editor.random.flip().then(|| editor.split());
    for number in 0..editor.random.between(2..=4) {
        if let Some(exit) = exit {
            let condition = editor.condition();
            editor.leave_if(condition, exit);
        }
        editor.store_volatile(Constant::int(&ty, number).into(), memory.clone());
        steps.iter().try_for_each(|step| update(editor, &memory, step))?;
        callee.into_iter().for_each(|call| _ = editor.emit(editor.function[call].clone()));
    }
    // Backends outline by default only from such functions.
    if editor.random.flip() {
        attribute::add_one_of(&["minsize"], editor);
    }
    Some(())
}

fn update(editor: &mut Editor, memory: &Operand, step: &Constant) -> Option<()> {
    let old = editor.load_volatile(step.ty(), memory.clone());
    let new = editor.binary(BinaryOp::Xor, old, step.clone())?;
    editor.store_volatile(new, memory.clone());
    Some(())
}
