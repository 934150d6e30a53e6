//! Inserts a call of a generic intrinsic.

use irfuzz_ir::{Constant, Operand, Type};

use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let row = editor.random.choose(&editor.capabilities.generic_intrinsics)?;
    let overloads = editor.types(row.overloads)?;
    editor.generic_intrinsic(row, &overloads, argument).map(drop)
}

fn argument(editor: &mut Editor, position: usize, ty: &Type) -> Operand {
    let is_mask = ty.is_vector() && *ty == ty.mask();
    match position {
        _ if is_mask && position > 0 && editor.random.percent(30) => Constant::int(ty, 1).into(),
        _ if is_mask && position > 0 && editor.random.percent(15) => editor.constant(ty).into(),
        _ if ty.is_pointer() => pointers(editor, ty),
        0 => editor.variable(ty),
        _ => editor.operand(ty),
    }
}

/// An address, or a vector of them. Gathers and scatters have special forms for one base with many offsets.
fn pointers(editor: &mut Editor, ty: &Type) -> Operand {
    let base = editor.unknown(&ty.scalar().expect("a pointer is a scalar").into());
    let element = editor.random.one_of([Type::I8, Type::int(16), Type::I32, Type::I64]);
    match ty.lanes() {
        None if editor.random.percent(30) => editor.displace(base, &element),
        None => base,
        Some(_) if editor.random.percent(15) => editor.splat(base, ty).unwrap_or_else(|| editor.variable(ty)),
        Some(_) => {
            let width = editor.random.one_of([8, 32, 32, 64]);
            let offsets = editor.variable(&ty.with_scalar(irfuzz_ir::Scalar::Int(width)));
            let addresses = editor.compute(irfuzz_ir::Op::GetElementPtr(element), vec![base, offsets]);
            addresses.filter(|_| editor.random.percent(75)).unwrap_or_else(|| editor.variable(ty))
        }
    }
}
