//! Inserts a run of accesses to one array, as the code for a struct or an unrolled loop has. Backends merge and pair
//! those, and reorder them if they do not alias.

use irfuzz_ir::{BinaryOp, CastOp, Constant, Lanes, Op, Operand, Type};

use super::annotate;
use crate::{editor::Editor, rule::NUMBER};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let ty = if editor.random.percent(70) { editor.plain_type() } else { editor.ty(NUMBER)? };
    let count = editor.random.one_of([2, 3, 4, 4, 6, 8, 8, 16]);
    let values = match editor.random.below(6) {
        0 => vec![Constant::zero(&ty).into(); count],
        1 => vec![editor.operand(&ty); count],
        2 => (0..count).map(|_| editor.constant(&ty).into()).collect(),
        3 => pieces(editor, &ty, count)?,
        _ => loads(editor, &ty, count),
    };
    if editor.random.percent(25) && gather(editor, &ty, &values).is_some() {
        return Some(());
    }
    for (address, value) in addresses(editor, &ty, count).into_iter().zip(values) {
        let store = editor.store_to(value, address);
        if editor.random.percent(10) {
            annotate::instruction(editor, store);
        }
    }
    Some(())
}

/// Mostly adjacent and ascending.
fn addresses(editor: &mut Editor, ty: &Type, count: usize) -> Vec<Operand> {
    let array = editor.address(ty);
    let first = editor.random.one_of([0, 0, 0, 1, -3, 62, 1000]);
    let step = editor.random.one_of([1, 1, 1, 1, 1, -1, 2]);
    let mut indices: Vec<i32> = (0..).map(|number: i32| first + step * number).take(count).collect();
    if editor.random.percent(15) {
        editor.random.shuffle(&mut indices);
    }
    indices.into_iter().map(|index| editor.element(&array, ty, Constant::int(&Type::I64, index))).collect()
}

fn loads(editor: &mut Editor, ty: &Type, count: usize) -> Vec<Operand> {
    addresses(editor, ty, count).into_iter().map(|address| editor.load_from(ty, address).into()).collect()
}

/// The lanes of one vector, or the parts of one wide integer.
fn pieces(editor: &mut Editor, ty: &Type, count: usize) -> Option<Vec<Operand>> {
    let bits = ty.scalar_bits().filter(|_| ty.is_scalar())?;
    let wide = Type::int(bits * count as u32);
    if ty.is_int() && wide.bits() <= Some(128) {
        let whole = editor.variable(&wide);
        let mut part = |number: u32| {
            let shifted = editor.binary(BinaryOp::LShr, whole.clone(), Constant::int(&wide, number * bits))?;
            editor.cast(CastOp::Trunc, shifted, ty)
        };
        return (0..count as u32).map(&mut part).collect();
    }
    let vector = editor.variable(&Type::Vector(Lanes::fixed(count as u32), ty.scalar()?));
    let lane = |number: usize| vec![vector.clone(), Constant::int(&Type::I64, number).into()];
    (0..count).map(|number| editor.compute(Op::ExtractElement, lane(number))).collect()
}

/// Puts the values into the lanes of a vector.
fn gather(editor: &mut Editor, ty: &Type, values: &[Operand]) -> Option<Operand> {
    let vector = Type::Vector(Lanes::fixed(values.len() as u32), ty.scalar().filter(|_| ty.is_scalar())?);
    values.iter().enumerate().try_fold(Operand::from(Constant::poison(&vector)), |partial, (lane, value)| {
        editor.compute(Op::InsertElement, vec![partial, value.clone(), Constant::int(&Type::I64, lane).into()])
    })
}
