//! Inserts a loop as the vectoriser leaves one that has a stride or a condition: with a vector of indices, and masked
//! gathers and scatters.

use irfuzz_ir::{BinaryOp, Constant, Inst, Lanes, Literal, Op, Operand, Position, Scalar, Type};

use super::loop_nest;
use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let lanes = Lanes::fixed(editor.random.one_of([2, 4, 8, 8, 16]));
    let ty = Type::Vector(lanes, editor.plain_type().scalar()?);
    let array = editor.unknown(&Type::PTR);
    let index_type = Type::Vector(lanes, Scalar::Int(editor.random.one_of([32, 64, 64])));
    let stride = match editor.random.one_of([None, Some(2), Some(5)]) {
        Some(number) => Constant::int(&index_type, number).into(),
        None => {
            let scalar = editor.unknown(&index_type.scalar()?.into());
            editor.splat(scalar, &index_type)?
        }
    };
    let mut indices = induction(editor, &index_type)?;
    for _ in 0..editor.random.between(1..=2) {
        let op = editor.random.one_of([BinaryOp::Mul, BinaryOp::Mul, BinaryOp::Shl, BinaryOp::Add, BinaryOp::Or]);
        indices = editor.binary(op, indices, stride.clone())?;
    }
    let addresses = editor.compute(Op::GetElementPtr(ty.scalar()?.into()), vec![array, indices.clone()])?;
    let mask = match editor.random.flip() {
        true => editor.compare(indices, stride)?,
        false => Constant::int(&ty.mask(), 1).into(),
    };
    let overloads = [ty.clone(), editor.type_of(&addresses)];
    let mut value = editor.operand(&ty);
    for name in
        editor.random.one_of([&["masked.gather"][..], &["masked.scatter"], &["masked.gather", "masked.scatter"]])
    {
        let row = editor.capabilities.generic_intrinsics.iter().find(|row| row.name == *name)?;
        value = editor.generic_intrinsic(row, &overloads, |_, position, ty| match ty {
            _ if *ty == ty.mask() => mask.clone(),
            _ if position == usize::from(name.ends_with("scatter")) => addresses.clone(),
            _ => value.clone(),
        })?;
    }
    Some(())
}

/// Goes into a new loop, and gives a vector that has the number of its iteration in each lane.
fn induction(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = ty.lanes()?.count;
    let element = Type::from(ty.scalar()?);
    let first = Literal::Elements((0..count).map(|lane| Constant::int(&element, lane)).collect());
    let counter = loop_nest::enter(editor)?.as_value()?;
    let header = editor.function.position_of(counter)?.block;
    let targets = editor.function[counter].targets.clone();
    let operands = vec![Constant::new(ty.clone(), first).into(); 2];
    let phi = Inst { targets, ..Inst::new(Op::Phi, ty.clone(), operands) };
    let phi = editor.function.insert(Position { block: header, index: 0 }, phi);
    editor.move_after(phi)?;
    editor.function[phi].operands[1] = editor.binary(BinaryOp::Add, phi, Constant::int(ty, count))?;
    Some(phi.into())
}
