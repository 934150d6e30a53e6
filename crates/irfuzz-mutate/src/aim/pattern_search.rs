//! Goes after the patterns that have not been selected.
//!
//! Each check of a pattern has an offset that is read only if it passes, so a candidate shows how far down it got. The
//! genes that got furthest are kept and varied. So is the smallest input of any origin that got furthest.
//!
//! Patterns that the CPU disables come later, and count as done at the check that rejects them. Each describes code
//! that matters on another CPU, and that this CPU must compile in some other way.

use std::rc::Rc;

use irfuzz_ir::Module;
use irfuzz_patterns::{Catalogue, Node, NodeOp, Pattern, PatternId, TableKind};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{
    candidate::{Aim, Attempt, Candidate, Goal},
    knowledge::{FruitlessTries, GenePool, ProvableGene, Readers},
    queue::{GoalQueue, Ticket, Try},
    repeats::{Fingerprint, Repeats},
    rules::{RuleTranslator, RuleTypes},
};
use crate::{
    Mutator, TargetCapabilities,
    backoff::Ingredients,
    random::{PLAIN_GENE, Random},
    synthesis::{Blueprint, Built, Guesswork, Recipes, Synthesiser, needs_recipe, node_name, operation, value_type},
};

/// A disabled pattern gets its first try when the others have had this many.
const HEAD_START: u32 = 5;
/// When patterns are to be checked, that of an intrinsic gets its first try when the others have had this many.
const INTRINSIC_DELAY: u32 = 3;
/// A pattern's first tries are built from its tree. After those, this share are, and the rest mutate the input that got
/// furthest.
const FIRST_TRIES: u32 = 3;
const BUILD_PERCENT: u32 = 88;
/// When a tree cannot be built, that input is mutated instead this often.
const FALLBACK_PERCENT: u32 = 30;
/// This share of the builds start from the genes that got furthest.
const REUSE_PERCENT: u32 = 70;
/// The chances that each gene changes add up to this, within these bounds for one gene.
const TREE_CHANGE_PERCENT: u32 = 150;
const LEAST_CHANGE_PERCENT: u32 = 2;
const MOST_CHANGE_PERCENT: u32 = 35;
/// The chance for the gene of a node whose check has not passed yet.
const SUSPECT_CHANGE_PERCENT: u32 = 80;
/// A try is given up when this many of its candidates in a row have compiled before.
const MOST_REPEATS: usize = 4;
/// The values of [`Blueprint::looseness`] that are drawn from.
const LOOSENESS: [u32; 4] = [0, 0, 0, 20];

pub struct PatternSearch {
    measured: Rc<Catalogue>,
    /// The types of the rules, if the table is GlobalISel's.
    rule_types: Option<RuleTypes>,
    pub queue: GoalQueue,
    pub readers: Readers,
    /// The patterns whose code has been run. There is no set unless that is the aim.
    checked: Option<FxHashSet<PatternId>>,
    pool: GenePool,
    fruitless_tries: FruitlessTries,
    repeats: Repeats,
    /// The genes that passed the most checks of each pattern, and how many.
    best: FxHashMap<usize, (Vec<u64>, usize)>,
}

/// The fields of a [`PatternSearch`] that its tries have filled.
#[derive(Serialize, Deserialize)]
pub struct PatternExperience {
    queue: GoalQueue,
    checked: Option<FxHashSet<PatternId>>,
    pool: GenePool,
    fruitless_tries: FruitlessTries,
    best: FxHashMap<usize, (Vec<u64>, usize)>,
}

impl PatternSearch {
    pub fn new(measured: Rc<Catalogue>) -> Self {
        let rule_types = (measured.kind() == TableKind::Global).then(|| RuleTypes::of(&measured));
        let selectable = measured.reachable().filter(|&id| measured.obstacle(id).is_none());
        let mut queue = GoalQueue::new(selectable.map(PatternId::index));
        queue.stagger(|goal| measured.table().pattern(goal).map_or(0, |id| prerequisites(&measured.pattern(id).root)));
        let readers = Readers::new(measured.table_size());
        let disabled = measured.table().patterns().filter(|&id| !measured.is_reachable(id));
        let mut ends = FxHashSet::default();
        let distinct = disabled.filter(|&id| measured.furthest(id).is_some_and(|end| ends.insert(end)));
        queue.add(distinct.map(PatternId::index), HEAD_START);
        let (pool, fruitless_tries, repeats, best) = Default::default();
        Self { measured, rule_types, queue, readers, checked: None, pool, fruitless_tries, repeats, best }
    }

    pub fn experience(&self) -> PatternExperience {
        PatternExperience {
            queue: self.queue.clone(),
            checked: self.checked.clone(),
            pool: self.pool.clone(),
            fruitless_tries: self.fruitless_tries.clone(),
            best: self.best.clone(),
        }
    }

    pub fn resume(&mut self, PatternExperience { queue, checked, pool, fruitless_tries, best }: PatternExperience) {
        self.queue = queue;
        self.checked = checked;
        self.pool = pool;
        self.fruitless_tries = fruitless_tries;
        self.best = best;
    }

