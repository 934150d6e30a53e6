//! Changes a generated module so that more of its runs have one right result.

use std::collections::HashMap;

use irfuzz_ir::{Attribute, Constant, Flags, Global, Module, Operand, Type, interpret::Machine};

use crate::{builder::FunctionBuilder, harness::HarnessFrame};

/// These fast-math flags let LLVM change a result in ways that cannot be listed.
const REWRITING: Flags = Flags::REASSOC.union(Flags::ARCP).union(Flags::CONTRACT).union(Flags::AFN);

/// The module's own definitions keep their places among the definitions, and new ones come after them.
pub fn steer(mut module: Module, machine: &Machine) -> Module {
    let [directed, dynamic] =
        ["round.towardzero", "round.dynamic"].map(|it| Operand::from(Constant::metadata_string(it)));
    for function in &mut module.functions {
        for (_, id) in function.positions().collect::<Vec<_>>() {
            function[id].flags.remove(REWRITING);
            function[id].operands.iter_mut().filter(|it| **it == directed).for_each(|it| *it = dynamic.clone());
        }
    }
    // A module with flags cannot share a program, and some flags need a system that honours them.
    module.retain_flags(|key| key == "target-abi");
    add_stand_ins(&mut module, machine);
    module
}

/// Gives each declared function a body that writes its arguments to a variable, and reads its result from there. So
/// both sides of each call are tested. They come after the other definitions.
pub fn add_stand_ins(module: &mut Module, machine: &Machine) {
    let mut called = Vec::new();
    for inst in module.definitions().flat_map(|it| it.insts()) {
        called.extend(inst.callee().filter(|name| !name.is_reserved()).cloned());
    }
    let has_values = |ty: &Type| *ty == Type::Void || ty.is_vector() || ty.leaves().is_some_and(|leaves| leaves <= 256);
    let stand_ins: Vec<_> = module
        .functions
        .extract_if(.., |it| {
            !it.is_definition()
                && called.contains(&it.name)
                && it.param_types().chain([&it.return_type]).all(has_values)
        })
        .collect();
    // LLVM knows what a function such as `memcmp` does, and may do that in place of the call.
    let renamed: HashMap<_, _> = (stand_ins.iter().map(|it| it.name.clone()))
        .map(|name| (name.clone(), name.with_prefix("stand_in.")))
        .filter(|(name, _)| name.as_str().strip_prefix('f').is_none_or(|number| number.parse::<u64>().is_err()))
        .collect();
    module.rename_uses(&renamed);
    for mut function in stand_ins {
        function.name = renamed.get(&function.name).unwrap_or(&function.name).clone();
        function.linkage.remove(&["extern_weak", "dllimport"]);
        let frame = HarnessFrame::of(&function, machine);
        let ty = function.return_type.clone();
        let mut global =
            Global::new(module.fresh_symbol("passed"), Type::array(frame.size, Type::I8), Default::default());
        global.clauses.push(Attribute::clause("align", 16));
        let memory = global.address().into();
        let params = function.params.clone();
        let mut builder = FunctionBuilder::inside(function);
        params
            .iter()
            .zip(&frame.arguments)
            .for_each(|(param, slots)| builder.scatter(&param.value.into(), slots, &memory));
        let result = builder.gather(&ty, &frame.result, &memory);
        module.functions.push(builder.finish(result));
        module.globals.push(global);
    }
}
