//! Removes edges, and the blocks that are then cut off.

use std::{iter, mem};

use irfuzz_ir::{BlockId, Cfg, Constant, Function, Inst, Module, Op, Operand, Type};
use rustc_hash::FxHashMap;

use super::{Changes, definitions, positions};

pub fn take_first_edges(module: &mut Module, changes: &mut Changes) {
    rewrite_terminators(module, |_, old| {
        (old.targets.len() > 1 && changes.takes_next()).then(|| Inst::jump(old.targets[0]))
    });
}

pub fn take_last_edges(module: &mut Module, changes: &mut Changes) {
    rewrite_terminators(module, |_, old| match old.targets[..] {
        [_, .., last] if changes.takes_next() => Some(Inst::jump(last)),
        _ => None,
    });
}

pub fn return_early(module: &mut Module, changes: &mut Changes) {
    rewrite_terminators(module, |result, old| {
        let value = (*result != Type::Void).then(|| Operand::from(Constant::zero(result)));
        (!old.targets.is_empty() && changes.takes_next())
            .then(|| Inst::terminator(Op::Ret, value.into_iter().collect(), Vec::new()))
    });
}

pub fn remove_cases(module: &mut Module, changes: &mut Changes) {
    rewrite_terminators(module, |_, old| {
        let cases = (old.op == Op::Switch)
            .then(|| old.operands.iter().cloned().zip(old.targets.iter().copied()).enumerate())?;
        let (operands, targets) =
            cases.filter(|(number, _)| *number == 0 || !changes.takes_next()).map(|(_, case)| case).unzip();
        Some(Inst::terminator(Op::Switch, operands, targets))
    });
}

/// `rewrite` is given the function's result type and a terminator.
fn rewrite_terminators(module: &mut Module, mut rewrite: impl FnMut(&Type, &Inst) -> Option<Inst>) {
    for function in definitions(module) {
        let mut has_changed = false;
        for block in function.layout.clone() {
            let end = function.end_of(block);
            let old = function[block].insts[end.index];
            if let Some(new) = rewrite(&function.return_type, &function[old]) {
                if function[old].ty != Type::Void {
                    function.replace_uses(old, &Constant::poison(&function[old].ty).into());
                }
                (function[old], has_changed) = (new, true);
            }
        }
        if has_changed {
            prune(function);
        }
    }
}

/// Removes the blocks that cannot be reached, and what PHIs have for edges that are gone.
pub fn prune(function: &mut Function) {
    let cfg = Cfg::new(function);
    function.layout.retain(|&block| cfg.is_reachable(block));
    let cfg = Cfg::new(function);
    for block in function.layout.clone() {
        for phi in function.phis(block) {
            let phi = &mut function[phi];
            let mut edges = cfg.predecessors(block).to_vec();
            let mut is_left =
                |from: &BlockId| edges.iter().position(|edge| edge == from).map(|at| edges.swap_remove(at)).is_some();
            let incoming = phi.operands.iter().cloned().zip(phi.targets.iter().copied());
            (phi.operands, phi.targets) = incoming.filter(|(_, from)| is_left(from)).unzip();
        }
    }
}

/// Joins a block to its only predecessor, if that does nothing but go on to it.
pub fn merge(module: &mut Module, changes: &mut Changes) {
    for function in definitions(module) {
        let cfg = Cfg::new(function);
        // Each block that is gone, with the one that has its instructions.
        let mut homes = FxHashMap::<BlockId, BlockId>::default();
        let home_of =
            |homes: &FxHashMap<_, _>, block| iter::successors(Some(block), |it| homes.get(it).copied()).last();
        let mut values = FxHashMap::default();
        for block in function.layout.clone() {
            let &[only] = cfg.predecessors(block) else { continue };
            let first = home_of(&homes, only).unwrap_or(only);
            if cfg.is_reachable(block) && ends_with_jump(function, first) && changes.takes_next() {
                let phis = function.phis(block);
                values.extend(phis.iter().map(|&phi| (phi, function[phi].operands[0].clone())));
                let moved = mem::take(&mut function[block].insts);
                function.remove(function.end_of(first));
                function[first].insts.extend(&moved[phis.len()..]);
                homes.insert(block, first);
            }
        }
        function.replace_all_uses(&values);
        function.layout.retain(|block| !homes.contains_key(block));
        for (_, id) in positions(function) {
            function[id].targets.iter_mut().for_each(|target| *target = home_of(&homes, *target).unwrap_or(*target));
        }
    }
}

/// Lets the predecessors of an empty block skip it.
pub fn skip_empty(module: &mut Module, changes: &mut Changes) {
    for function in definitions(module) {
        for block in function.layout.clone().into_iter().skip(1) {
            if function[block].insts.len() == 1 && ends_with_jump(function, block) {
                let next = function.successors(block)[0];
                if next != block && function.phis(next).is_empty() && changes.takes_next() {
                    redirect(function, block, next);
                }
            }
        }
    }
}

fn ends_with_jump(function: &Function, block: BlockId) -> bool {
    function[block].insts.last().is_some_and(|&id| function[id].op == Op::Br && function[id].targets.len() == 1)
}

/// Removes a block, and makes everything that named it name another.
fn redirect(function: &mut Function, old: BlockId, new: BlockId) {
    function.layout.retain(|&block| block != old);
    for (_, id) in positions(function) {
        function[id].targets.iter_mut().filter(|target| **target == old).for_each(|target| *target = new);
    }
}
