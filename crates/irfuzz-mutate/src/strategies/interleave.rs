//! Inserts the wide access and the shuffles that the vectoriser makes of the fields of an array of structs.

use irfuzz_ir::{Constant, Lanes, Op, Operand, Type};

use crate::{editor::Editor, masks, restrictions};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let scalar = editor.plain_type().scalar()?;
    let lanes = editor.random.one_of([2, 4, 4, 8, 16, 32]);
    let factor = editor.random.one_of([2, 2, 3, 3, 4, 4, 8]);
    let field = Type::Vector(Lanes::fixed(lanes), scalar);
    let whole = Some(Type::Vector(Lanes::fixed(lanes * factor), scalar)).filter(restrictions::is_workable)?;
    if editor.random.flip() {
        let loaded = editor.load(&whole);
        for first in 0..editor.random.one_of([1, factor, factor]) {
            editor.lanes_of(loaded.into(), (0..lanes).map(|lane| first + lane * factor))?;
        }
        return Some(());
    }
    let mut parts: Vec<Operand> = (0..factor).map(|_| editor.unknown(&field)).collect();
    parts.resize(factor.next_power_of_two() as usize, Constant::poison(&field).into());
    while parts.len() > 2 {
        let width = 2 * editor.type_of(&parts[0]).lanes()?.count;
        let mut join =
            |pair: &[Operand]| editor.compute(Op::ShuffleVector, [pair, &[masks::of(0..width).into()]].concat());
        parts = parts.chunks(2).map(&mut join).collect::<Option<_>>()?;
    }
    parts.push(masks::of((0..lanes * factor).map(|lane| lane % factor * lanes + lane / factor)).into());
    let interleaved = editor.compute(Op::ShuffleVector, parts)?;
    editor.store(interleaved);
    Some(())
}
