//! Rewrites calls of intrinsics for an older LLVM. A newer one upgrades old calls by itself.

use anyhow::Result;
use irfuzz_ir::{Attributes, Constant, Module, Op, Symbol, Type, interpret::base_name};
use rustc_hash::FxHashMap;

use crate::{Compiler, diagnosis::without_overloads};

/// An argument that an intrinsic used to have.
enum OldArgument {
    /// The alignment of the pointer before it, which now has an `align` attribute.
    Alignment,
    /// The size of an object, or -1 for all of it.
    Size,
}

/// Each intrinsic, with the number of arguments that it has now and the position of the one that it has lost.
const LOST_ARGUMENTS: [(&str, usize, usize, OldArgument); 6] = [
    ("masked.load", 3, 1, OldArgument::Alignment),
    ("masked.gather", 3, 1, OldArgument::Alignment),
    ("masked.store", 3, 2, OldArgument::Alignment),
    ("masked.scatter", 3, 2, OldArgument::Alignment),
    ("lifetime.start", 1, 0, OldArgument::Size),
    ("lifetime.end", 1, 0, OldArgument::Size),
];

/// Gives each intrinsic that the compiler lacks the name that it had when it was experimental, or not overloaded.
pub fn restore_names(module: &mut Module, compiler: &mut dyn Compiler) -> Result<()> {
    let mut renamed = FxHashMap::default();
    for function in module.functions.iter_mut().filter(|function| function.name.is_reserved()) {
        // LLVM gives an intrinsic its attributes, and may not know those of a later version.
        function.attributes = Attributes::default();
        function.return_attributes = Attributes::default();
        function.params.iter_mut().for_each(|param| param.attributes = Attributes::default());

        let name = function.name.as_str();
        let names = vec![name.into(), name.replacen("llvm.", "llvm.experimental.", 1), without_overloads(name)];
        let unknown = compiler.unknown_intrinsics(names.clone())?;
        if let Some(known) = names.iter().find(|it| !unknown.contains(it)) {
            renamed.insert(function.name.clone(), Symbol::from(known.as_str()));
            function.name = known.as_str().into();
        }
    }
    module.rename_uses(&renamed);
    Ok(())
}

/// Puts back the arguments that intrinsics have lost.
pub fn restore_signatures(module: &mut Module) {
    for (name, count, position, old) in &LOST_ARGUMENTS {
        let is_meant = |symbol: &Symbol| symbol.is_reserved() && base_name(symbol.as_str()) == *name;
        let ty = if matches!(old, OldArgument::Size) { Type::I64 } else { Type::I32 };
        for function in &mut module.functions {
            if is_meant(&function.name) && function.params.len() == *count {
                function.add_param(ty.clone(), Attributes::default());
                function.params[*position..].rotate_right(1);
            }
            for (_, id) in function.positions().collect::<Vec<_>>() {
                let inst = &mut function[id];
                if inst.callee().is_some_and(is_meant)
                    && let Op::Call(call) = &mut inst.op
                    && call.arguments.len() == *count
                {
                    let value = match old {
                        OldArgument::Alignment => call.arguments[position - 1].number("align").unwrap_or(1).into(),
                        OldArgument::Size => -1i128,
                    };
                    call.arguments = vec![Attributes::default(); count + 1];
                    inst.operands.insert(position + 1, Constant::int(&ty, value).into());
                }
            }
        }
    }
}
