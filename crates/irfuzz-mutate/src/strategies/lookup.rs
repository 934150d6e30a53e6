//! Inserts a `switch` that only chooses a constant, as a `match` on an enumeration does.

use irfuzz_ir::{Constant, Inst, Op, Operand, Position, Type};

use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let key_type = editor.random.one_of([Type::I8, Type::I32, Type::I32, Type::I64]);
    let key = editor.variable(&key_type);
    let [first, step] = editor.random.one_of([[0, 1], [0, 1], [5, 1], [-2, 1], [0, 4], [1, 9]]);
    let keys = Vec::from_iter((0..editor.random.one_of([2, 3, 4, 6, 12])).map(|number: i32| first + step * number));
    let exit = editor.split();
    let default = editor.block_before(exit);
    let mut arms = Vec::from_iter(keys.iter().map(|_| editor.block_before(exit)));
    let cases = keys.iter().map(|&key| Constant::int(&key_type, key).into());
    let operands = [key].into_iter().chain(cases).collect();
    editor.terminate(Inst::terminator(Op::Switch, operands, [&[default], &arms[..]].concat()));

    let ty = if editor.random.percent(15) { Type::BOOL } else { editor.plain_type() };
    let mut results: Vec<Operand> = match editor.random.one_of([None, None, Some(1), Some(3)]).filter(|_| ty.is_int()) {
        Some(factor) => keys.iter().map(|key| Constant::int(&ty, factor * key).into()).collect(),
        None => keys.iter().map(|_| editor.constant(&ty).into()).collect(),
    };
    if editor.random.percent(30) {
        editor.move_to_end(default)?;
        editor.terminate(Inst::terminator(Op::Unreachable, Vec::new(), Vec::new()));
    } else {
        arms.push(default);
        results.push(editor.constant(&ty).into());
    }
    editor.move_to(Position { block: exit, index: 0 });
    editor.emit(Inst { targets: arms, ..Inst::new(Op::Phi, ty, results) });
    Some(())
}
