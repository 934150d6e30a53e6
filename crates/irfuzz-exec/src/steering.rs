//! Changes a generated module so that more of its runs have one right result.

use irfuzz_ir::{Constant, Flags, Module, Operand, interpret::Machine};

use crate::add_stand_ins;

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
