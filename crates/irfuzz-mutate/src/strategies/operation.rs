//! Inserts a short chain of instructions from the operation table.

use irfuzz_ir::{BinaryOp, Constant, Op, Operand, Type};

use crate::{
    editor::Editor,
    masks,
    tables::{
        operations::{Kind, OPERATIONS},
        types,
    },
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    insert(editor)?;
    for _ in 0..editor.dice.one_of([0, 0, 1, 1, 2]) {
        insert(editor);
    }
    Some(())
}

/// Inserts one operation.
pub fn insert(editor: &mut Editor) -> Option<Operand> {
    let earlier_choices = editor.dice.choices.len();
    let row = editor.dice.choose(OPERATIONS.iter().filter(|row| row.set <= editor.dialect.operations))?;
    let result = editor.types(row.types).and_then(|types| emit(editor, row.kind, &types));
    if result.is_none() {
        editor.dice.choices.truncate(earlier_choices);
    }
    result
}

fn emit(editor: &mut Editor, kind: Kind, types: &[Type]) -> Option<Operand> {
    let ty = &types[0];
    let first = match kind {
        Kind::InsertElement | Kind::InsertValue if editor.dice.percent(25) => {
            editor.dice.one_of([Constant::poison(ty), Constant::zero(ty)]).into()
        }
        _ => editor.variable(ty),
    };
    let (op, operands) = match kind {
        Kind::FNeg => (Op::FNeg, vec![first]),
        Kind::Freeze => (Op::Freeze, vec![first]),
        Kind::Cast(op) => return editor.cast(op, first, &types[1]),
        Kind::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)) if editor.dice.percent(60) => {
            (Op::Binary(op), vec![first, shift_amount(editor, ty)?.into()])
        }
        Kind::Binary(op) => (Op::Binary(op), pair(editor, first, ty)),
        Kind::Compare => (editor.comparison(ty), pair(editor, first, ty)),
        Kind::Select => (Op::Select, [vec![editor.variable(&types[2])], pair(editor, first, ty)].concat()),
        Kind::ExtractElement => (Op::ExtractElement, vec![first, editor.lane_index(ty, &types[1])]),
        Kind::InsertElement => {
            (Op::InsertElement, vec![first, editor.operand(&types[1]), editor.lane_index(ty, &types[2])])
        }
        Kind::ShuffleVector => {
            let lanes = ty.lanes()?;
            let count = editor.dice.one_of([2, 2, 2, 2, 2, 1, 4]) * lanes.count / 2;
            let result = lanes.with_count(count.clamp(1, types::most_lanes(editor.dialect)));
            let second = if editor.dice.percent(30) { Constant::poison(ty).into() } else { editor.operand(ty) };
            (Op::ShuffleVector, vec![first, second, masks::any(&mut editor.dice, lanes, result).into()])
        }
        Kind::ExtractValue => (Op::ExtractValue(path_into(editor, ty)), vec![first]),
        Kind::InsertValue => {
            let path = path_into(editor, ty);
            let member = editor.operand(ty.member_at(&path)?);
            (Op::InsertValue(path), vec![first, member])
        }
        Kind::GetElementPtr => {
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
    if editor.dice.percent(20) { vec![second, first] } else { vec![first, second] }
}

/// A constant that is less than the type's width. A larger shift is poison, and is folded away.
pub fn shift_amount(editor: &mut Editor, ty: &Type) -> Option<Constant> {
    let bits = ty.scalar_bits()?;
    let any = editor.dice.between(0..=bits - 1);
    Some(Constant::int(ty, editor.dice.one_of([any, any, any, 1, 2, 3, 8, bits / 2, bits - 1]) % bits))
}

/// Indices that lead to a random member, or none if the type has no members.
fn path_into(editor: &mut Editor, mut ty: &Type) -> Vec<u32> {
    let mut path = Vec::new();
    while ty.member_count() > 0 && (path.is_empty() || editor.dice.percent(70)) {
        let index = editor.dice.below(ty.member_count() as usize) as u32;
        ty = ty.member(index.into()).expect("the index is in range");
        path.push(index);
    }
    path
}
