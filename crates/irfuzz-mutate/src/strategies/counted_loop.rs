//! Inserts a loop that walks over arrays, with PHIs for its counter and for a running result.

use irfuzz_ir::{BinaryOp::*, Constant, Inst, IntPredicate, Op, Operand, Type, ValueId};

use super::operation;
use crate::{editor::Editor, rule::NUMBER};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = editor.ty(NUMBER)?;
    let counter_type = editor.random.one_of([Type::I32, Type::I64, Type::I64, Type::int(16)]);
    let number = |value: i32| Operand::from(Constant::int(&counter_type, value));
    let trips = editor.random.one_of([4, 100, 1024, 0, 0, 0]);
    let limit = if trips == 0 { editor.variable(&counter_type) } else { number(trips) };
    let array = editor.address(&ty);
    let initial = editor.operand(&ty);
    let (start, step, end) = match editor.random.below(4) {
        0 => (limit, -1, number(0)),
        1 => (number(0), editor.random.one_of([2, 4, 16]), limit),
        _ => (number(0), 1, limit),
    };

    let before = editor.at.block;
    let exit = editor.split();
    let body = editor.block_before(exit);
    editor.terminate(Inst::jump(body));
    editor.move_to_end(body)?;
    // Until the loop is closed, each PHI has only the edge from before it.
    let mut phi = |first: Operand| {
        let ty = editor.type_of(&first);
        editor.emit(Inst { targets: vec![before], ..Inst::new(Op::Phi, ty, vec![first]) })
    };
    let counter = phi(start);
    let total = phi(initial);
    let cursor = phi(array.clone());

    let walks_pointer = editor.random.flip();
    let element_at =
        |editor: &mut Editor, base, index| editor.compute(Op::GetElementPtr(ty.clone()), vec![base, index]);
    let address = if walks_pointer { cursor.into() } else { element_at(editor, array, counter.into())? };
    let element = editor.load_from(&ty, address.clone());
    if editor.random.flip() {
        operation::insert(editor);
    }
    let op =
        if ty.is_float() { editor.random.one_of([FAdd, FMul]) } else { editor.random.one_of([Add, Add, Xor, Mul, Or]) };
    let term = editor.existing(&ty).unwrap_or(element);
    let next_total = editor.binary(op, total, term)?;
    if editor.random.flip() {
        editor.store_to(next_total.clone(), address);
    }
    let next_cursor = element_at(editor, cursor.into(), number(1))?;
    let next_counter = editor.binary(Add, counter, number(step))?;
    let predicate =
        if step < 0 { [IntPredicate::Ne, IntPredicate::Sgt] } else { [IntPredicate::Ne, IntPredicate::Ult] };
    let compare = Op::ICmp(editor.random.one_of(predicate));
    let again = editor.compute(compare, vec![next_counter.clone(), end])?;

    editor.terminate(Inst::terminator(Op::Br, vec![again], vec![body, exit]));
    let close = |editor: &mut Editor, phi: ValueId, next: Operand| {
        editor.function[phi].operands.push(next);
        editor.function[phi].targets.push(body);
    };
    close(editor, counter, next_counter);
    close(editor, cursor, next_cursor);
    close(editor, total, next_total.clone());
    editor.move_to(irfuzz_ir::Position { block: exit, index: 0 });
    let reduces = ty.is_vector() && op == Add && editor.random.percent(70);
    let sum = reduces.then(|| editor.intrinsic("vector.reduce.add", &ty.scalar()?.into(), vec![next_total.clone()]));
    editor.sink(sum.flatten().unwrap_or(next_total).as_value()?);
    Some(())
}
