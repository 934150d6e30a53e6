//! Computes with a vector that is far longer than any register, from memory to memory. No other instruction may use
//! such a value, since it compiles slowly.

use irfuzz_ir::{BinaryOp, CastOp, Inst, Lanes, Op, Type, VariantArray};

use crate::{editor::Editor, rule::NUMBER};

const LANES: [u32; 2] = [512, 1024];

pub fn apply(editor: &mut Editor) -> Option<()> {
    let lanes = Lanes::fixed(editor.random.one_of(LANES));
    let [from, to] = editor.types(&[NUMBER; 2])?.try_into().ok()?;
    let [from, to] = [from, to].map(|ty| Some(Type::Vector(lanes, ty.scalar().filter(|it| it.bits() <= Some(64))?)));
    let (from, to) = (from?, to?);
    let address = editor.address(&Type::I64);
    let loaded = editor.load_from(&from, address.clone());
    let casts = CastOp::VARIANTS.iter().filter(|cast| from != to && cast.converts(&from, &to));
    let result = match editor.random.pick(casts) {
        Some(cast) => Inst::new(Op::Cast(*cast), to, vec![loaded.into()]),
        None => Inst::new(
            Op::Binary(if from.is_float() { BinaryOp::FMul } else { BinaryOp::Mul }),
            from,
            vec![loaded.into(); 2],
        ),
    };
    let result = editor.emit(result);
    editor.store_to(result.into(), address);
    Some(())
}
