//! Removes instructions, and gives their users something else.

use std::iter;

use irfuzz_ir::{Constant, Function, Inst, Module, Op, Operand, Type, ValueId};
use rustc_hash::FxHashMap;

use super::{Changes, are_open, blocks, definitions, positions, symbols};

pub fn replace_by_parameters(module: &mut Module, changes: &mut Changes) {
    remove(module, |_| changes.takes_next(), parameter);
}

pub fn replace_by_zeros(module: &mut Module, changes: &mut Changes) {
    remove(module, |_| changes.takes_next(), |_, ty, _| Constant::zero(ty).into());
}

/// The module without the instructions that `is_unwanted` picks. Their results become parameters.
pub fn without_instructions(module: &Module, is_unwanted: impl FnMut(&Inst) -> bool) -> Module {
    let mut module = module.clone();
    remove(&mut module, is_unwanted, parameter);
    module
}

/// A parameter cannot be folded away, so it is the likeliest stand-in to keep a failure.
fn parameter(function: &mut Function, ty: &Type, is_open: bool) -> Operand {
    if is_open { function.add_param(ty.clone(), Default::default()).into() } else { Constant::zero(ty).into() }
}

fn remove(
    module: &mut Module,
    mut is_chosen: impl FnMut(&Inst) -> bool,
    stand_in: impl Fn(&mut Function, &Type, bool) -> Operand,
) {
    let are_open = are_open(module);
    for (function, is_open) in definitions(module).zip(are_open) {
        let mut removed = Vec::from_iter(function.positions().map(|(_, id)| id));
        removed.retain(|&id| !function[id].is_terminator() && is_chosen(&function[id]));
        function.remove_all(&removed.iter().copied().collect());
        let uses = function.use_counts();
        let mut stand_ins = FxHashMap::default();
        for id in removed.into_iter().filter(|id| uses[id.index()] > 0) {
            let ty = function[id].ty.clone();
            stand_ins.insert(id, stand_in(function, &ty, is_open));
        }
        function.replace_all_uses(&stand_ins);
    }
}

/// Gives an instruction's users one of its operands.
pub fn bypass(module: &mut Module, changes: &mut Changes) {
    for function in definitions(module) {
        for (at, id) in positions(function) {
            let inst = &function[id];
            let mut alike = inst.operands.iter().filter(|it| *function.type_of(it) == inst.ty && !inst.is_terminator());
            if let Some(operand) = alike.find(|_| changes.takes_next()).cloned() {
                function.remove(at);
                return function.replace_uses(id, &operand);
            }
        }
    }
}

/// Like `bypass` for many instructions, each by its first operand of its own type. This shortens a chain that is there
/// only to keep a value alive.
pub fn bypass_to_first(module: &mut Module, changes: &mut Changes) {
    bypass_all(module, changes, <[_]>::first);
}

pub fn bypass_to_last(module: &mut Module, changes: &mut Changes) {
    bypass_all(module, changes, <[_]>::last);
}

fn bypass_all(module: &mut Module, changes: &mut Changes, choose: fn(&[ValueId]) -> Option<&ValueId>) {
    for function in definitions(module) {
        let mut replacements = FxHashMap::<ValueId, Operand>::default();
        for (_, id) in
            function.positions().filter(|&(_, id)| function[id].op != Op::Phi && !function[id].is_terminator())
        {
            let alike = Vec::from_iter(function[id].values_used().filter(|&it| function[it].ty == function[id].ty));
            let Some(&chosen) = choose(&alike).filter(|_| changes.takes_next()) else { continue };
            let last = iter::successors(Some(chosen), |it| replacements.get(it)?.as_value()).last();
            // In a block that cannot be reached, a value may come from itself.
            replacements.extend(last.filter(|&last| last != id).map(|last| (id, last.into())));
        }
        function.remove_all(&replacements.keys().copied().collect());
        function.replace_all_uses(&replacements);
    }
}

/// Returns a value as soon as it is computed, which keeps it alive with no store and no users.
pub fn return_value(module: &mut Module, changes: &mut Changes) {
    let are_open = are_open(module);
    for (function, _) in definitions(module).zip(are_open).filter(|(_, is_open)| *is_open) {
        let gives_value =
            |id: ValueId| function[id].ty != Type::Void && !function[id].is_terminator() && function[id].op != Op::Phi;
        if let Some((at, id)) = positions(function).into_iter().find(|&(_, id)| gives_value(id) && changes.takes_next())
        {
            let ty = function[id].ty.clone();
            symbols::set_result(function, ty.clone(), Some(Constant::zero(&ty).into()));
            function[at.block].insts.truncate(at.index + 1);
            function.append(at.block, Inst::terminator(Op::Ret, vec![id.into()], Vec::new()));
            return blocks::prune(function);
        }
    }
}
