//! Calls a function that gives an error back in a register, as Swift's do.

use irfuzz_ir::{Access, Constant, Flags, Inst, Op, Operand, Type};

use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let marked = || ["swifterror"].into_iter().collect();
    let slot = if editor.signature_is_open() && editor.function.convention.is_none() && editor.random.flip() {
        editor.function.convention = Some("swiftcc".into());
        editor.function.add_param(Type::PTR, marked())
    } else {
        let slot = editor.stack_slot(&Type::PTR);
        editor.function[slot].flags.insert(Flags::SWIFTERROR);
        slot
    };
    let slot = Operand::from(slot);
    editor.emit(Inst::new(
        Op::Store(Access::default()),
        Type::Void,
        vec![Constant::zero(&Type::PTR).into(), slot.clone()],
    ));
    for _ in 0..editor.random.between(1..=2) {
        let mut callee = editor.external(None, &Type::Void, std::slice::from_ref(&slot));
        callee.convention = Some("swiftcc".into());
        callee.params[0].attributes = marked();
        editor.call(callee, vec![slot.clone()]);
        editor.move_further();
    }
    editor.emit(Inst::new(Op::Load(Access::default()), Type::PTR, vec![slot]));
    Some(())
}
