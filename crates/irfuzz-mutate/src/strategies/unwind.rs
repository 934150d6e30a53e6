//! Inserts an `invoke`, with a landing pad that either resumes or carries on.

use irfuzz_ir::{Attribute, CallKind, Function, Inst, Module, Op, Position, Type};

use super::{call, operation};
use crate::{editor::Editor, feature::Feature, restrictions};

pub const PERSONALITY: &str = "__gxx_personality_v0";

pub fn apply(editor: &mut Editor) -> Option<()> {
    // All the pads of a function must be of one kind and one type.
    let is_ours = |inst: &Inst| match inst.op {
        Op::LandingPad(_) | Op::Resume => {
            inst.operands.first().map_or(&inst.ty, |it| editor.function.type_of(it)) == &exception()
        }
        _ => !matches!(inst.op, Op::Funclet(_)),
    };
    let has_other_personality = editor
        .function
        .clauses
        .iter()
        .any(|clause| clause.name() == "personality" && !clause.as_str().ends_with(PERSONALITY));
    if !editor.capabilities.has(Feature::Exceptions) || has_other_personality || !editor.function.insts().all(is_ours) {
        return None;
    }
    let mut invoke = call::any(editor)?;
    if let Op::Call(call) = &mut invoke.op {
        call.kind = CallKind::Invoke;
    }
    add_personality(&mut editor.module, &mut editor.function, PERSONALITY);
    let exit = editor.split();
    let normal = editor.block_before(exit);
    let pad = editor.block_before(exit);
    let result = editor.terminate(Inst { targets: vec![normal, pad], ..invoke });

    let clauses = editor.random.one_of([
        "cleanup",
        "catch ptr null",
        "cleanup catch ptr null",
        "filter [0 x ptr] zeroinitializer",
    ]);
    editor.move_to(Position { block: pad, index: 0 });
    let caught = editor.emit(landing_pad(clauses));
    operation::insert(editor);
    if editor.random.flip() {
        editor.terminate(Inst::terminator(Op::Resume, vec![caught.into()], Vec::new()));
    }
    if restrictions::is_workable(&editor.function[result].ty) {
        editor.move_to_end(normal)?;
        editor.store(result.into());
    }
    Some(())
}

fn exception() -> Type {
    Type::tuple(vec![Type::PTR, Type::I32])
}

pub fn landing_pad(clauses: &str) -> Inst {
    Inst::new(Op::LandingPad(clauses.into()), exception(), Vec::new())
}

pub fn add_personality(module: &mut Module, function: &mut Function, name: &str) {
    let mut personality = Function::new(name.into(), Type::I32, module.data_layout.program_space);
    personality.variadic = true;
    function.add_clause(Attribute::clause("personality", personality.address()));
    if module.symbols().all(|symbol| symbol != name) {
        module.functions.push(personality);
    }
}
