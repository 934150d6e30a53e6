//! Deletes an instruction, and with it whatever only it used. Another value takes over its uses.

use irfuzz_ir::{Function, Op, Type, ValueId};

use crate::{
    editor::Editor,
    restrictions::{self, Freedom},
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let id = editor.visit(|function, id| {
        let inst = &function[id];
        let is_removable = !inst.is_terminator() && !matches!(inst.op, Op::Funclet(_));
        is_removable && (inst.ty == Type::Void || restrictions::is_usable(function, id))
    })?;
    let is_used = uses_are_replaceable(&editor.function, id)?;
    if is_used {
        let ty = editor.function[id].ty.clone();
        let replacement = editor.variable(&ty);
        editor.replace(id, replacement);
    }
    editor.remove(id);
    Some(())
}

/// Whether the value has any uses, if another value could take over all of them.
fn uses_are_replaceable(function: &Function, id: ValueId) -> Option<bool> {
    let mut is_used = false;
    for (at, user) in function.positions() {
        let inst = &function[user];
        for slot in (0..inst.operands.len()).filter(|&slot| inst.operands[slot].as_value() == Some(id)) {
            if restrictions::freedom(function, inst, slot) == Freedom::Nothing || restrictions::is_frozen(function, at)
            {
                return None;
            }
            is_used = true;
        }
    }
    Some(is_used)
}
