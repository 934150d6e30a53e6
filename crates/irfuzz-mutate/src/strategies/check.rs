//! Inserts a check that ends the program if it fails: an assertion, a bounds check or checked arithmetic.

use irfuzz_ir::{Inst, Op, Operand, Type};

use super::annotate;
use crate::{editor::Editor, feature::Feature, rule::SCALAR_INT};

const CHECKED: [&str; 6] = ["sadd", "uadd", "ssub", "usub", "smul", "umul"];

pub fn apply(editor: &mut Editor) -> Option<()> {
    let failure = editor.function.add_block(None);
    editor.function.append(failure, Inst::terminator(Op::Unreachable, Vec::new(), Vec::new()));
    for _ in 0..editor.random.one_of([1, 1, 2, 3]) {
        let overflows = editor.random.flip().then(|| overflow(editor)).flatten();
        let condition = overflows.unwrap_or_else(|| editor.condition());
        let block = editor.at.block;
        editor.leave_if(condition, failure);
        if editor.random.percent(30) {
            annotate::instruction(editor, *editor.function[block].insts.last()?);
        }
    }
    editor.move_to_end(failure)?;
    match editor.random.below(4) {
        0 => {}
        1 => _ = editor.intrinsic("trap", &Type::Void, Vec::new()),
        _ => panic(editor),
    }
    Some(())
}

fn overflow(editor: &mut Editor) -> Option<Operand> {
    let ty = editor.ty(SCALAR_INT)?;
    let arguments = vec![editor.variable(&ty), editor.operand(&ty)];
    let name = format!("{}.with.overflow", editor.random.one_of(CHECKED));
    let pair = editor.intrinsic(&name, &Type::tuple(vec![ty, Type::BOOL]), arguments)?;
    editor.compute(Op::ExtractValue(vec![0]), vec![pair.clone()]);
    editor.compute(Op::ExtractValue(vec![1]), vec![pair])
}

fn panic(editor: &mut Editor) {
    let ty = editor.plain_type();
    let arguments = Vec::from_iter(editor.existing(&ty).map(Operand::from));
    let mut callee = editor.external(None, &Type::Void, &arguments);
    callee.attributes = ["cold", "noreturn"].into_iter().collect();
    if editor.capabilities.has(Feature::Calls) {
        editor.call(callee, arguments);
    }
}
