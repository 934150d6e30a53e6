//! Inserts a PHI, with a value from the end of each predecessor.

use irfuzz_ir::{BlockId, Cfg, Inst, Op, Operand, Position};

use crate::{editor::Editor, restrictions, rule::Rule};

/// Each edge may need new instructions, so the join of a huge switch is left alone.
const MOST_EDGES: usize = 32;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let cfg = Cfg::new(&editor.function);
    let joins = editor
        .function
        .layout
        .iter()
        .filter(|&&block| cfg.is_reachable(block) && (2..=MOST_EDGES).contains(&cfg.predecessors(block).len()));
    let block = *editor.random.pick(joins)?;
    insert(editor, block)
}

pub fn insert(editor: &mut Editor, block: BlockId) -> Option<()> {
    restrictions::free_range(&editor.function, block)?;
    let targets = Cfg::new(&editor.function).predecessors(block).to_vec();
    let some_predecessor = *editor.random.pick(&targets)?;
    editor.move_to_end(some_predecessor)?;
    let ty = editor.ty(Rule::Any)?;

    let mut operands: Vec<Operand> = Vec::new();
    for &from in &targets {
        // All the edges from one block must bring the same value.
        let earlier = targets.iter().position(|&other| other == from).and_then(|first| operands.get(first)).cloned();
        operands.push(earlier.unwrap_or_else(|| match editor.move_to_end(from) {
            Some(()) if editor.random.percent(70) => editor.variable(&ty),
            _ => editor.constant(&ty).into(),
        }));
    }
    let phi =
        editor.function.insert(Position { block, index: 0 }, Inst { targets, ..Inst::new(Op::Phi, ty, operands) });
    editor.move_after(phi)?;
    editor.adopt(phi);
    Some(())
}
