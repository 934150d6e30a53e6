//! Jumps through an address to one of a few blocks, as an interpreter's dispatch does.

use irfuzz_ir::{Constant, Inst, Op, Operand, Type};

use super::{operation, phi};
use crate::{editor::Editor, feature::Feature};

pub fn apply(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::BlockAddresses).then_some(())?;
    let exit = editor.split();
    let blocks = [(); 2].map(|()| editor.block_before(exit));
    let [one, other] = blocks.map(|block| Operand::from(editor.function.block_address(block)));
    let ty = editor.type_of(&one);
    let address = if editor.random.flip() {
        let condition = editor.condition();
        editor.select(condition, one, other)?
    } else {
        editor.store(one);
        let base = editor.unknown(&ty);
        let offset = Constant::int(&Type::I32, editor.random.one_of([0, 4, -8, 4096]));
        editor.compute(Op::GetElementPtr(Type::I8), vec![base, offset.into()])?
    };
    editor.terminate(Inst::terminator(Op::IndirectBr, vec![address], blocks.into()));
    for block in blocks {
        editor.move_to_end(block)?;
        operation::insert(editor);
    }
    phi::insert(editor, exit);
    Some(())
}
