//! Cuts a module in two, so that a caller and its callee can be compiled apart.

use irfuzz_ir::{Function, Global, Module};

/// Where the functions go that the module's own functions call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callees {
    Stay,
    /// The callees go with the harnesses, if the module is nothing but functions and variables.
    Move,
}

/// The last `harnesses` functions go to the second half. The variables stay in the first.
pub fn separate(mut module: Module, harnesses: usize, callees: Callees) -> [Module; 2] {
    let own_count = module.functions.len() - harnesses;
    module.functions.iter_mut().for_each(|it| it.linkage.remove(&["internal"]));
    module.globals.iter_mut().for_each(|it| it.linkage.remove(&["internal"]));
    let mut second = Module { globals: Vec::new(), ..module.clone() };
    let mut moving = Vec::new();
    if callees == Callees::Move && module.is_linkable() {
        for caller in &module.functions[..own_count] {
            moving.extend(caller.insts().filter_map(|inst| inst.callee()).filter(|it| **it != caller.name).cloned());
        }
        second.globals = module.globals.iter().map(Global::declaration).collect();
    } else {
        second.entities.retain(|entity| entity.line.starts_with('%'));
    }
    module.functions.truncate(own_count);
    for (first, second) in module.functions.iter_mut().zip(&mut second.functions) {
        let loser: &mut Function = if moving.contains(&first.name) { first } else { second };
        *loser = loser.declaration();
    }
    [module, second]
}
