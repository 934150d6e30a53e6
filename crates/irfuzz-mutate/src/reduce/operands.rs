//! Makes operands plainer.

use irfuzz_ir::{Constant, Function, Literal, Module, Op, Operand, Scalar, Type};

use super::{Changes, are_open, definitions, positions};
use crate::constants::float_power_of_two;

pub fn zero_constants(module: &mut Module, changes: &mut Changes) {
    replace_constants(module, changes, |_, old, _| {
        let is_zero = matches!(old.literal(), Literal::Poison | Literal::Zero) || *old == Constant::zero(old.ty());
        (!is_zero && !old.ty().is_pointer() && old.ty().leaves().or(old.ty().bits()).is_some())
            .then(|| Constant::zero(old.ty()).into())
    });
}

/// Simplifies the constants that could not be replaced by zero.
pub fn simplify_constants(module: &mut Module, changes: &mut Changes) {
    replace_constants(module, changes, |_, old, _| {
        let one = match old.ty().scalar()? {
            Scalar::Int(_) => Constant::int(old.ty(), 1),
            _ => float_power_of_two(old.ty(), 0)?,
        };
        (*old != one && *old != Constant::zero(old.ty()) && *old.literal() != Literal::Poison).then(|| one.into())
    });
}

/// The address of a symbol, or an expression on one, becomes a parameter.
pub fn replace_addresses(module: &mut Module, changes: &mut Changes) {
    replace_constants(module, changes, |function, old, is_open| {
        (is_open && !old.is_portable() && old.ty().scalar().is_some())
            .then(|| function.add_param(old.ty().clone(), Default::default()).into())
    });
}

/// `undef` and `poison` become parameters.
pub fn replace_undefined(module: &mut Module, changes: &mut Changes) {
    replace_constants(module, changes, |function, old, is_open| {
        (is_open && matches!(old.literal(), Literal::Poison | Literal::Undef))
            .then(|| function.add_param(old.ty().clone(), Default::default()).into())
    });
}

/// Numbers, and vectors of them, become parameters.
pub fn replace_numbers(module: &mut Module, changes: &mut Changes) {
    replace_constants(module, changes, |function, old, is_open| {
        (is_open && old.ty().bits().is_some()).then(|| function.add_param(old.ty().clone(), Default::default()).into())
    });
}

/// `replace` is also told whether the function's signature may change. A callee is left alone.
pub fn replace_constants(
    module: &mut Module,
    changes: &mut Changes,
    replace: fn(&mut Function, &Constant, bool) -> Option<Operand>,
) {
    let are_open = are_open(module);
    for (function, is_open) in definitions(module).zip(are_open) {
        for (_, id) in positions(function) {
            for slot in usize::from(function[id].as_call().is_some())..function[id].operands.len() {
                let (Operand::Constant(old), count) = (function[id].operands[slot].clone(), function.params.len())
                else {
                    continue;
                };
                match replace(function, &old, is_open) {
                    Some(new) if changes.takes_next() => function[id].operands[slot] = new,
                    _ => function.params.truncate(count),
                }
            }
        }
    }
}

/// Of the calls of functions that are only declared. The declaration follows the last call that changed.
pub fn remove_arguments(module: &mut Module, changes: &mut Changes) {
    let mut signatures = Vec::new();
    let declared: Vec<_> = module
        .functions
        .iter()
        .filter(|it| !it.is_definition() && !it.name.is_reserved())
        .map(|it| it.name.clone())
        .collect();
    for function in definitions(module) {
        for (_, id) in positions(function) {
            let callee = function[id].callee().filter(|callee| declared.contains(callee)).cloned();
            let inst = &mut function[id];
            let (Some(callee), Op::Call(call)) = (callee, &mut inst.op) else { continue };
            let before = call.arguments.len();
            let removed: Vec<_> =
                (0..before).filter(|_| call.fixed_arguments.is_none() && changes.takes_next()).collect();
            for &position in removed.iter().rev() {
                call.arguments.remove(position);
                inst.operands.remove(position + 1);
            }
            if !removed.is_empty() {
                let attributes = call.arguments.clone();
                let types: Vec<Type> =
                    function[id].operands[1..].iter().map(|it| function.type_of(it).clone()).collect();
                signatures.push((callee, types.into_iter().zip(attributes).collect::<Vec<_>>()));
            }
        }
    }
    for (name, params) in signatures {
        if let Some(declaration) = module.functions.iter_mut().find(|function| function.name == name) {
            declaration.params.clear();
            params.into_iter().for_each(|(ty, attributes)| _ = declaration.add_param(ty, attributes));
        }
    }
}
