//! Inserts a call: of a function of the module or a new declaration, direct or not, in tail position or not.

use irfuzz_ir::{CallKind, Function, Inst, Op, Operand, Type};

use super::function;
use crate::{editor::Editor, feature::Feature, restrictions, rule::Rule, tables::conventions};

pub fn apply(editor: &mut Editor) -> Option<()> {
    if !editor.capabilities.has(Feature::Calls) {
        return None;
    }
    if editor.capabilities.is_full() && editor.random.percent(25) {
        return tail_call(editor);
    }
    let call = any(editor)?;
    editor.emit_with_flags(call);
    Some(())
}

/// A call that is in no block yet. Its arguments have been emitted.
pub fn any(editor: &mut Editor) -> Option<Inst> {
    let reuse = editor.random.percent(30);
    let existing: Vec<_> =
        editor.functions().filter(|(_, it)| reuse && is_callable(it)).map(|(_, it)| it.declaration()).collect();
    match editor.random.pick(existing) {
        Some(callee) => of(editor, &callee),
        None => {
            let callee = function::signature(editor, false)?;
            editor.declare(callee.clone());
            of(editor, &callee)
        }
    }
}

fn is_callable(function: &Function) -> bool {
    !function.name.is_reserved()
        && !restrictions::is_handler(function)
        && conventions::of(function).is_some_and(|convention| convention.callable)
        && (function.return_type == Type::Void || restrictions::is_workable(&function.return_type))
        && function.param_types().all(restrictions::is_workable)
        && !function.params.iter().any(|param| param.attributes.has_any(restrictions::BINDING_ATTRIBUTES))
}

fn of(editor: &mut Editor, callee: &Function) -> Option<Inst> {
    let mut types: Vec<_> = callee.param_types().cloned().collect();
    for _ in 0..if callee.variadic { editor.random.below(5) } else { 0 } {
        types.push(editor.ty(Rule::Any).filter(|ty| !ty.is_scalable())?);
    }
    // New parameters would change the signature under a recursive call.
    let is_recursive = callee.name == editor.function.name;
    let argument = |ty| match editor.existing(ty) {
        Some(id) if is_recursive || editor.random.flip() => id.into(),
        _ if is_recursive || editor.random.flip() => editor.constant(ty).into(),
        _ => editor.unknown(ty),
    };
    let mut call = Inst::call_of(callee, types.iter().map(argument).collect());
    if !is_recursive && editor.capabilities.has(Feature::IndirectCalls) && editor.random.percent(15) {
        call.operands[0] = editor.unknown(&Type::pointer(callee.address_space));
    }
    Some(call)
}

/// Makes a `ret` return the result of a call just before it.
fn tail_call(editor: &mut Editor) -> Option<()> {
    let ret = editor.visit(|function, id| function[id].op == Op::Ret)?;
    let mut callee = editor.function.declaration();
    callee.name = editor.module.fresh_symbol("f");
    callee.attributes = Default::default();
    if !is_callable(&callee) {
        return None;
    }
    // `musttail` needs the caller's exact signature, and rules out most ways of passing an argument.
    let is_plain = !callee.variadic && callee.params.iter().all(|param| param.attributes.is_empty());
    let must = is_plain
        && callee.return_attributes.is_empty()
        && !restrictions::is_handler(&editor.function)
        && editor.capabilities.has(Feature::MustTail)
        && editor.random.percent(20);
    let mut inst = if must {
        let arguments = callee.param_types().map(|ty| editor.existing(ty).map(Operand::from));
        Inst::call_of(&callee, arguments.collect::<Option<_>>()?)
    } else {
        editor.declare(callee.clone());
        of(editor, &callee)?
    };
    editor.declare(callee);
    if let Op::Call(call) = &mut inst.op {
        call.kind = if must { CallKind::MustTail } else { CallKind::Tail };
    }
    let result = editor.emit(inst);
    // What was returned before stays alive.
    if let Some(old) = editor.function[ret].operands.first().cloned() {
        editor.function[ret].operands[0] = result.into();
        editor.at.index -= 1;
        editor.visible.retain(|&id| id != result);
        editor.store(old);
    }
    Some(())
}
