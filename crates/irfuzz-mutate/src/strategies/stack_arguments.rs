//! Passes more arguments than there are registers: in a plain call, or in a tail call that must reuse the caller's own.

use irfuzz_ir::{Attribute, Attributes, CallKind, Function, Op, Operand, Type};

use crate::{editor::Editor, feature::Feature, restrictions, rule::Rule};

const COUNTS: [usize; 6] = [3, 5, 7, 9, 12, 20];
/// The sizes of `byval` objects, in words. The largest is copied by a loop or a call.
const OBJECT_WORDS: [u64; 6] = [1, 2, 3, 5, 16, 300];
/// Callees of these conventions pop the arguments, so a tail call may have any signature.
const TAIL_CONVENTIONS: [&str; 2] = ["tailcc", "swifttailcc"];

pub fn call(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::Calls).then_some(())?;
    let mut callee = editor.external(None, &Type::Void, &[]);
    if editor.random.percent(20) {
        let conventions = editor.capabilities.conventions().filter(|it| it.callable);
        callee.convention = editor.random.choose(conventions).map(|it| it.name.into());
    }
    add_params(editor, &mut callee)?;
    let arguments = callee.param_types().map(|ty| argument(editor, ty)).collect();
    editor.call(callee, arguments);
    Some(())
}

pub fn tail_call(editor: &mut Editor) -> Option<()> {
    let is_plain = |function: &Function| {
        let mut attributes = function.params.iter().map(|param| &param.attributes);
        !function.variadic && function.return_type == Type::Void && !attributes.any(|it| it.has("inreg"))
    };
    let may_change = editor.signature_is_open() && editor.function.convention.is_none() && is_plain(&editor.function);
    (may_change && editor.capabilities.has(Feature::MustTail)).then_some(())?;
    editor.visit(|function, id| function[id].op == Op::Ret)?;

    let mut callee = editor.function.declaration();
    callee.name = editor.module.fresh_symbol("f");
    callee.attributes = Attributes::default();
    let own_count = callee.params.len();
    add_params(editor, &mut callee)?;
    callee.param_types().all(restrictions::is_workable).then_some(())?;
    let conventions = editor.capabilities.conventions().filter(|it| TAIL_CONVENTIONS.contains(&it.name));
    let convention = editor.random.pick(conventions).filter(|_| editor.random.percent(40));
    callee.convention = convention.map(|it| it.name.into());
    editor.function.convention.clone_from(&callee.convention);
    let shared = if convention.is_some() { editor.random.below(callee.params.len() + 1) } else { usize::MAX };
    for param in callee.params.iter().take(shared).skip(own_count) {
        let id = editor.function.add_param(callee[param.value].ty.clone(), param.attributes.clone());
        editor.visible.push(id);
    }

    let arguments = callee.param_types().enumerate().map(|(number, ty)| forwarded(editor, number, ty)).collect();
    let kind = editor.random.one_of([CallKind::MustTail, CallKind::MustTail, CallKind::Tail]);
    let call = editor.call(callee, arguments);
    if let Op::Call(call) = &mut editor.function[call].op {
        call.kind = kind;
    }
    Some(())
}

fn add_params(editor: &mut Editor, callee: &mut Function) -> Option<()> {
    let types = [editor.plain_type(), editor.plain_type(), editor.ty(Rule::Any)?];
    let variety = editor.random.between(1..=3) as usize;
    let byval_chance = editor.random.one_of([0, 0, 20]);
    for _ in 0..editor.random.one_of(COUNTS) {
        if editor.random.percent(byval_chance) {
            let object = Type::array(editor.random.one_of(OBJECT_WORDS), Type::I32);
            let attributes = [Attribute::with_argument("byval", object)].into_iter().collect();
            callee.add_param(Type::pointer(editor.capabilities.layout.stack_space), attributes);
        } else {
            callee.add_param(types[editor.random.below(variety)].clone(), Attributes::default());
        }
    }
    Some(())
}

fn argument(editor: &mut Editor, ty: &Type) -> Operand {
    if ty.is_pointer() { editor.variable(ty) } else { editor.operand(ty) }
}

/// The caller's own parameter, often from another position. It adds no parameter, since the signatures must agree.
fn forwarded(editor: &mut Editor, number: usize, ty: &Type) -> Operand {
    let function = &editor.function;
    let in_place = function.params.get(number).map(|param| param.value).filter(|_| editor.random.flip());
    let any = editor.random.pick(editor.visible.iter().copied().filter(|&id| function[id].ty == *ty));
    in_place.or(any).map_or_else(|| editor.constant(ty).into(), Operand::from)
}
