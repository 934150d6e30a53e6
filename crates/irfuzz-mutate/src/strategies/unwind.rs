//! Inserts one `invoke` or two, with a landing pad that either resumes or carries on.

use irfuzz_ir::{Attribute, CallKind, Constant, Function, Global, Inst, Module, Op, Position, Type, ValueId};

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
    let first = editor.at.block;
    let result = editor.terminate(Inst { targets: vec![normal, pad], ..invoke.clone() });
    if editor.random.flip() {
        let again = editor.block_before(normal);
        editor.function[result].targets[0] = again;
        editor.move_to_end(again)?;
        editor.terminate(Inst { targets: vec![normal, pad], ..invoke });
        // The pad must know how far the `try` block got.
        let progress = [0, 1].map(|number| Constant::int(&Type::I32, number).into());
        editor.move_to(Position { block: pad, index: 0 });
        editor.emit(Inst { targets: vec![first, again], ..Inst::new(Op::Phi, Type::I32, progress.into()) });
    }

    let clauses = editor.random.one_of([
        "cleanup",
        "catch ptr null",
        "cleanup catch ptr null",
        "filter [0 x ptr] zeroinitializer",
    ]);
    editor.move_to(editor.function.end_of(pad));
    let caught = if editor.random.percent(30) { catch_by_type(editor) } else { editor.emit(landing_pad(clauses)) };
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

/// A landing pad for one type of exception, and the test of whether that was thrown.
fn catch_by_type(editor: &mut Editor) -> ValueId {
    let type_info = Global::new(editor.module.fresh_symbol("g"), Type::PTR, Default::default());
    let address = type_info.address();
    editor.module.globals.push(type_info);
    let caught = editor.emit(landing_pad(&format!("catch {address}")));
    let thrown = editor.emit(Inst::new(Op::ExtractValue(vec![1]), Type::I32, vec![caught.into()]));
    let wanted = editor.call_named("llvm.eh.typeid.for", &Type::I32, vec![address.into()]);
    editor.compare(thrown.into(), wanted);
    caught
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
