//! Inserts a short chain of instructions from the operation table.

use irfuzz_ir::{BinaryOp, Constant, Op, Operand, Type};

use crate::{
    editor::Editor,
    masks,
    tables::{
        operations::{OPERATIONS, OperationKind},
        types,
    },
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    insert(editor)?;
    for _ in 0..editor.random.one_of([0, 0, 1, 1, 2]) {
        insert(editor);
    }
    Some(())
}

/// Inserts one operation.
pub fn insert(editor: &mut Editor) -> Option<Operand> {
    let earlier_choices = editor.random.choices.len();
    let row = editor.random.choose(OPERATIONS.iter().filter(|row| row.set <= editor.capabilities.operations))?;
    let result = editor.types(row.types).and_then(|types| emit(editor, row.kind, &types));
    if result.is_none() {
        editor.random.choices.truncate(earlier_choices);
    }
    result
}

fn emit(editor: &mut Editor, kind: OperationKind, types: &[Type]) -> Option<Operand> {
    let ty = &types[0];
    let first = match kind {
        OperationKind::InsertElement | OperationKind::InsertValue if editor.random.percent(25) => {
            editor.random.one_of([Constant::poison(ty), Constant::zero(ty)]).into()
        }
        _ => editor.variable(ty),
    };
    let (op, operands) = match kind {
        OperationKind::FNeg => (Op::FNeg, vec![first]),
        OperationKind::Freeze => (Op::Freeze, vec![first]),
        OperationKind::Cast(op) => return editor.cast(op, first, &types[1]),
        OperationKind::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)) if editor.random.percent(60) => {
            (Op::Binary(op), vec![first, shift_amount(editor, ty)?.into()])
        }
        OperationKind::Binary(op) => (Op::Binary(op), pair(editor, first, ty)),
        OperationKind::Compare => (editor.comparison(ty), pair(editor, first, ty)),
        OperationKind::Select => (Op::Select, [vec![editor.variable(&types[2])], pair(editor, first, ty)].concat()),
        OperationKind::ExtractElement => (Op::ExtractElement, vec![first, editor.lane_index(ty, &types[1])]),
        OperationKind::InsertElement => {
            (Op::InsertElement, vec![first, editor.operand(&types[1]), editor.lane_index(ty, &types[2])])
        }
        OperationKind::ShuffleVector => {
            let lanes = ty.lanes()?;
            let count = editor.random.one_of([2, 2, 2, 2, 2, 1, 4]) * lanes.count / 2;
            let result = lanes.with_count(count.clamp(1, types::most_lanes(editor.capabilities)));
            let second = if editor.random.percent(30) { Constant::poison(ty).into() } else { editor.operand(ty) };
            (Op::ShuffleVector, vec![first, second, masks::any(&mut editor.random, lanes, result).into()])
        }
        OperationKind::ExtractValue => (Op::ExtractValue(path_into(editor, ty)), vec![first]),
        OperationKind::InsertValue => {
            let path = path_into(editor, ty);
            let member = editor.operand(ty.member_at(&path)?);
            (Op::InsertValue(path), vec![first, member])
        }
        OperationKind::GetElementPtr => {
            let mut operands = vec![first, editor.operand(&types[1])];
            let path = path_into(editor, &types[2]);
            operands.extend(path.into_iter().map(|index| Operand::from(Constant::int(&Type::I32, index))));
            (Op::GetElementPtr(types[2].clone()), operands)
        }
    };
    editor.compute(op, operands)
}

/// `first` and another value of its type, mostly in that order.
fn pair(editor: &mut Editor, first: Operand, ty: &Type) -> Vec<Operand> {
    let second = editor.operand(ty);
    if editor.random.percent(20) { vec![second, first] } else { vec![first, second] }
}

/// A constant that is less than the type's width. A larger shift is poison, and is folded away.
pub fn shift_amount(editor: &mut Editor, ty: &Type) -> Option<Constant> {
    let bits = ty.scalar_bits()?;
    let any = editor.random.between(0..=bits - 1);
    Some(Constant::int(ty, editor.random.one_of([any, any, any, 1, 2, 3, 8, bits / 2, bits - 1]) % bits))
}

/// Indices that lead to a random member, or none if the type has no members.
fn path_into(editor: &mut Editor, mut ty: &Type) -> Vec<u32> {
    let mut path = Vec::new();
    while ty.member_count() > 0 && (path.is_empty() || editor.random.percent(70)) {
        let index = editor.random.below(ty.member_count() as usize) as u32;
        ty = ty.member(index.into()).expect("the index is in range");
        path.push(index);
    }
    path
}
