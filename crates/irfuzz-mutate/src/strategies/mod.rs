//! The ways of changing a module, one to a file, and their weights.
//!
//! A strategy starts with the editor at a random place, and says whether it applied. It may give up at any point,
//! as long as the module is valid at that point.

mod access_run;
mod annotate;
pub mod assembly;
mod atomic;
mod attribute;
mod call;
mod check;
mod computed_goto;
mod constant_data;
mod counted_loop;
mod delete;
mod directive;
mod distance;
mod edge;
mod frame;
mod funclet;
pub mod function;
mod hint;
mod idiom;
mod interleave;
mod intrinsic;
mod irreducible;
mod ladder;
mod library;
mod long_vector;
mod lookup;
mod loop_nest;
mod memory;
mod modify;
pub mod operation;
mod phi;
mod pressure;
mod repeat;
mod shuffle;
mod sink;
mod stack_arguments;
mod stack_map;
mod subgraph;
mod swift_error;
mod symbol;
mod tile;
mod transplant;
pub mod unwind;
mod variadic;
mod vector_loop;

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
    /// Whether it is used only after a sample of it has compiled.
    pub is_optional: bool,
    pub apply: fn(&mut Editor) -> Option<()>,
}
table_row!(Strategy, Strategy);

const fn adds(name: &'static str, weight: u32, set: OperationSet, apply: fn(&mut Editor) -> Option<()>) -> Strategy {
    Strategy { name, weight, set, grows: true, is_optional: false, apply }
}

const fn changes(name: &'static str, weight: u32, set: OperationSet, apply: fn(&mut Editor) -> Option<()>) -> Strategy {
    Strategy { name, weight, set, grows: false, is_optional: false, apply }
}

const fn optional(name: &'static str, weight: u32, apply: fn(&mut Editor) -> Option<()>) -> Strategy {
    Strategy { is_optional: true, ..adds(name, weight, All, apply) }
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
    adds("idiom", 130, All, idiom::apply),
    adds("atomic", 12, All, atomic::apply),
    adds("loop", 8, All, counted_loop::apply),
    adds("goto", 2, All, computed_goto::apply),
    adds("interpreter", 2, All, computed_goto::interpreter),
    adds("edge", 16, All, edge::apply),
    adds("check", 7, All, check::apply),
    adds("lookup", 4, All, lookup::apply),
    adds("hint", 3, All, hint::apply),
    adds("constant-data", 4, All, constant_data::apply),
    adds("variadic", 3, All, variadic::apply),
    adds("va-list", 2, All, variadic::handed_list),
    adds("unwind", 6, All, unwind::apply),
    adds("splice", 15, All, transplant::splice),
    adds("retype", 20, All, transplant::retype),
    adds("pressure", 5, All, pressure::apply),
    adds("frame", 9, All, frame::apply),
    adds("nest", 10, All, loop_nest::apply),
    adds("vector-loop", 4, All, vector_loop::apply),
    adds("irreducible", 2, All, irreducible::apply),
    adds("run", 10, All, access_run::apply),
    adds("interleave", 3, All, interleave::apply),
    adds("long-vector", 1, All, long_vector::apply),
    adds("ladder", 9, All, ladder::apply),
    adds("repeat", 3, All, repeat::apply),
    changes("annotate", 8, All, annotate::apply),
    adds("arguments", 5, All, stack_arguments::call),
    adds("tail-call", 5, All, stack_arguments::tail_call),
    adds("library", 5, All, library::apply),
    adds("setjmp", 1, All, library::set_jump),
    adds("symbol", 4, All, symbol::apply),
    adds("assembly", 12, All, assembly::apply),
    adds("clobber", 8, All, assembly::clobber_in_convention),
    optional("asm-goto", 1, assembly::jump),
    optional("asm-section", 1, directive::section),
    optional("asm-macro", 1, directive::macros),
    optional("tile", 2, tile::apply),
    optional("distance", 3, distance::apply),
    optional("builtin-setjmp", 1, library::builtin_set_jump),
    optional("swifterror", 2, swift_error::apply),
    optional("stackmap", 1, stack_map::stack_map),
    optional("patchpoint", 2, stack_map::patch_point),
    optional("statepoint", 2, stack_map::statepoint),
    optional("funclet", 6, funclet::apply),
    optional("comdat", 1, symbol::comdat),
    optional("section", 1, symbol::section),
    optional("alias", 1, symbol::alias),
];
