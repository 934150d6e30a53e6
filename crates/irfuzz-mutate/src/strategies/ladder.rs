//! Inserts a chain of comparisons: joined by `and` and `or`, or each with a branch of its own.

use irfuzz_ir::{BinaryOp, Constant, Operand, Type};

use super::{annotate, phi};
use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = editor.plain_type();
    let subject = editor.variable(&ty);
    let bound = editor.random.one_of([0, 5, 31, 4095]);
    let exit = editor.split();
    for _ in 0..editor.random.between(1..=3) {
        let mut condition = comparison(editor, &subject, bound)?;
        for _ in 0..editor.random.one_of([0, 0, 1, 2, 3]) {
            let next = comparison(editor, &subject, bound)?;
            condition = join(editor, condition, next)?;
        }
        if editor.random.percent(30) {
            choose(editor, &condition);
        }
        let block = editor.at.block;
        editor.leave_if(condition, exit);
        if editor.random.percent(30) {
            annotate::instruction(editor, *editor.function[block].insts.last()?);
        }
    }
    if editor.random.flip() || editor.call_unknown(Vec::new()).is_none() {
        editor.store(subject);
    }
    if editor.random.flip() {
        phi::insert(editor, exit);
    }
    Some(())
}

/// Comparisons of one value with neighbouring bounds can share their flags.
fn comparison(editor: &mut Editor, subject: &Operand, bound: u32) -> Option<Operand> {
    let ty = editor.type_of(subject);
    let other = match editor.random.below(4) {
        0 => return Some(editor.condition()),
        1 | 2 if ty.is_int() => Constant::int(&ty, bound + editor.random.between(0..=2)).into(),
        _ => editor.operand(&ty),
    };
    editor.compare(subject.clone(), other)
}

/// The optimiser writes `&&` and `||` as `select`, unless it knows that the second operand is not poison.
fn join(editor: &mut Editor, left: Operand, right: Operand) -> Option<Operand> {
    match editor.random.below(4) {
        0 => editor.binary(BinaryOp::And, left, right),
        1 => editor.binary(BinaryOp::Or, left, right),
        2 => editor.select(left, right, Constant::zero(&Type::BOOL)),
        _ => editor.select(left, Constant::int(&Type::BOOL, 1), right),
    }
}

/// Several choices on one condition may become one branch.
fn choose(editor: &mut Editor, condition: &Operand) {
    let ty = editor.plain_type();
    for _ in 0..editor.random.between(1..=3) {
        let [yes, no] = [(); 2].map(|()| editor.operand(&ty));
        editor.select(condition.clone(), yes, no);
    }
}
