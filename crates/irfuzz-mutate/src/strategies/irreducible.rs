//! Inserts a cycle that has two entries, as `goto`, a state machine or a coroutine leaves.

use irfuzz_ir::{Inst, Op};

use super::operation;
use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let exit = editor.split();
    let halves = [(); 2].map(|()| editor.block_before(exit));
    let condition = editor.condition();
    editor.terminate(Inst::terminator(Op::Br, vec![condition], halves.into()));
    for [half, other] in [halves, [halves[1], halves[0]]] {
        editor.move_to_end(half)?;
        operation::insert(editor);
        let ty = editor.plain_type();
        let address = editor.address(&ty);
        let state = editor.load_volatile(&ty, address);
        let bound = editor.operand(&ty);
        let goes_on = editor.compare(state.into(), bound)?;
        editor.terminate(Inst::terminator(Op::Br, vec![goes_on], vec![other, exit]));
    }
    Some(())
}
