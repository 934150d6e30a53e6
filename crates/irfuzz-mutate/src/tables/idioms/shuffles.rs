//! Idioms of moving lanes, as the vectorisers and the headers of target intrinsics write them.

use irfuzz_ir::{BinaryOp, CastOp, Constant, Op, Operand, Scalar, Type};

use super::{
    parts::{any_operation, int, lane, widening},
    vectors,
};
use crate::{editor::Editor, masks, rule::Rule};

/// No vector is put together from more lanes than this.
const MOST_INSERTED: u32 = 16;

fn shuffle(editor: &mut Editor, first: Operand, second: Operand) -> Option<Operand> {
    let lanes = editor.type_of(&first).lanes()?;
    let mask = masks::any(&mut editor.random, lanes, lanes);
    editor.compute(Op::ShuffleVector, vec![first, second, mask.into()])
}

fn insert_each(
    editor: &mut Editor,
    ty: &Type,
    mut element: impl FnMut(&mut Editor, u32) -> Option<Operand>,
) -> Option<Operand> {
    let count = Some(ty.lanes()?.count).filter(|&count| count <= MOST_INSERTED)?;
    (0..count).try_fold(Operand::from(Constant::poison(ty)), |vector, index| {
        let element = element(editor, index)?;
        editor.compute(Op::InsertElement, vec![vector, element, int(&Type::I64, index)])
    })
}

/// Shuffles of shuffles, with casts and operations between them.
pub fn chain(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let mut value = if editor.random.percent(25) { vectors::pairwise(editor, ty)? } else { editor.variable(ty) };
    for _ in 0..editor.random.between(2..=4) {
        let ty = editor.type_of(&value);
        let other = match editor.random.below(5) {
            0 => Constant::poison(&ty).into(),
            1 => Constant::zero(&ty).into(),
            2 => editor.variable(&ty),
            _ => editor.operand(&ty),
        };
        value = shuffle(editor, value, other.clone())?;
        match editor.random.below(4) {
            0 => {
                let recast = Rule::SameSize(0).invent(&mut editor.random, editor.capabilities, &[ty]);
                value = editor.cast(CastOp::BitCast, value, &recast.filter(Type::is_vector)?)?;
            }
            1 => {
                let op = any_operation(editor, &ty);
                let other = shuffle(editor, other.clone(), other)?;
                value = editor.binary(op, value, other)?;
            }
            _ => {}
        }
    }
    Some(value)
}

/// A shuffle whose mask is a variable.
pub fn variable_permute(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let source = editor.variable(ty);
    let indices = editor.unknown(&ty.with_scalar(Scalar::Int(ty.scalar_bits()?)));
    insert_each(editor, ty, |editor, index| {
        let from = lane(editor, indices.clone(), index)?;
        editor.compute(Op::ExtractElement, vec![source.clone(), from])
    })
}

/// The sums of neighbouring lanes, computed one by one.
pub fn scalar_pairs(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let count = ty.lanes()?.count;
    let sources = [editor.variable(ty), editor.unknown(ty)];
    let ops = if ty.is_int() { [BinaryOp::Add, BinaryOp::Sub] } else { [BinaryOp::FAdd, BinaryOp::FSub] };
    let op = editor.random.one_of(ops);
    insert_each(editor, ty, |editor, index| {
        let source = &sources[(2 * index / count) as usize];
        let even = lane(editor, source.clone(), 2 * index % count)?;
        let odd = lane(editor, source.clone(), (2 * index + 1) % count)?;
        editor.binary(op, even, odd)
    })
}

/// A reduction that combines one half with the other until one lane is left.
pub fn halving(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let mut value = editor.variable(ty);
    let count = ty.lanes()?.count;
    let op = any_operation(editor, ty);
    let choice = editor.random.percent(30).then(|| editor.comparison(ty));
    for half in (0..count.ilog2()).rev().map(|exponent| 1 << exponent) {
        let upper = editor.lanes_of(value.clone(), (0..count).map(|lane| half + lane % half))?;
        value = match &choice {
            Some(comparison) => {
                let is_kept = editor.compute(comparison.clone(), vec![value.clone(), upper.clone()])?;
                editor.select(is_kept, value, upper)?
            }
            None => editor.binary(op, value, upper)?,
        };
    }
    lane(editor, value, 0)
}

/// Widened products, added to their neighbours.
pub fn product_pairs(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let half = Some(ty.lanes()?.count / 2).filter(|&half| half > 0)?;
    let (extend, wide) = widening(editor, ty, 2)?;
    let factors = [editor.unknown(ty), editor.operand(ty)];
    let splits_first = editor.random.flip();
    let mut product = |parity: Option<u32>| {
        let [a, b] = factors.clone().map(|factor| match parity {
            Some(parity) => {
                let part = editor.lanes_of(factor, (0..half).map(|lane| 2 * lane + parity))?;
                editor.cast(extend, part.clone(), &editor.type_of(&part).with_scalar(wide.scalar()?))
            }
            None => editor.cast(extend, factor, &wide),
        });
        editor.binary(BinaryOp::Mul, a?, b?)
    };
    let [even, odd] = match splits_first {
        true => [0, 1].map(|parity| product(Some(parity))),
        false => {
            let whole = product(None)?;
            [0, 1].map(|parity| editor.lanes_of(whole.clone(), (0..half).map(|lane| 2 * lane + parity)))
        }
    };
    editor.binary(BinaryOp::Add, even?, odd?)
}

/// A part of a vector is taken out or replaced. That of a scalable vector may be fixed.
pub fn subvector(editor: &mut Editor, ty: &Type) -> Option<Operand> {
    let lanes = ty.lanes()?;
    let parts = editor.random.one_of([1, 2, 2, 4]).min(lanes.count);
    let mut part = lanes.with_count(lanes.count / parts);
    part.scalable &= editor.random.flip();
    let index = int(&Type::I64, part.count * editor.random.between(0..=parts - 1));
    let part = Type::Vector(part, ty.scalar()?);
    let whole = editor.operand(ty);
    if editor.random.flip() {
        return editor.intrinsic("vector.extract", &part, vec![whole, index]);
    }
    let new = editor.variable(&part);
    editor.intrinsic("vector.insert", ty, vec![whole, new, index])
}
