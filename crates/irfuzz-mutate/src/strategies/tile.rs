//! Multiplies matrices in X86's tile registers. A tile has a type of its own, which only these intrinsics can make.

use irfuzz_ir::{Constant, Inst, Lanes, Op, Operand, Position, Scalar, Type};

use super::loop_nest;
use crate::editor::Editor;

/// Clang keeps a tile in this between its builtins.
const VECTOR: Type = Type::Vector(Lanes::fixed(256), Scalar::Int(32));
const ROW_BYTES: i32 = 64;

pub fn apply(editor: &mut Editor) -> Option<()> {
    editor.capabilities.architecture.filter(|it| it.name == "x86_64")?;
    let short = Type::int(16);
    let rows = editor.random.flip().then(|| editor.parameter(&short)).flatten();
    let rows = rows.map_or_else(|| Constant::int(&short, 16).into(), Operand::from);
    let columns = Operand::from(Constant::int(&short, ROW_BYTES));
    let shape = vec![rows, columns.clone()];
    let square = vec![Constant::int(&short, ROW_BYTES / 4).into(), columns.clone()];

    let mut total = tile(editor, &shape);
    for _ in 0..editor.random.between(1..=3) {
        match editor.random.below(4) {
            0 => _ = editor.call_unknown(Vec::new()),
            1 => _ = loop_nest::enter(editor),
            2 => total = replace_on_a_branch(editor, total, &shape),
            _ => editor.move_further(),
        }
        let operands = vec![columns.clone(), total, tile(editor, &shape), tile(editor, &square)];
        let name = editor.random.one_of(["tdpbssd.internal", "tdpbuud.internal"]);
        total = call(editor, name, &tile_type(), [shape.clone(), operands].concat());
    }
    if editor.random.flip() {
        let vector = to_vector(editor, total);
        editor.store(vector);
    } else {
        let place = place(editor);
        call(editor, "tilestored64.internal", &Type::Void, [shape, place, vec![total]].concat());
    }
    Some(())
}

fn tile_type() -> Type {
    Type::Other("x86_amx".into())
}

fn tile(editor: &mut Editor, shape: &[Operand]) -> Operand {
    let (name, arguments) = match editor.random.below(4) {
        0 => ("tilezero.internal", shape.to_vec()),
        1 => ("cast.vector.to.tile.v256i32", vec![editor.load(&VECTOR).into()]),
        _ => ("tileloadd64.internal", [shape, &place(editor)].concat()),
    };
    call(editor, name, &tile_type(), arguments)
}

/// Clang's PHIs have the vector type.
fn replace_on_a_branch(editor: &mut Editor, old: Operand, shape: &[Operand]) -> Operand {
    let old = to_vector(editor, old);
    let condition = editor.condition();
    let join = editor.split();
    let before = editor.at.block;
    editor.leave_if(condition, join);
    let new = tile(editor, shape);
    let phi = Inst::new(Op::Phi, VECTOR, vec![old, to_vector(editor, new)]);
    let targets = vec![before, editor.at.block];
    editor.move_to(Position { block: join, index: 0 });
    let chosen = editor.emit(Inst { targets, ..phi });
    call(editor, "cast.vector.to.tile.v256i32", &tile_type(), vec![chosen.into()])
}

fn to_vector(editor: &mut Editor, tile: Operand) -> Operand {
    call(editor, "cast.tile.to.vector.v256i32", &VECTOR, vec![tile])
}

/// An address and a stride.
fn place(editor: &mut Editor) -> Vec<Operand> {
    vec![editor.unknown(&Type::PTR), Constant::int(&Type::I64, ROW_BYTES).into()]
}

fn call(editor: &mut Editor, name: &str, result: &Type, arguments: Vec<Operand>) -> Operand {
    editor.call_named(&format!("llvm.x86.{name}"), result, arguments).into()
}
