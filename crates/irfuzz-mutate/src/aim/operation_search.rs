//! Tries each operation and each intrinsic alone, with the types that the backend has. That reaches what is lowered
//! in C++ and has no pattern, and it finds recipes for the backend's own nodes.

use irfuzz_patterns::{Catalogue, Node, NodeOp};

use super::{
    Aim, Candidate,
    queue::{GoalQueue, Ticket},
};
use crate::{
    TargetCapabilities,
    backoff::Ingredients,
    random::Random,
    synthesis::{Blueprint, NODES, Synthesiser},
};

/// The values of [`Blueprint::looseness`] that are drawn from.
const LOOSENESS: [u32; 4] = [0, 0, 30, 60];
/// This share of the candidates are `strictfp`.
const STRICT_PERCENT: u32 = 8;

pub struct OperationSearch {
    /// The names of nodes, and of intrinsics with `llvm.`.
    operations: Vec<String>,
    pub queue: GoalQueue,
}

impl OperationSearch {
    /// Leaves out the intrinsics all of whose patterns are disabled.
    pub fn new(capabilities: &TargetCapabilities, catalogue: Option<&Catalogue>) -> Self {
        let is_enabled = catalogue.map(Catalogue::enabled_intrinsics).unwrap_or_default();
        let own =
            capabilities.own_intrinsics.iter().filter(|name| is_enabled.get(name.as_str()).copied().unwrap_or(true));
        let generic = capabilities.generic_intrinsics.iter().map(|row| &row.signature.name);
        let nodes = NODES.iter().flat_map(|row| row.names.split(' ')).map(String::from);
        let operations: Vec<_> = nodes.chain(own.chain(generic).cloned()).collect();
        Self { queue: GoalQueue::new(0..operations.len()), operations }
    }

    /// That of each goal in turn.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.operations.iter().map(String::as_str)
    }

    pub fn generate(&self, ticket: Ticket, synthesiser: Synthesiser, random: &mut Random) -> Option<Candidate> {
        let name = &self.operations[ticket.goal];
        let root = Node {
            op: if name.starts_with("llvm.") { NodeOp::Intrinsic(name) } else { NodeOp::Named(name) },
            ..Node::default()
        };
        let genes = [random.gene(), random.gene()];
        let looseness = random.one_of(LOOSENESS);
        let attributes: &[&str] = if random.percent(STRICT_PERCENT) { &["strictfp"] } else { &[] };
        let (module, doubt) = synthesiser.build(&Blueprint { root: &root, genes: &genes, attributes, looseness })?;
        Some(Candidate {
            aim: Aim { ticket, attempt: None, doubt, ingredients: Ingredients::of(name, &module) },
            module,
        })
    }
}
