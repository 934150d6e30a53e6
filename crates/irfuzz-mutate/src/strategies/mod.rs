//! The ways of changing a module, one to a file, and their weights.
//!
//! A strategy starts with the editor at a random place, and says whether it applied. It may give up at any point,
//! as long as the module is valid at that point.

mod atomic;
mod attribute;
mod call;
mod computed_goto;
mod counted_loop;
mod delete;
pub mod function;
mod idiom;
mod intrinsic;
mod memory;
mod modify;
pub mod operation;
mod phi;
mod shuffle;
mod sink;
mod subgraph;
mod transplant;
pub mod unwind;
mod variadic;

use crate::{
    OperationSet::{self, All, Paper},
    editor::Editor,
    random::table_row,
};

pub struct Strategy {
    pub name: &'static str,
    weight: u32,
    pub set: OperationSet,
    /// Whether it adds instructions.
    pub grows: bool,
    pub apply: fn(&mut Editor) -> Option<()>,
}
table_row!(Strategy, Strategy);

const fn adds(name: &'static str, weight: u32, set: OperationSet, apply: fn(&mut Editor) -> Option<()>) -> Strategy {
    Strategy { name, weight, set, grows: true, apply }
}

const fn changes(name: &'static str, weight: u32, set: OperationSet, apply: fn(&mut Editor) -> Option<()>) -> Strategy {
    Strategy { name, weight, set, grows: false, apply }
}

pub const STRATEGIES: &[Strategy] = &[
    adds("operation", 100, Paper, operation::apply),
    adds("memory", 12, Paper, memory::apply),
    adds("function", 2, Paper, function::apply),
    adds("call", 10, Paper, call::apply),
    adds("subgraph", 10, Paper, subgraph::apply),
    adds("phi", 8, Paper, phi::apply),
    changes("attribute", 14, Paper, attribute::apply),
    changes("sink", 6, Paper, sink::apply),
    changes("shuffle", 3, Paper, shuffle::apply),
    changes("modify", 40, Paper, modify::apply),
    changes("delete", 20, Paper, delete::apply),
    adds("intrinsic", 60, All, intrinsic::apply),
    adds("idiom", 60, All, idiom::apply),
    adds("atomic", 12, All, atomic::apply),
    adds("loop", 6, All, counted_loop::apply),
    adds("goto", 1, All, computed_goto::apply),
    adds("variadic", 1, All, variadic::apply),
    adds("unwind", 2, All, unwind::apply),
    adds("splice", 15, All, transplant::splice),
    adds("retype", 30, All, transplant::retype),
];
