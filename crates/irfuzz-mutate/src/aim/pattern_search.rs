//! Goes after the patterns that have not been selected.
//!
//! Each check of a pattern has an offset that is read only if it passes, so a candidate shows how far down it got. The
//! genes that got furthest are kept and varied. So is the smallest input of any origin that got furthest.
//!
//! Patterns that the CPU disables come later, and count as done at the check that rejects them. Each describes code
//! that matters on another CPU, and that this CPU must compile in some other way.

use std::rc::Rc;

use irfuzz_ir::Module;
use irfuzz_patterns::{Catalogue, Node, NodeOp, Pattern, PatternId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{
    candidate::{Aim, Attempt, Candidate},
    knowledge::{GenePool, Readers},
    queue::{GoalQueue, Ticket, Try},
};
use crate::{
    Mutator,
    backoff::Ingredients,
    random::Random,
    synthesis::{Blueprint, Doubt, Synthesiser, value_type},
};

/// A disabled pattern gets its first try when the others have had this many.
const HEAD_START: u32 = 5;
/// When patterns are to be checked, that of an intrinsic gets its first try when the others have had this many.
const INTRINSIC_DELAY: u32 = 3;
/// A pattern's first tries are built from its tree. After those, this share are, and the rest mutate the input that got
/// furthest.
const FIRST_TRIES: u32 = 3;
const BUILD_PERCENT: u32 = 80;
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
/// The values of [`Blueprint::looseness`] that are drawn from.
const LOOSENESS: [u32; 4] = [0, 0, 0, 20];

pub struct PatternSearch {
    measured: Rc<Catalogue>,
    guide: Rc<Catalogue>,
    /// The guide's patterns by the instruction that they end with, if the guide is another table.
    emitters: Option<FxHashMap<String, Vec<PatternId>>>,
    pub queue: GoalQueue,
    pub readers: Readers,
    /// The patterns whose code has been run. There is no set unless that is the aim.
    checked: Option<FxHashSet<PatternId>>,
    pool: GenePool,
    /// The attempt that passed the most checks of each pattern, and how many.
    best: FxHashMap<usize, (Attempt, usize)>,
}

/// The fields of a [`PatternSearch`] that its tries have filled.
#[derive(Serialize, Deserialize)]
pub struct PatternExperience {
    queue: GoalQueue,
    checked: Option<FxHashSet<PatternId>>,
    pool: GenePool,
    best: FxHashMap<usize, (Attempt, usize)>,
}

impl PatternSearch {
    pub fn new(measured: Rc<Catalogue>, guide: Rc<Catalogue>) -> Self {
        let emitters = (!Rc::ptr_eq(&measured, &guide)).then(|| {
            let mut emitters: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (id, name) in guide.reachable().filter_map(|id| Some((id, guide.pattern(id).instructions.pop()?))) {
                emitters.entry(name.into()).or_default().push(id);
            }
            emitters
        });
        let selectable = measured.reachable().filter(|&id| measured.shadowed_by(id).is_none());
        let mut queue = GoalQueue::new(selectable.map(PatternId::index));
        let readers = Readers::new(measured.table_size());
        let disabled = measured.table().patterns().filter(|&id| !measured.is_reachable(id));
        let mut ends = FxHashSet::default();
        let distinct = disabled.filter(|&id| measured.furthest(id).is_some_and(|end| ends.insert(end)));
        queue.add(distinct.map(PatternId::index), HEAD_START);
        let (pool, best) = Default::default();
        Self { measured, guide, emitters, queue, readers, checked: None, pool, best }
    }

    pub fn experience(&self) -> PatternExperience {
        let Self { queue, checked, pool, best, .. } = self;
        PatternExperience { queue: queue.clone(), checked: checked.clone(), pool: pool.clone(), best: best.clone() }
    }

    pub fn resume(&mut self, experience: PatternExperience) {
        PatternExperience { queue: self.queue, checked: self.checked, pool: self.pool, best: self.best } = experience;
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

    /// Its try is built from the tree, or else is a mutant of the input that got furthest.
    pub fn extra_ticket(pattern: PatternId) -> Ticket {
        Ticket::extra(pattern.index(), FIRST_TRIES)
    }

    /// Each reachable pattern, with the name of the node or the intrinsic at its root.
    pub fn roots(&self) -> impl Iterator<Item = (&str, PatternId)> {
        self.measured.reachable().map(|id| (root_name(&self.measured.pattern(id)), id))
    }

    /// The tree of the SelectionDAG pattern that ends at an offset.
    pub fn root_at(&self, offset: u32) -> Option<Node<'_>> {
        let id = self.measured.table().pattern_at(offset).filter(|_| self.emitters.is_none())?;
        Some(self.measured.pattern(id).root)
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
        let id = self.goal(ticket);
        let pattern = self.measured.pattern(self.goal(ticket));
        let mut attempt = Attempt { leaf: self.measured.table().leaf(id), source: id, genes: Vec::new() };
        let is_built = ticket.misses < FIRST_TRIES || random.percent(BUILD_PERCENT);
        let (module, doubt) =
            is_built.then(|| self.build(id, &mut attempt, synthesiser, random)).flatten().or_else(|| {
                attempt.genes.clear();
                (!is_built || random.percent(FALLBACK_PERCENT)).then(|| self.vary_reader(&pattern, mutator, random))?
            })?;
        Some(Candidate {
            aim: Aim {
                ticket,
                attempt: Some(attempt),
                doubt,
                ingredients: Ingredients::of(root_name(&pattern), &module),
            },
            module,
        })
    }

    fn vary_reader(&self, pattern: &Pattern, mutator: &Mutator, random: &mut Random) -> Option<(Module, Doubt)> {
        let furthest = pattern.proofs.iter().rev().find_map(|&offset| self.readers.of(offset))?;
        let mut module = Module::clone(furthest);
        for _ in 0..random.one_of([1, 1, 2]) {
            let strategy = random.one_of(["modify", "modify", "modify", "retype", "operation"]);
            module = mutator.mutate_with(strategy, module, None, random.gene()).module;
        }
        Some((module, Doubt::None))
    }

    fn build(
        &self,
        id: PatternId,
        attempt: &mut Attempt,
        synthesiser: Synthesiser,
        random: &mut Random,
    ) -> Option<(Module, Doubt)> {
        let best = self.best.get(&id.index()).filter(|_| random.percent(REUSE_PERCENT));
        attempt.source = match (best, &self.emitters) {
            (Some((best, _)), _) => best.source,
            (_, Some(emitters)) => *random.pick(emitters.get(self.measured.pattern(id).instructions.pop()?)?)?,
            _ => id,
        };
        let pattern = self.guide.pattern(attempt.source);
        let nodes = pattern.root.descendants();
        let passed = best.map_or(&[][..], |(_, count)| &pattern.proofs[..pattern.proofs.len().min(*count)]);
        // A large tree would never keep all of its good genes if each had the same chance of changing as in a small
        // one.
        let change = (TREE_CHANGE_PERCENT / nodes.len() as u32).clamp(LEAST_CHANGE_PERCENT, MOST_CHANGE_PERCENT);
        for position in 0..=nodes.len() {
            let checked = nodes.get(position).filter(|node| node.opaque_proof.is_some());
            let is_in_doubt =
                checked.is_some_and(|node| node.opaque_proof.is_some_and(|proof| !passed.contains(&proof)));
            let kept = best
                .map(|(best, _)| best.genes[position])
                .filter(|_| !random.percent(if is_in_doubt { SUSPECT_CHANGE_PERCENT } else { change }));
            let proven = checked.and_then(|node| self.pool.pick(node, random)).filter(|_| !random.percent(change));
            attempt.genes.push(kept.or(proven).unwrap_or_else(|| random.gene()));
        }
        let attributes = self.measured.attributes(id).unwrap_or_default();
        synthesiser.build(&Blueprint {
            root: &pattern.root,
            genes: &attempt.genes,
            attributes,
            looseness: random.one_of(LOOSENESS),
        })
    }

    pub fn learn(&mut self, ticket: Ticket, attempt: Attempt, entries: &[u32]) {
        let measured = Rc::clone(&self.measured);
        let pattern = measured.pattern(self.goal(ticket));
        let range = pattern.proofs.iter().min().zip(pattern.proofs.last());
        let read: FxHashSet<u32> =
            entries.iter().copied().filter(|it| range.is_some_and(|(low, high)| (low..=high).contains(&it))).collect();
        let passed = pattern.proofs.iter().take_while(|proof| read.contains(proof)).count();
        if self.emitters.is_none() {
            for (node, &gene) in pattern.root.descendants().into_iter().zip(&attempt.genes) {
                if node.opaque_proof.is_some_and(|proof| read.contains(&proof)) {
                    self.pool.add(node, gene);
                }
            }
        }
        let record = self.best.get(&ticket.goal).map_or(0, |(_, count)| *count);
        let is_built = !attempt.genes.is_empty();
        if is_built && passed >= record {
            self.best.insert(ticket.goal, (attempt, passed));
        }
        self.queue.put_back(ticket, if is_built && passed > record { Try::Progress } else { Try::Miss });
    }
}

fn root_name<'a>(pattern: &Pattern<'a>) -> &'a str {
    if let NodeOp::Named(name) | NodeOp::Intrinsic(name) = pattern.root.op { name } else { "" }
}
