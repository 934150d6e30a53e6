//! Removes functions, variables, parameters and results.

use irfuzz_ir::{Function, Inst, Module, Op, Operand, Type};

use super::{Changes, are_open, definitions, positions};

pub fn remove_bodies(module: &mut Module, changes: &mut Changes) {
    for function in definitions(module).filter(|_| changes.takes_next()) {
        *function = function.declaration();
    }
    for global in module.globals.iter_mut().filter(|global| global.initialiser.is_some() && changes.takes_next()) {
        *global = global.declaration();
    }
}

pub fn remove_flags(module: &mut Module, changes: &mut Changes) {
    module.retain_flags(|_| !changes.takes_next());
}

/// Metadata, aliases, named types and the like.
pub fn remove_entities(module: &mut Module, changes: &mut Changes) {
    module.entities.retain(|_| !changes.takes_next());
}

pub fn remove_parameters(module: &mut Module, changes: &mut Changes) {
    let are_open = are_open(module);
    for (function, _) in definitions(module).zip(are_open).filter(|(_, is_open)| *is_open) {
        let uses = function.use_counts();
        function.params.retain(|param| uses[param.value.index()] > 0 || !changes.takes_next());
    }
}

pub fn remove_results(module: &mut Module, changes: &mut Changes) {
    let are_open = are_open(module);
    for (function, is_open) in definitions(module).zip(are_open) {
        if is_open && function.return_type != Type::Void && changes.takes_next() {
            set_result(function, Type::Void, None);
        }
    }
}

/// Makes every `ret` return this.
pub fn set_result(function: &mut Function, ty: Type, value: Option<Operand>) {
    (function.return_type, function.return_attributes) = (ty, Default::default());
    for (_, id) in positions(function) {
        if function[id].op == Op::Ret {
            function[id].operands = value.iter().cloned().collect();
        }
    }
}

/// For each wanted call: its callee's name, if it has one, and a module that does nothing but the call. Its constant
/// arguments stay, and the others become parameters.
pub fn lone_calls(module: &Module, is_wanted: fn(&Inst) -> bool) -> impl Iterator<Item = (String, Module)> {
    let is_wanted = move |inst: &&Inst| !inst.is_terminator() && is_wanted(inst);
    let calls =
        module.definitions().flat_map(move |caller| caller.insts().filter(is_wanted).map(move |call| (caller, call)));
    calls.map(move |(caller, call)| {
        let mut function = Function::new(module.fresh_symbol("f"), Type::Void, caller.address_space);
        (function.convention, function.attributes) = (caller.convention.clone(), caller.attributes.clone());
        let mut copy = call.clone();
        for operand in copy.operands.iter_mut().filter(|operand| operand.as_value().is_some()) {
            *operand = function.add_param(caller.type_of(operand).clone(), Default::default()).into();
        }
        let entry = function.add_block(None);
        let result = Operand::from(function.append(entry, copy));
        let is_stored = call.ty.leaves().is_some() && caller.return_type == Type::Void;
        if is_stored {
            let address = function.add_param(Type::pointer(module.data_layout.global_space), Default::default());
            function.append(
                entry,
                Inst::new(Op::Store(Default::default()), Type::Void, vec![result.clone(), address.into()]),
            );
        }
        function.append(entry, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
        if !is_stored && call.ty != Type::Void {
            set_result(&mut function, call.ty.clone(), Some(result));
        }

        let mut alone =
            Module { functions: module.functions.iter().map(Function::declaration).collect(), ..module.clone() };
        alone.functions.push(function);
        alone.remove_symbols(&alone.unused_symbols());
        (call.callee().map(|callee| callee.as_str().to_owned()).unwrap_or_default(), alone)
    })
}
