//! Records where values live, as the runtimes of managed languages need: by a stack map, a patch point or a statepoint.

use irfuzz_ir::{AddressSpace, Attribute, Constant, Function, Op, Operand, Type};

use crate::editor::Editor;

/// The type of the pointers which LLVM's example collector moves.
const MANAGED: Type = Type::pointer(AddressSpace(1));
/// Enough bytes for the call sequence of any target.
const PATCH_SIZE: i32 = 48;

pub fn stack_map(editor: &mut Editor) -> Option<()> {
    let shadow = editor.random.one_of([0, 8]);
    let fixed = vec![Constant::zero(&Type::I64).into(), number(shadow)];
    let callee = variadic(editor, "llvm.experimental.stackmap", &Type::Void, &fixed);
    let live = live_values(editor);
    editor.call(callee, [fixed, live].concat());
    Some(())
}

pub fn patch_point(editor: &mut Editor) -> Option<()> {
    let live = live_values(editor);
    let passed = editor.random.below(live.len() + 1) as i32;
    let target = Constant::zero(&Type::PTR).into();
    let fixed = vec![Constant::zero(&Type::I64).into(), number(PATCH_SIZE), target, number(passed)];
    let (suffix, result) = editor.random.one_of([("void", Type::Void), ("i64", Type::I64)]);
    let callee = variadic(editor, &format!("llvm.experimental.patchpoint.{suffix}"), &result, &fixed);
    editor.call(callee, [fixed, live].concat());
    Some(())
}

pub fn statepoint(editor: &mut Editor) -> Option<()> {
    let objects: Vec<_> = (0..editor.random.between(1..=6)).map(|_| editor.unknown(&MANAGED)).collect();
    let state = live_values(editor);
    let target = editor.external(None, &Type::Void, &[]);
    let fixed = vec![Constant::zero(&Type::I64).into(), number(0), target.address().into(), number(0), number(0)];
    editor.declare(target);
    editor.function.add_clause(Attribute::clause("gc", r#""statepoint-example""#));

    let callee = variadic(editor, "llvm.experimental.gc.statepoint.p0", &Type::Other("token".into()), &fixed);
    let token = editor.call(callee, [fixed, vec![number(0); 2]].concat());
    let inst = &mut editor.function[token];
    if let Op::Call(call) = &mut inst.op {
        call.arguments[2].push("elementtype(void ())");
        call.bundles = vec![(r#""deopt""#.into(), state.len()), (r#""gc-live""#.into(), objects.len())];
    }
    inst.operands.extend(state.into_iter().chain(objects.iter().cloned()));
    for position in 0..objects.len() as i32 {
        let arguments = vec![token.into(), number(position), number(position)];
        editor.call_named("llvm.experimental.gc.relocate.p1", &MANAGED, arguments);
    }
    Some(())
}

fn number(value: i32) -> Operand {
    Constant::int(&Type::I32, value).into()
}

fn variadic(editor: &Editor, name: &str, result: &Type, fixed: &[Operand]) -> Function {
    let mut callee = editor.external(Some(name), result, fixed);
    callee.variadic = true;
    callee
}

fn live_values(editor: &mut Editor) -> Vec<Operand> {
    let value = |editor: &mut Editor| {
        let ty = editor.plain_type();
        if editor.random.percent(15) { editor.stack_slot(&ty).into() } else { editor.operand(&ty) }
    };
    (0..editor.random.one_of([0, 1, 3, 10])).map(|_| value(editor)).collect()
}
