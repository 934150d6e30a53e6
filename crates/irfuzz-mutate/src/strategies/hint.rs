//! Calls one of the intrinsics that tell or ask the optimiser something. The backend removes those that are left.

use irfuzz_ir::{Constant, Type};

use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let answer = match editor.random.below(4) {
        0 => {
            let arguments = vec![editor.variable(&Type::I32)];
            editor.call_named("llvm.is.constant.i32", &Type::BOOL, arguments).into()
        }
        1 => {
            let flags = [(); 2].map(|()| Constant::int(&Type::BOOL, editor.random.between(0..=1)).into());
            let is_dynamic = Constant::zero(&Type::BOOL).into();
            let arguments = [vec![editor.variable(&Type::PTR)], flags.into(), vec![is_dynamic]].concat();
            let size = editor.call_named("llvm.objectsize.i64.p0", &Type::I64, arguments);
            editor.compare(size.into(), Constant::int(&Type::I64, 8))?
        }
        _ => {
            let arguments = vec![editor.condition()];
            editor.call_named("llvm.assume", &Type::Void, arguments);
            return Some(());
        }
    };
    let exit = editor.split();
    editor.leave_if(answer, exit);
    super::operation::insert(editor).map(drop)
}
