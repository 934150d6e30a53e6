//! Splits a block and puts a small control-flow graph between the halves.
//!
//! The graph is entered only from the first half, and left only to the second or by returning. So whatever
//! dominated a use before still does.

use irfuzz_ir::{BigInt, BlockId, Constant, Inst, Op, Operand, Type};

use super::{operation, phi};
use crate::{constants, editor::Editor, restrictions, rule::SCALAR_INT};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let exit = editor.split();
    let is_switch = editor.random.percent(35);
    let count = if is_switch { editor.random.between(2..=5) } else { editor.random.between(1..=2) };
    let blocks: Vec<_> = (0..count).map(|_| editor.block_before(exit)).collect();
    let mut targets = blocks.clone();
    if count == 1 || is_switch && editor.random.flip() {
        targets.push(exit);
    }
    editor.random.shuffle(&mut targets);
    let terminator = if is_switch { switch(editor, &targets) } else { None };
    let terminator = terminator.unwrap_or_else(|| branch(editor, targets[0], targets[1]));
    editor.terminate(terminator);

    for (number, &block) in blocks.iter().enumerate() {
        editor.move_to_end(block)?;
        // LLVM folds away blocks that do nothing.
        if editor.random.percent(70) {
            operation::insert(editor);
        }
        let may_return = number > 0
            && (editor.function.return_type == Type::Void || restrictions::is_workable(&editor.function.return_type));
        let terminator = match editor.random.below(10) {
            0 | 1 => branch(editor, block, exit),
            2 => switch(editor, &[exit, block])?,
            3 | 4 if may_return => ret(editor),
            _ => continue,
        };
        editor.terminate(terminator);
    }
    if editor.random.percent(70) {
        phi::insert(editor, exit);
    }
    Some(())
}

fn branch(editor: &mut Editor, one: BlockId, other: BlockId) -> Inst {
    let targets = if editor.random.flip() { vec![one, other] } else { vec![other, one] };
    Inst::terminator(Op::Br, vec![editor.condition()], targets)
}

fn ret(editor: &mut Editor) -> Inst {
    let ty = editor.function.return_type.clone();
    Inst::terminator(Op::Ret, (ty != Type::Void).then(|| editor.operand(&ty)).into_iter().collect(), Vec::new())
}

/// Dense cases become a jump table or bit tests, and sparse ones a tree of comparisons.
fn switch(editor: &mut Editor, blocks: &[BlockId]) -> Option<Inst> {
    let ty = editor.ty(SCALAR_INT).filter(|ty| ty.scalar_bits() > Some(2)).unwrap_or(Type::I32);
    let bits = ty.scalar_bits()?;
    let random = &mut editor.random;
    let wanted = blocks.len() - 1 + random.one_of([0, 0, 2, 5, 12]);
    let stride = random.one_of([1, 1, 1, 3, 0]);
    let mut value = if random.flip() { BigInt::ZERO } else { constants::integer(random, bits) };
    let mut cases: Vec<Operand> = Vec::new();
    while cases.len() < wanted.min(1 << bits.min(8)) {
        let case = Constant::int(&ty, value.clone()).into();
        let is_new = !cases.contains(&case);
        cases.extend(is_new.then_some(case));
        value = if stride == 0 && is_new {
            constants::integer(random, bits)
        } else {
            value + random.between(1..=stride.max(1))
        };
    }
    // Each block gets at least one edge.
    let target = |number| blocks.get(number).copied().unwrap_or_else(|| blocks[random.below(blocks.len())]);
    let targets = (0..=cases.len()).map(target).collect();
    cases.insert(0, editor.variable(&ty));
    Some(Inst::terminator(Op::Switch, cases, targets))
}