    pub fn focus_on(&mut self, patterns: impl Iterator<Item = PatternId>) {
        self.queue = GoalQueue::new(patterns.map(PatternId::index));
    }

    /// From the first call on, the patterns of intrinsics come later. The compilation that says what an intrinsic
    /// computes often selects the same pattern, so checking one of those tells less.
    pub fn add_checked(&mut self, patterns: &[PatternId]) {
        if self.checked.is_none() {
            let is_intrinsic = |node: &&Node| matches!(node.op, NodeOp::Intrinsic(_));
            let has_intrinsic = |id| self.measured.pattern(id).root.descendants().iter().any(is_intrinsic);
            self.queue.delay(|goal| self.measured.table().pattern(goal).is_some_and(has_intrinsic), INTRINSIC_DELAY);
        }
        self.checked.get_or_insert_default().extend(patterns);
    }

    pub fn has_selected(&self, pattern: PatternId) -> bool {
        self.readers.of(self.measured.table().leaf(pattern)).is_some()
    }

    /// One more try at a pattern, which is built from the tree, or else is a mutant of the input that got furthest.
    pub fn extra_ticket(pattern: PatternId) -> Ticket {
        Ticket::extra(pattern.index(), FIRST_TRIES)
    }

    /// The tree of the pattern that ends at an offset.
    pub fn tree_at(&self, offset: u32, capabilities: &TargetCapabilities, prefers_floats: bool) -> Option<Node<'_>> {
        Some(self.tree(self.measured.table().pattern_at(offset)?, capabilities, prefers_floats))
    }

    /// In SelectionDAG's words. Only a rule of GlobalISel leaves it open which values are floating point.
    fn tree(&self, id: PatternId, capabilities: &TargetCapabilities, prefers_floats: bool) -> Node<'_> {
        let root = self.measured.pattern(id).root;
        let Some(types) = &self.rule_types else { return root };
        RuleTranslator { types: Some(types), capabilities, prefers_floats }.translate(&root, None)
    }

    fn goal(&self, ticket: Ticket) -> PatternId {
        self.measured.table().pattern(ticket.goal).expect("the queue holds patterns")
    }

    /// Drops the patterns that are done, and the disabled ones that the CPU has no registers or intrinsics for.
    pub fn next(&mut self, synthesiser: Synthesiser) -> Option<Ticket> {
        let is_at_home = |node: &&Node| {
            !matches!(node.op, NodeOp::Intrinsic(_))
                && node
                    .ty
                    .and_then(|name| value_type(name, synthesiser.capabilities))
                    .is_none_or(|ty| synthesiser.palette.has(&ty))
        };
        loop {
            let ticket = self.queue.take()?;
            let id = self.goal(ticket);
            let measured = &self.measured;
            let is_unchecked = measured.is_reachable(id) && self.checked.as_ref().is_some_and(|it| !it.contains(&id));
            if measured.furthest(id).is_some_and(|end| is_unchecked || self.readers.of(end).is_none())
                && (measured.is_reachable(id) || measured.pattern(id).root.descendants().iter().all(is_at_home))
            {
                return Some(ticket);
            }
            self.best.remove(&ticket.goal);
        }
    }

    pub fn generate(
        &self,
        ticket: Ticket,
        synthesiser: Synthesiser,
        mutator: &Mutator,
        random: &mut Random,
    ) -> Option<Candidate> {
        let pattern = self.measured.pattern(self.goal(ticket));
        if !ticket.is_extra() && !self.fruitless_tries.allows(&pattern.root, random) {
            return None;
        }
        // A repeat is of use to a focus, and to a run that gives it other arguments.
        let takes_repeats = ticket.is_extra() || self.checked.is_some();
        let mut tries = (0..MOST_REPEATS).map_while(|_| self.attempt(ticket, &pattern, synthesiser, mutator, random));
        let (module, guesswork, attempt) =
            tries.find(|(.., it)| takes_repeats || !self.repeats.contains(it.fingerprint))?;
        let ingredients = Ingredients::of(operation(&pattern.root), &module);
        Some(Candidate { module, aim: Aim { ticket, goal: Goal::Pattern(attempt), guesswork, ingredients } })
    }

    fn attempt(
        &self,
        ticket: Ticket,
        pattern: &Pattern,
        synthesiser: Synthesiser,
        mutator: &Mutator,
        random: &mut Random,
    ) -> Option<(Module, Guesswork, Attempt)> {
        let mut attempt = Attempt { leaf: self.measured.table().leaf(self.goal(ticket)), ..Attempt::default() };
        let is_built = ticket.misses < FIRST_TRIES || random.percent(BUILD_PERCENT);
        let (module, guesswork) =
            is_built.then(|| self.build(ticket, &mut attempt, synthesiser, random)).flatten().or_else(|| {
                attempt.genes.clear();
                attempt.provable.clear();
                (!is_built || random.percent(FALLBACK_PERCENT)).then(|| self.vary_reader(pattern, mutator, random))?
            })?;
        attempt.fingerprint = Fingerprint::of(&module);
        Some((module, guesswork, attempt))
    }

    /// An input that got less than halfway has too little in common with the pattern.
    fn vary_reader(&self, pattern: &Pattern, mutator: &Mutator, random: &mut Random) -> Option<(Module, Guesswork)> {
        let later_half = &pattern.proofs[(pattern.proofs.len() - 1) / 2..];
        let furthest = later_half.iter().rev().find_map(|&offset| self.readers.of(offset))?;
        let mut module = Module::clone(furthest);
        for _ in 0..random.one_of([1, 1, 2]) {
            let strategy = random.one_of(["modify", "modify", "modify", "retype", "operation"]);
            module = mutator.mutate_with(strategy, module, None, random.gene()).module;
        }
        Some((module, Guesswork::None))
    }

    fn build(
        &self,
        ticket: Ticket,
        attempt: &mut Attempt,
        synthesiser: Synthesiser,
        random: &mut Random,
    ) -> Option<(Module, Guesswork)> {
        let id = self.goal(ticket);
        let best = self.best.get(&ticket.goal).filter(|_| random.percent(REUSE_PERCENT));
        let passed = best.map_or(Vec::new(), |&(_, count)| self.measured.pattern(id).proofs[..count].into());
        let tree = self.tree(id, synthesiser.capabilities, random.flip());
        let nodes = tree.descendants();
        let is_first = ticket.misses < FIRST_TRIES && !self.best.contains_key(&ticket.goal);
        // A large tree would never keep all of its good genes if each had the same chance of changing as in a small
        // one.
        let change = (TREE_CHANGE_PERCENT / nodes.len() as u32).clamp(LEAST_CHANGE_PERCENT, MOST_CHANGE_PERCENT);
        let shared_gene = random.gene();
        for position in 0..=nodes.len() {
            let is_made_by_recipe = nodes.get(position).is_some_and(|node| needs_recipe(node));
            let checked = nodes.get(position).filter(|node| node.opaque_proof.is_some() && !is_made_by_recipe);
            let is_in_doubt =
                checked.is_some_and(|node| node.opaque_proof.is_some_and(|proof| !passed.contains(&proof)));
            let chance = if is_in_doubt || is_made_by_recipe { SUSPECT_CHANGE_PERCENT } else { change };
            let kept = best.map(|(genes, _)| genes[position]).filter(|_| !random.percent(chance));
            let proven = checked.and_then(|node| self.pool.pick(node, random));
            let proven = proven.filter(|_| is_first || !random.percent(change));
            // Nodes with the same checks need the same guess, which one gene for all of them gives.
            let new = match checked {
                Some(node) => shared_gene ^ GenePool::key(node, None),
                None if is_first => random.gene() | PLAIN_GENE,
                None => random.gene(),
            };
            let gene = kept.or(proven).unwrap_or(new);
            attempt.genes.push(gene);
            attempt.provable.extend(checked.and_then(|node| ProvableGene::of(node, gene)));
        }
        let attributes = self.measured.attributes(id).unwrap_or_default();
        let looseness = if is_first { 0 } else { random.one_of(LOOSENESS) };
        let blueprint = Blueprint { attributes, looseness, ..Blueprint::new(&tree, &attempt.genes) };
        let Built { module, guesswork, recipes } = synthesiser.build(&blueprint)?;
        attempt.recipes = recipes;
        Some((module, guesswork))
    }

    pub fn learn(&mut self, ticket: Ticket, attempt: Attempt, entries: &[u32], recipes: &mut Recipes) {
        let id = self.goal(ticket);
        let pattern = self.measured.pattern(id);
        let range = pattern.proofs.iter().min().zip(pattern.proofs.last());
        let read: FxHashSet<u32> =
            entries.iter().copied().filter(|it| range.is_some_and(|(low, high)| (low..=high).contains(&it))).collect();
        let passed = pattern.proofs.iter().take_while(|proof| read.contains(proof)).count();
        self.repeats.add(attempt.fingerprint);
        attempt.provable.iter().for_each(|gene| self.pool.learn(gene, read.contains(&gene.proof)));
        attempt.recipes.iter().for_each(|used| recipes.learn(used, pattern.proofs.get(passed).copied()));
        self.fruitless_tries.learn(&pattern.root, self.measured.furthest(id).is_some_and(|it| read.contains(&it)));
        let record = self.best.get(&ticket.goal).map(|(_, count)| *count);
        let is_built = !attempt.genes.is_empty();
        if is_built && Some(passed) >= record {
            self.best.insert(ticket.goal, (attempt.genes, passed));
        }
        let has_progressed = is_built && record.is_some_and(|record| passed > record);
        self.queue.put_back(ticket, if has_progressed { Try::Progress } else { Try::Miss });
    }
}

/// A tree with a backend's own nodes is made from the recipes of smaller ones, so those should be tried before it.
fn prerequisites(root: &Node) -> u64 {
    let nodes = root.descendants();
    let operations = nodes.iter().skip(1).filter(|node| !node.children.is_empty()).count();
    if nodes.iter().any(|node| node_name(node).contains("::")) { 1 + operations as u64 } else { 0 }
}
