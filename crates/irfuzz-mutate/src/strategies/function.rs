//! Adds a function with an arbitrary signature.

use irfuzz_ir::{Attribute, Attributes, Function, Inst, Module, Op, Type};

use super::{attribute, operation};
use crate::{TargetCapabilities, editor::Editor, feature::Feature, random::Random, rule::Rule};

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
pub fn add_empty(module: &mut Module, random: &mut Random, capabilities: &TargetCapabilities) -> usize {
    let mut function = empty(module);
    let has_entry_points = capabilities.conventions().any(|convention| !convention.callable);
    if random.percent(if has_entry_points { 50 } else { 8 }) {
        function.convention = random.choose(capabilities.conventions()).map(|convention| convention.name.into());
    } else if random.percent(1) {
        random.pick(capabilities.handlers()).into_iter().for_each(|attribute| function.attributes.push(attribute));
    }
    module.functions.push(function);
    module.functions.len() - 1
}

/// A declaration with random types, convention and attributes, under a new name.
pub fn signature(editor: &mut Editor, for_definition: bool) -> Option<Function> {
    let capabilities = editor.capabilities;
    let conventions = capabilities.conventions().filter(|convention| convention.callable || for_definition);
    let convention = if editor.random.percent(25) { editor.random.choose(conventions) } else { None };
    let returns = convention.is_none_or(|convention| convention.returns) && editor.random.percent(70);
    let return_type = if returns { editor.ty(Rule::Any)? } else { Type::Void };

    let mut function = Function::new(editor.module.fresh_symbol("f"), return_type, capabilities.layout.program_space);
    function.convention = convention.map(|convention| convention.name.into());
    function.variadic = convention.is_none() && capabilities.has(Feature::VariadicCalls) && editor.random.percent(12);
    if !returns && capabilities.is_full() && convention.is_none() && editor.random.percent(30) {
        let result = Attribute::with_argument("sret", Rule::Aggregate.invent(&mut editor.random, capabilities, &[])?);
        function.add_param(Type::pointer(capabilities.layout.stack_space), [result].into_iter().collect());
    }
    // Long lists run out of registers, and go on to the stack.
    for _ in 0..editor.random.one_of([0, 1, 1, 2, 2, 3, 4, 6, 9, 12]) {
        let ty = if editor.random.percent(15) { Type::PTR } else { editor.ty(Rule::Any)? };
        function.add_param(ty, Attributes::default());
    }
    for _ in 0..editor.random.below(4) {
        attribute::add(&mut function, true, &mut editor.random, capabilities);
    }
    if editor.random.percent(30) {
        function.linkage.push(editor.random.one_of([
            "dso_local",
            "hidden",
            if for_definition { "internal" } else { "extern_weak" },
        ]));
    }
    Some(function)
}

/// An editor in the one, empty function of a new module.
pub fn start<'a>(capabilities: &'a TargetCapabilities, random: Random<'a>) -> Editor<'a> {
    let mut module = capabilities.empty_module();
    module.functions.push(empty(&module));
    Editor::new(module, 0, capabilities, random, None)
}

fn empty(module: &Module) -> Function {
    let mut function = Function::new(module.fresh_symbol("f"), Type::Void, module.data_layout.program_space);
    let entry = function.add_block(None);
    function.append(entry, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
    function
}
