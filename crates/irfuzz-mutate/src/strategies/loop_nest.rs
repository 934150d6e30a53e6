//! Inserts loops as an optimiser leaves them: rotated, guarded, nested, unrolled or vectorised, and with early exits.

use irfuzz_ir::{BinaryOp, CastOp, Constant, Inst, IntPredicate, Op, Operand, Position, Type};

use super::{annotate, operation};
use crate::{editor::Editor, rule::NUMBER};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = editor.ty(NUMBER)?;
    let arrays: Vec<_> = (0..editor.random.between(1..=4)).map(|_| editor.address(&ty)).collect();
    let stride = editor.variable(&Type::I64);
    let mut counters = Vec::new();
    for _ in 0..editor.random.one_of([1, 1, 2, 2, 3]) {
        counters.push(enter(editor)?);
        if editor.random.percent(20) {
            editor.call_unknown(counters.clone());
        }
    }
    let mut value = editor.operand(&ty);
    for _ in 0..editor.random.between(1..=5) {
        let array = editor.random.pick(&arrays)?.clone();
        let index = subscript(editor, &counters, &stride)?;
        let address = editor.element(&array, &ty, index);
        if editor.random.percent(35) {
            editor.store_to(value.clone(), address);
        } else {
            let element = editor.load_from(&ty, address);
            let op = if ty.is_float() { [BinaryOp::FAdd, BinaryOp::FMul] } else { [BinaryOp::Add, BinaryOp::Mul] };
            let op = editor.random.one_of(op);
            value = editor.binary(op, value, element)?;
        }
    }
    if editor.random.flip() {
        operation::insert(editor);
    }
    Some(())
}

/// Makes an empty loop, goes into its body, and gives its counter.
pub fn enter(editor: &mut Editor) -> Option<Operand> {
    let ty = editor.random.one_of([Type::I64, Type::I64, Type::I32, Type::I32, Type::I8]);
    let number = |value: i32| Operand::from(Constant::int(&ty, value));
    let limit =
        if editor.random.percent(30) { number(editor.random.one_of([8, 100, 4096])) } else { editor.variable(&ty) };
    let step = editor.random.one_of([1, 1, 1, 2, 4, 16, -1, -4]);
    let first = if editor.random.percent(20) { editor.variable(&ty) } else { number(0) };
    let (start, end) = if step > 0 { (first, limit) } else { (limit, first) };
    let order = if step > 0 { [IntPredicate::Slt, IntPredicate::Ult] } else { [IntPredicate::Sgt, IntPredicate::Ugt] };
    let predicate = editor.random.one_of([order[0], order[1], IntPredicate::Ne]);

    let exit = editor.split();
    if editor.random.flip() {
        let is_empty = editor.compute(Op::ICmp(IntPredicate::Eq), vec![start.clone(), end.clone()])?;
        editor.leave_if(is_empty, exit);
    }
    let preheader = editor.at.block;
    let header = editor.block_before(exit);
    editor.terminate(Inst::jump(header));
    editor.move_to_end(header)?;
    let counter = editor.emit(Inst { targets: vec![preheader], ..Inst::new(Op::Phi, ty.clone(), vec![start]) });
    let next = editor.binary(BinaryOp::Add, counter, number(step))?;
    let again = editor.compute(Op::ICmp(predicate), vec![next.clone(), end])?;
    let latch = editor.terminate(Inst::terminator(Op::Br, vec![again], vec![header, exit]));
    editor.function[counter].operands.push(next);
    editor.function[counter].targets.push(header);
    if editor.random.percent(25) {
        annotate::instruction(editor, latch);
    }

    editor.move_to(Position { block: header, index: 1 });
    if editor.random.percent(30) {
        let is_done = editor.condition();
        editor.leave_if(is_done, exit);
    }
    Some(counter.into())
}

/// An index that is linear in the counters, as strength reduction looks for.
fn subscript(editor: &mut Editor, counters: &[Operand], stride: &Operand) -> Option<Operand> {
    let number = |value: i32| Operand::from(Constant::int(&Type::I64, value));
    let mut index = number(editor.random.one_of([0, 0, 1, 2, 3, -1, 64, 5000]));
    for counter in counters {
        let extend = editor.random.one_of([CastOp::SExt, CastOp::ZExt]);
        let wide = editor.cast(extend, counter.clone(), &Type::I64).unwrap_or(counter.clone());
        let factor = editor.random.one_of([None, None, Some(number(2)), Some(number(3)), Some(stride.clone())]);
        let term = factor.and_then(|factor| editor.binary(BinaryOp::Mul, wide.clone(), factor)).unwrap_or(wide);
        index = if index == number(0) { term } else { editor.binary(BinaryOp::Add, term, index)? };
    }
    Some(index)
}
