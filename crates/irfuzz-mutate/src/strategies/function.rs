//! Adds a function with an arbitrary signature.

use irfuzz_ir::{Attribute, Attributes, Function, Inst, Module, Op, Type};

use super::{attribute, operation};
use crate::{Dialect, dice::Dice, editor::Editor, features::Feature, rule::Rule};

/// More would make a module slow to compile, and its functions hardly interact.
const MOST_DEFINITIONS: usize = 3;

pub fn apply(editor: &mut Editor) -> Option<()> {
    if editor.functions().filter(|(_, function)| function.is_definition()).count() >= MOST_DEFINITIONS {
        return None;
    }
    let mut function = signature(editor, true)?;
    let entry = function.add_block(None);
    let ret = function.append(entry, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
    editor.module.functions.push(function);
    editor.switch_to(editor.module.functions.len() - 1);

    operation::insert(editor);
    let ty = editor.function.return_type.clone();
    if ty != Type::Void {
        editor.function[ret].operands = vec![editor.placeholder(&ty).into()];
    }
    Some(())
}

/// Adds a function that takes nothing and does nothing, and gives its number. Strategies add parameters and a
/// result as they need them.
pub fn add_empty(module: &mut Module, dice: &mut Dice, dialect: &Dialect) -> usize {
    let mut function = Function::new(module.fresh_symbol("f"), Type::Void, dialect.layout.program_space);
    let has_entry_points = dialect.conventions().any(|convention| !convention.callable);
    if dice.percent(if has_entry_points { 50 } else { 8 }) {
        function.convention = dice.choose(dialect.conventions()).map(|convention| convention.name.into());
    } else if dice.percent(1) {
        dice.pick(dialect.handlers()).into_iter().for_each(|attribute| function.attributes.push(attribute));
    }
    let entry = function.add_block(None);
    function.append(entry, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
    module.functions.push(function);
    module.functions.len() - 1
}

/// A declaration with random types, convention and attributes, under a new name.
pub fn signature(editor: &mut Editor, for_definition: bool) -> Option<Function> {
    let dialect = editor.dialect;
    let conventions = dialect.conventions().filter(|convention| convention.callable || for_definition);
    let convention = if editor.dice.percent(25) { editor.dice.choose(conventions) } else { None };
    let returns = convention.is_none_or(|convention| convention.returns) && editor.dice.percent(70);
    let return_type = if returns { editor.ty(Rule::Any)? } else { Type::Void };

    let mut function = Function::new(editor.module.fresh_symbol("f"), return_type, dialect.layout.program_space);
    function.convention = convention.map(|convention| convention.name.into());
    function.variadic = convention.is_none() && dialect.has(Feature::VariadicCalls) && editor.dice.percent(12);
    if !returns && dialect.is_full() && convention.is_none() && editor.dice.percent(30) {
        let result = Attribute::with_argument("sret", Rule::Aggregate.invent(&mut editor.dice, dialect, &[])?);
        function.add_param(Type::pointer(dialect.layout.stack_space), [result].into_iter().collect());
    }
    // Long lists run out of registers, and go on to the stack.
    for _ in 0..editor.dice.one_of([0, 1, 1, 2, 2, 3, 4, 6, 9, 12]) {
        let ty = if editor.dice.percent(15) { Type::PTR } else { editor.ty(Rule::Any)? };
        function.add_param(ty, Attributes::default());
    }
    for _ in 0..editor.dice.below(4) {
        attribute::add(&mut function, true, &mut editor.dice, dialect);
    }
    if editor.dice.percent(30) {
        function.linkage.push(editor.dice.one_of([
            "dso_local",
            "hidden",
            if for_definition { "internal" } else { "extern_weak" },
        ]));
    }
    Some(function)
}
