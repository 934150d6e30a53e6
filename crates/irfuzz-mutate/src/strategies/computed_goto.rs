//! Jumps through an address to one of a few blocks: once, or in the loop of an interpreter.

use irfuzz_ir::{BinaryOp, Constant, Inst, Literal, Op, Operand, Type};

use super::{operation, phi};
use crate::{editor::Editor, feature::Feature};

/// An interpreter has this many opcodes, of which the last one ends it.
const OPCODES: usize = 4;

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

/// As Clang writes it: each handler goes back to one block that has the jump, which the backend then duplicates.
pub fn interpreter(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::BlockAddresses).then_some(())?;
    let program = editor.address(&Type::I32);
    let ty = editor.random.one_of([Type::I32, Type::I64]);
    let start = editor.operand(&ty);
    let exit = editor.split();
    let dispatch = editor.block_before(exit);
    let handlers = [(); OPCODES].map(|()| editor.block_before(exit));
    let addresses = handlers.map(|block| editor.function.block_address(block));
    let pointer = addresses[0].ty().clone();
    let contents = Constant::new(Type::array(OPCODES as u64, pointer.clone()), Literal::Elements(addresses.into()));
    let table = Operand::from(editor.constant_global(contents));
    let fetch = |editor: &mut Editor| {
        let word = editor.load_volatile(&Type::I32, program.clone());
        let opcode = editor.binary(BinaryOp::And, word, Constant::int(&Type::I32, OPCODES - 1));
        let slot = editor.element(&table, &pointer, opcode.expect("both are `i32`"));
        Operand::from(editor.load_from(&pointer, slot))
    };

    let before = editor.at.block;
    let first = fetch(editor);
    editor.terminate(Inst::jump(dispatch));
    editor.move_to_end(dispatch)?;
    let [next, state] = [first, start].map(|value| {
        editor.emit(Inst { targets: vec![before], ..Inst::new(Op::Phi, editor.type_of(&value), vec![value]) })
    });
    editor.terminate(Inst::terminator(Op::IndirectBr, vec![next.into()], handlers.into()));
    for &handler in &handlers[..OPCODES - 1] {
        editor.move_to_end(handler)?;
        let op = editor.random.one_of([BinaryOp::Add, BinaryOp::Mul, BinaryOp::Xor]);
        let operand = editor.operand(&ty);
        for (phi, value) in [(state, editor.binary(op, state, operand)?), (next, fetch(editor))] {
            editor.function[phi].operands.push(value);
            editor.function[phi].targets.push(handler);
        }
        editor.terminate(Inst::jump(dispatch));
    }
    editor.move_to_end(exit)?;
    editor.store(state.into());
    Some(())
}
