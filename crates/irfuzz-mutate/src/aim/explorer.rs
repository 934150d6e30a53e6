//! Tries each operation and each intrinsic alone, with the types that the backend has. That reaches what is lowered
//! in C++ and has no pattern, and it finds recipes for the backend's own nodes.

use irfuzz_patterns::{Catalogue, Node, Op};
use rustc_hash::FxHashMap;

use super::{
    Aim, Shot,
    grudges::Traits,
    queue::{Queue, Ticket},
};
use crate::{
    Dialect,
    dice::Dice,
    synthesis::{Blueprint, NODES, Workshop},
};

pub struct Explorer {
    /// The names of nodes, and of intrinsics with `llvm.`.
    operations: Vec<String>,
    pub queue: Queue,
}

impl Explorer {
    /// Leaves out the intrinsics all of whose patterns are disabled.
    pub fn new(dialect: &Dialect, catalogue: Option<&Catalogue>) -> Self {
        let mut is_enabled = FxHashMap::default();
        for (catalogue, id) in catalogue.into_iter().flat_map(|it| it.table().patterns().map(move |id| (it, id))) {
            if let Op::Intrinsic(name) = catalogue.pattern(id).root.op {
                *is_enabled.entry(name).or_default() |= catalogue.is_reachable(id);
            }
        }
        let own = dialect.own_intrinsics.iter().filter(|name| is_enabled.get(name.as_str()).copied().unwrap_or(true));
        let generic = dialect.generic_intrinsics.iter().map(|row| &row.signature.name);
        let nodes = NODES.iter().flat_map(|row| row.names.split(' ')).map(String::from);
        let operations: Vec<_> = nodes.chain(own.chain(generic).cloned()).collect();
        Self { queue: Queue::new(0..operations.len()), operations }
    }

    pub fn shoot(&self, ticket: Ticket, workshop: Workshop, dice: &mut Dice) -> Option<Shot> {
        let name = &self.operations[ticket.goal];
        let root = Node {
            op: if name.starts_with("llvm.") { Op::Intrinsic(name) } else { Op::Named(name) },
            ..Node::default()
        };
        let (genes, looseness) = ([dice.gene(), dice.gene()], dice.one_of([0, 0, 30, 60]));
        let attributes: &[&str] = if dice.percent(8) { &["strictfp"] } else { &[] };
        let (module, doubt) = workshop.build(&Blueprint { root: &root, genes: &genes, attributes, looseness })?;
        Some(Shot { aim: Aim { ticket, attempt: None, doubt, traits: Traits::of(name, &module) }, module })
    }
}
