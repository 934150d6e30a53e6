//! Puts a block's instructions in a random order in which each still follows its operands.

use irfuzz_ir::ValueId;
use rustc_hash::FxHashMap;

use crate::{editor::Editor, restrictions};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let function = &mut editor.function;
    let block = editor.at.block;
    let range = restrictions::free_range(function, block).filter(|range| range.len() > 1)?;
    let old = function[block].insts[range.clone()].to_vec();

    let mut users: FxHashMap<ValueId, Vec<ValueId>> = old.iter().map(|&id| (id, Vec::new())).collect();
    let mut waiting_for: FxHashMap<ValueId, usize> = FxHashMap::default();
    for &id in &old {
        for operand in function[id].values_used() {
            if let Some(users) = users.get_mut(&operand) {
                users.push(id);
                *waiting_for.entry(id).or_default() += 1;
            }
        }
    }
    let mut ready: Vec<_> = old.iter().copied().filter(|id| !waiting_for.contains_key(id)).collect();
    let mut new = Vec::new();
    while !ready.is_empty() {
        let id = ready.swap_remove(editor.random.below(ready.len()));
        new.push(id);
        for user in &users[&id] {
            let count = waiting_for.get_mut(user)?;
            *count -= 1;
            ready.extend((*count == 0).then_some(user));
        }
    }
    function[block].insts[range].copy_from_slice(&new);
    (new != old).then_some(())
}
