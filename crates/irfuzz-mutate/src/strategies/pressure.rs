//! Keeps more values alive than there are registers: across a call, a loop, or assembly that clobbers everything.

use irfuzz_ir::{BinaryOp, Operand, Type};

use super::{assembly, loop_nest};
use crate::{
    editor::Editor,
    rule::{Element, Form, Rule},
};

/// These are a little below and above the sizes of common register files.
const COUNTS: [usize; 8] = [3, 6, 9, 14, 18, 24, 34, 40];
/// Wide values take several registers each, so there are fewer of them.
const MOST_BITS: u64 = 20_000;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let memory = editor.address(&Type::I64);
    let mut values: Vec<Operand> = Vec::new();
    for _ in 0..editor.random.one_of([1, 1, 2]) {
        let rule = Rule::Value(Element::Any, Form::Any);
        let ty = if editor.random.flip() { editor.plain_type() } else { editor.ty(rule)? };
        let count = editor.random.one_of(COUNTS).min((MOST_BITS / ty.bits().unwrap_or(64)) as usize);
        values.extend((0..count).map(|_| Operand::from(editor.load_volatile(&ty, memory.clone()))));
    }
    editor.random.shuffle(&mut values);
    let parts = editor.random.one_of([1, 1, 2, 3]);
    for part in values.chunks(values.len().div_ceil(parts).max(1)) {
        interfere(editor);
        part.iter().for_each(|value| consume(editor, value.clone(), &memory));
    }
    Some(())
}

fn interfere(editor: &mut Editor) {
    match editor.random.below(6) {
        0 | 1 => _ = editor.call_unknown(Vec::new()),
        2 => _ = assembly::clobber(editor),
        3 => _ = loop_nest::enter(editor),
        _ => editor.move_further(),
    }
}

/// An operation on a spilled value lets LLVM fold the reload into it.
fn consume(editor: &mut Editor, value: Operand, memory: &Operand) {
    let ty = editor.type_of(&value);
    let op = if ty.is_float() { BinaryOp::FMul } else { editor.random.one_of([BinaryOp::Add, BinaryOp::Xor]) };
    let other = editor.existing(&ty).filter(|_| editor.random.flip());
    let result = other.and_then(|other| editor.binary(op, other, value.clone()));
    editor.store_volatile(result.unwrap_or(value), memory.clone());
}
