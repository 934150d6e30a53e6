//! Idioms of loads and stores.

use irfuzz_ir::{BinaryOp::*, CastOp, Op, Operand, Type};

use super::parts::{any_operation, int, narrowing, widening};
use crate::{constants::ones, editor::Editor};

fn element(editor: &mut Editor, base: &Operand, ty: &Type, index: i32) -> Option<Operand> {
    editor.compute(Op::GetElementPtr(ty.clone()), vec![base.clone(), int(&Type::I32, index)])
}

pub fn load_operate_store(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let other = editor.operand(ty);
    let address = editor.address(ty);
    let op = any_operation(editor, ty);
    let old = editor.load_from(ty, address.clone());
    let new = if editor.random.percent(85) { editor.binary(op, old, other)? } else { editor.binary(op, other, old)? };
    editor.store_to(new.clone(), address);
    Some(new)
}

pub fn extending_load(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let factor = editor.random.one_of([2, 2, 4, 8]);
    let (extend, wide) = widening(editor, ty, factor)?;
    let loaded = editor.load(ty);
    let extended = editor.cast(extend, loaded.into(), &wide)?;
    if editor.random.flip() {
        return Some(extended);
    }
    let other = editor.unknown(&wide);
    let op = any_operation(editor, ty);
    if editor.random.percent(25) { editor.compare(other, extended) } else { editor.binary(op, other, extended) }
}

pub fn truncating_store(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let factor = editor.random.one_of([2, 2, 4, 8]);
    let (_, wide) = widening(editor, ty, factor)?;
    let value = editor.variable(&wide);
    let narrow = editor.cast(narrowing(ty), value, ty)?;
    editor.store(narrow.clone());
    Some(narrow)
}

/// Accesses that can be merged or paired.
pub fn neighbours(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let from = editor.address(ty);
    let to = editor.address(ty);
    let count = editor.random.one_of([2, 2, 3, 4]);
    let source = editor.random.below(3);
    let mut values = Vec::new();
    for index in 0..count {
        values.push(match source {
            0 => editor.constant(ty).into(),
            1 => editor.operand(ty),
            _ => element(editor, &from, ty, index).map(|address| editor.load_from(ty, address))?.into(),
        });
    }
    for (index, value) in (0..).zip(values) {
        let address = element(editor, &to, ty, index)?;
        editor.store_to(value, address);
    }
    Some(to)
}

/// An integer put together from its bytes or taken apart into them, in either order.
pub fn bytewise(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = Some(ty.scalar_bits()? as i32 / 8).filter(|count| (2..=8).contains(count))?;
    let base = editor.address(ty);
    let reversed = editor.random.flip();
    let loads = editor.random.flip();
    let mut whole = if loads { int(ty, 0) } else { editor.variable(ty) };
    for index in 0..count {
        let address = element(editor, &base, &Type::I8, if reversed { count - 1 - index } else { index })?;
        if loads {
            let byte = editor.load_from(&Type::I8, address);
            let byte = editor.cast(CastOp::ZExt, byte.into(), ty)?;
            let placed = editor.binary(Shl, byte, int(ty, 8 * index))?;
            whole = editor.binary(Or, whole, placed)?;
        } else {
            let shifted = editor.binary(LShr, whole.clone(), int(ty, 8 * index))?;
            let byte = editor.cast(CastOp::Trunc, shifted, &Type::I8)?;
            editor.store_to(byte, address);
        }
    }
    Some(whole)
}

/// An access that also moves its pointer on, as pre- and post-indexed addressing does.
pub fn stepping(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let base = editor.unknown(&Type::PTR);
    let next =
        if editor.random.percent(70) { element(editor, &base, ty, 1)? } else { editor.displace(base.clone(), ty) };
    let address = if editor.random.flip() { base } else { next.clone() };
    if editor.random.flip() {
        editor.load_from(ty, address);
    } else {
        let value = editor.variable(ty);
        editor.store_to(value, address);
    }
    editor.store(next.clone());
    Some(next)
}

/// An assignment to some bytes of a word in memory.
pub fn field_store(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let bytes = Some(ty.scalar_bits()? / 8).filter(|&bytes| bytes > 1)?;
    let length = editor.random.one_of([1, 2, 4]).min(bytes / 2);
    let start = 8 * editor.random.between(0..=bytes - length);
    let address = editor.address(ty);
    let field = editor.operand(&Type::int(8 * length));
    let field = editor.cast(CastOp::ZExt, field, ty)?;
    let field = editor.binary(Shl, field, int(ty, start))?;
    let old = editor.load_from(ty, address.clone());
    let kept = editor.binary(And, old, int(ty, !(ones(8 * length) << start)))?;
    let new = editor.binary(Or, kept, field)?;
    editor.store_to(new.clone(), address);
    Some(new)
}
