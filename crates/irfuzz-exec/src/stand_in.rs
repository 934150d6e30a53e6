//! Gives bodies to the functions that a module only declares, so that both sides of each call are tested.

use irfuzz_ir::{
    Attribute, Attributes, Function, Global, Module, Op, Symbol, Type,
    interpret::{Machine, THROW},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{builder::FunctionBuilder, frame::HarnessFrame};

/// A function of any other convention may be unable to have a frame, or keep registers that no unwinder restores.
const PLAIN_CONVENTIONS: [&str; 2] = ["fastcc", "tailcc"];

/// Each declared function gets a body that writes its arguments to a variable, and reads its result from there. The
/// variable also gets an address on the stack, which shows whether that is aligned, and says whether to throw an
/// exception. The bodies come after the other definitions.
pub fn add_stand_ins(module: &mut Module, machine: &Machine) {
    let called = declared_callees(module);
    let may_throw = machine.unwinds && module.functions.iter().all(is_plain);
    let has_values = |ty: &Type| *ty == Type::Void || ty.is_vector() || ty.leaves().is_some_and(|leaves| leaves <= 256);
    let has_frame = |it: &Function| it.param_types().chain([&it.return_type]).all(has_values);
    let stand_ins: Vec<_> = module.functions.extract_if(.., |it| called.contains(&it.name) && has_frame(it)).collect();
    // LLVM knows what a function such as `memcmp` does, and may do that in place of the call.
    let renamed: FxHashMap<_, _> = (stand_ins.iter().map(|it| it.name.clone()))
        .map(|name| (name.clone(), name.with_prefix("stand_in.")))
        .filter(|(name, _)| name.as_str().strip_prefix('f').is_none_or(|number| number.parse::<u64>().is_err()))
        .collect();
    module.rename_uses(&renamed);
    for mut function in stand_ins {
        function.name = renamed.get(&function.name).unwrap_or(&function.name).clone();
        function.linkage.remove(&["extern_weak", "dllimport"]);
        let throws = may_throw && !function.attributes.has("nounwind");
        define(module, function, throws, machine);
    }
}

/// The functions with no body that an instruction calls, or takes the address of.
pub fn declared_callees(module: &Module) -> FxHashSet<Symbol> {
    let operands = module.definitions().flat_map(Function::insts).flat_map(|inst| &inst.operands);
    let named = operands.filter_map(|it| it.as_constant()?.as_symbol());
    let ordinary = named.filter(|name| !name.is_reserved() && name.as_str() != THROW);
    ordinary.filter(|name| module.function(name).is_some_and(|it| !it.is_definition())).cloned().collect()
}

fn is_plain(function: &Function) -> bool {
    !function.attributes.has(r#""no_caller_saved_registers""#)
        && function.convention.as_ref().is_none_or(|it| PLAIN_CONVENTIONS.contains(&it.name()))
}

fn define(module: &mut Module, function: Function, throws: bool, machine: &Machine) {
    let frame = HarnessFrame::of(&function, machine);
    let ty = function.return_type.clone();
    let mut global = Global::new(module.fresh_symbol("passed"), Type::array(frame.size, Type::I8), Default::default());
    global.clauses.push(Attribute::clause("align", 16));
    let memory = global.address().into();
    module.globals.push(global);

    let params = function.params.clone();
    let stack_align = machine.layout.stack_align().filter(|_| is_plain(&function));
    let mut builder = FunctionBuilder::inside(function);
    for (param, slots) in params.iter().zip(&frame.arguments) {
        builder.scatter(&param.value.into(), slots, &memory);
    }
    if stack_align.is_some() {
        let slot = builder.add(Op::Alloca { allocated: Type::I8, align: stack_align }, &Type::PTR, Vec::new());
        let place = builder.displace(&memory, frame.spare + 8);
        builder.store(slot, place, 8);
    }
    if throws {
        let place = builder.displace(&memory, frame.spare);
        let condition = builder.load(&Type::I32, place, 4);
        builder.call(&declare_throw(module), vec![condition]);
    }
    let result = builder.gather(&ty, &frame.result, &memory);
    module.functions.push(builder.finish(result));
}

fn declare_throw(module: &mut Module) -> Function {
    let mut throw = Function::new(THROW.into(), Type::Void, Default::default());
    throw.add_param(Type::I32, Attributes::default());
    if module.function(&throw.name).is_none() {
        module.functions.push(throw.clone());
    }
    throw
}
