//! Reads variable arguments: the function's own, or those of a list that it is handed.

use irfuzz_ir::{CastOp, FloatKind, Inst, Op, Operand, Scalar, Type};

use crate::{editor::Editor, feature::Feature};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let may_become = editor.function.convention.is_none() && editor.signature_is_open();
    if !editor.capabilities.has(Feature::VariadicCalls) || !(editor.function.variadic || may_become) {
        return None;
    }
    editor.function.variadic = true;
    let list = new_list(editor);
    editor.intrinsic("va_start", &Type::Void, vec![list.clone()])?;
    if editor.random.percent(30) {
        let copy = new_list(editor);
        editor.intrinsic("va_copy", &Type::Void, vec![copy.clone(), list.clone()])?;
        editor.store(copy);
    }
    if editor.capabilities.has(Feature::VaArg) {
        read_arguments(editor, &list);
    } else {
        editor.store(list.clone());
    }
    editor.intrinsic("va_end", &Type::Void, vec![list]).map(drop)
}

/// As `vfprintf` does. The list comes last, so it may itself be passed on the stack.
pub fn handed_list(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::VaArg).then_some(())?;
    for _ in 0..editor.random.below(9) {
        editor.parameter(&Type::I64);
    }
    let list = editor.parameter(&Type::PTR)?;
    read_arguments(editor, &list.into());
    Some(())
}

fn read_arguments(editor: &mut Editor, list: &Operand) {
    for _ in 0..editor.random.one_of([1, 1, 2, 4]) {
        // C promotes every other scalar to one of these.
        let ty = editor.random.one_of([Type::I32, Type::I64, Type::PTR, Scalar::Float(FloatKind::Double).into()]);
        editor.emit(Inst::new(Op::VaArg, ty, vec![list.clone()]));
    }
}

/// Room for any target's `va_list`, in the default address space.
fn new_list(editor: &mut Editor) -> Operand {
    let slot = Operand::from(editor.stack_slot(&Type::array(4, Type::I64)));
    editor.cast(CastOp::AddrSpaceCast, slot.clone(), &Type::PTR).unwrap_or(slot)
}
