//! What the passes share.

use std::ops::Range;

use irfuzz_ir::{Function, Module, Position, ValueId};

/// Says which of a pass's changes to make, as the pass comes to each.
pub struct Changes {
    pub chosen: Range<usize>,
    pub seen: usize,
}

impl Changes {
    pub fn takes_next(&mut self) -> bool {
        self.seen += 1;
        self.chosen.contains(&(self.seen - 1))
    }
}

pub fn definitions(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    module.functions.iter_mut().filter(|function| function.is_definition())
}

pub fn positions(function: &Function) -> Vec<(Position, ValueId)> {
    function.positions().collect()
}

/// For each definition, whether nothing refers to it, so that its signature may change.
pub fn are_open(module: &Module) -> Vec<bool> {
    let mut used = rustc_hash::FxHashSet::default();
    module.visit_uses(&mut |name| _ = used.insert(name));
    module.definitions().map(|function| !used.contains(function.name.as_str())).collect()
}
