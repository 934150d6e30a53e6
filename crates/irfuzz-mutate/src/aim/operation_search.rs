//! Tries each operation and each intrinsic alone, with the types that the backend has. That reaches what is lowered
//! in C++ and has no pattern, and it finds recipes for the backend's own nodes.
//!
//! It also tries the tree of each rule of GlobalISel's combiners. New blocks show when one has fired.

use irfuzz_patterns::{Catalogue, Node, NodeOp, PatternId};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{
    Aim, Candidate,
    candidate::Goal,
    literals::Literals,
    queue::{GoalQueue, Ticket, Try},
    rules::RuleTranslator,
};
use crate::{
    InputResult, TargetCapabilities,
    backoff::Ingredients,
    random::Random,
    synthesis::{Blueprint, Built, NODES, Synthesiser, operation},
};

/// The values of [`Blueprint::looseness`] that are drawn from.
const LOOSENESS: [u32; 4] = [0, 0, 30, 60];
/// This share of the candidates are `strictfp`.
const STRICT_PERCENT: u32 = 8;

pub struct OperationSearch {
    /// The names of nodes, and of intrinsics with `llvm.`.
    operations: Vec<String>,
    combiners: Vec<Catalogue>,
    /// The goals after the operations: a position among the combiners, and one of its rules.
    rules: Vec<(usize, PatternId)>,
    pub experience: OperationExperience,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OperationExperience {
    pub queue: GoalQueue,
    literals: Literals,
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
        let queue = GoalQueue::new(0..operations.len());
        Self {
            operations,
            combiners: Vec::new(),
            rules: Vec::new(),
            experience: OperationExperience { queue, literals: Literals::default() },
        }
    }

    /// Leaves out the rules that ask only for an opcode, and those with the tree of an earlier one.
    pub fn add_combiner(&mut self, combiner: Catalogue) {
        let text = |catalogue: &Catalogue, id| catalogue.pattern(id).root.to_string();
        let mut trees: FxHashSet<_> = self.rules.iter().map(|&(at, id)| text(&self.combiners[at], id)).collect();
        let has_shape =
            |id| combiner.pattern(id).root.children.iter().any(|it| it.op != NodeOp::Any || it.label.is_some());
        let new = combiner.reachable().filter(|&id| has_shape(id) && trees.insert(text(&combiner, id)));
        let first = self.operations.len() + self.rules.len();
        self.rules.extend(new.map(|id| (self.combiners.len(), id)));
        self.experience.queue.add(first..self.operations.len() + self.rules.len(), 0);
        self.combiners.push(combiner);
    }

    fn tree(&self, goal: usize, capabilities: &TargetCapabilities, random: &mut Random) -> Node<'_> {
        match self.operations.get(goal) {
            Some(name) if name.starts_with("llvm.") => Node { op: NodeOp::Intrinsic(name), ..Node::default() },
            Some(name) => Node { op: NodeOp::Named(name), ..Node::default() },
            None => {
                let (position, rule) = self.rules[goal - self.operations.len()];
                let translator = RuleTranslator { types: None, capabilities, prefers_floats: random.flip() };
                translator.translate(&self.combiners[position].pattern(rule).root, None)
            }
        }
    }

    pub fn generate(&self, ticket: Ticket, synthesiser: Synthesiser, random: &mut Random) -> Option<Candidate> {
        let root = self.tree(ticket.goal, synthesiser.capabilities, random);
        let name = operation(&root);
        let genes: Vec<_> = (0..=root.descendants().len()).map(|_| random.gene()).collect();
        let looseness = random.one_of(LOOSENESS);
        let attributes: &[&str] = if random.percent(STRICT_PERCENT) { &["strictfp"] } else { &[] };
        let literal = takes_unknown_literal(name, synthesiser.capabilities)
            .then(|| self.experience.literals.choose(ticket, random))
            .flatten();
        let Built { module, guesswork, .. } =
            synthesiser.build(&Blueprint { attributes, looseness, literal, ..Blueprint::new(&root, &genes) })?;
        let ingredients = Ingredients::of(name, &module);
        Some(Candidate { aim: Aim { ticket, goal: Goal::Operation { literal }, guesswork, ingredients }, module })
    }

    pub fn learn(&mut self, ticket: Ticket, literal: Option<u32>, result: InputResult) {
        let OperationExperience { queue, literals } = &mut self.experience;
        let has_failed = result == InputResult::Failed;
        let is_literal_suspect = literal.is_some_and(|literal| literals.learn(ticket.goal, literal, has_failed));
        let outcome = match result {
            InputResult::Failed if !is_literal_suspect => Try::Failure,
            InputResult::Failed | InputResult::NothingNew => Try::Miss,
            InputResult::NewCoverage => Try::Progress,
        };
        queue.put_back(ticket, outcome);
    }
}

fn takes_unknown_literal(operation: &str, capabilities: &TargetCapabilities) -> bool {
    let signature = operation.strip_prefix("llvm.").and_then(|name| capabilities.intrinsic(name));
    signature.is_some_and(|it| it.params.iter().any(|param| param.immediate && param.range.is_none()))
}
