//! Adds a branch to a block that exists. That gives a loop a second latch or entry, and lets paths share a tail, as
//! `continue`, `goto` and jump threading do.

use irfuzz_ir::{BlockId, Cfg, Function, Op, Operand, ValueId};

use crate::{editor::Editor, restrictions};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let from = editor.at.block;
    let target = editor.random.pick(targets(&editor.function, from))?;
    let phis = editor.function.phis(target);
    let incoming = |phi: &ValueId| {
        let ty = editor.function[*phi].ty.clone();
        if editor.random.percent(75) { editor.variable(&ty) } else { editor.constant(&ty).into() }
    };
    let values: Vec<Operand> = phis.iter().map(incoming).collect();
    let condition = editor.condition();
    editor.leave_if(condition, target);
    for (phi, value) in phis.into_iter().zip(values) {
        editor.function[phi].operands.push(value);
        editor.function[phi].targets.push(from);
    }
    Some(())
}

/// A new edge changes no dominator if its target's immediate dominator also dominates its source.
fn targets(function: &Function, from: BlockId) -> Vec<BlockId> {
    if function.insts().any(|inst| matches!(inst.op, Op::Funclet(_))) {
        return Vec::new();
    }
    let cfg = Cfg::new(function);
    let above = Vec::from_iter(cfg.dominators(from));
    // The result of an `invoke` or a `callbr` exists only on its own edge.
    let ends_in_call =
        |block: &BlockId| function[*block].insts.last().is_some_and(|&id| function[id].as_call().is_some());
    let is_open = |block: &BlockId| {
        cfg.dominators(*block).next().is_some_and(|parent| above.contains(&parent))
            && !cfg.predecessors(*block).iter().any(ends_in_call)
            && function.phis(*block).iter().all(|&phi| restrictions::is_workable(&function[phi].ty))
    };
    function.layout.iter().copied().filter(is_open).collect()
}
