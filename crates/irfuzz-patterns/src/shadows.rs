//! Finds the patterns of SelectionDAG that can never be selected, because an earlier one matches whatever they do.
//!
//! This walks the table as the selector would, for a node of which it knows only that one pattern's checks hold. If
//! those take it to an earlier leaf, so would any real node.

use rustc_hash::FxHashMap;

use crate::{
    PatternId, Settings, Table,
    format::Meaning,
    table::{Step, StepId, path_back},
};

/// A node of the matched tree. The root is 0.
type Place = usize;

/// What a check asks, however the table has come to the node.
#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Feature(i64),
    OfNode(Place, Meaning, i64),
    Same(Place, Place),
    /// The step with this number asks something that we cannot compare with another's.
    Opaque(usize),
}

#[derive(Clone, Copy)]
struct Check {
    /// The number of its fact.
    fact: usize,
    /// The settings under which it passes for any node.
    holds: Settings,
    /// The first step that does not depend on it.
    end: usize,
}

/// For each pattern, the one that shadows it. `settings` has those that enable each pattern, and `predicates` gives
/// those under which a predicate is known to hold.
pub fn find(table: &Table, settings: &[Settings], predicates: impl Fn(u16) -> Settings) -> Vec<Option<PatternId>> {
    let checks = checks(&table.steps, predicates);
    // For each fact, the latest pattern that has it.
    let mut known_to = vec![None; checks.len()];
    let mut shadower = |pattern: PatternId| {
        let enabling = Some(settings[pattern.index()]).filter(|it| it.first().is_some())?;
        let (_, leaf) = table.leaves[pattern.index()];
        path_back(&table.steps, leaf).for_each(|step| known_to[checks[step].fact] = Some(pattern));
        let mut next = 0;
        while next < leaf.index() {
            let Check { fact, holds, end } = checks[next];
            if known_to[fact] != Some(pattern) && enabling.intersection(holds) != enabling {
                next = end;
            } else if matches!(table.steps[next].meaning, Meaning::Morph | Meaning::Done) {
                return table.pattern_at(table.steps[next].proof);
            } else {
                next += 1;
            }
        }
        None
    };
    table.patterns().map(&mut shadower).collect()
}

/// One for each step. The steps that depend on one follow it directly.
fn checks(steps: &[Step], predicates: impl Fn(u16) -> Settings) -> Vec<Check> {
    let mut reader = FactReader { steps, parents: vec![0], children: FxHashMap::default(), places: Vec::new() };
    let mut numbers = FxHashMap::default();
    let mut checks = Vec::new();
    for number in 0..steps.len() {
        let fact = reader.read(number);
        let holds = match fact {
            None => Settings::ALL,
            Some(Fact::Feature(predicate)) => predicates(predicate as u16),
            Some(_) => Settings::default(),
        };
        let fact = fact.map_or(number, |fact| *numbers.entry(fact).or_insert(number));
        checks.push(Check { fact, holds, end: number + 1 });
    }
    for (number, step) in steps.iter().enumerate().rev() {
        if let Some(parent) = step.parent.map(StepId::index) {
            checks[parent].end = checks[parent].end.max(checks[number].end);
        }
    }
    checks
}

struct FactReader<'a> {
    steps: &'a [Step],
    /// Of each place.
    parents: Vec<Place>,
    children: FxHashMap<(Place, i64), Place>,
    /// For each step so far: the current node after it, and the node that it is about.
    places: Vec<(Place, Place)>,
}

impl FactReader<'_> {
    /// The steps must come in order. There is no fact for one that checks nothing.
    fn read(&mut self, number: usize) -> Option<Fact> {
        use Meaning::*;
        let Step { parent, meaning, operands: [first, second, ..], .. } = self.steps[number];
        let before = parent.map_or(0, |parent| self.places[parent.index()].0);
        let subject = match meaning {
            Enter | Record | Same | Type | Integer | Condition => self.child(before, first),
            Sibling => self.child(self.parents[before], first),
            Leave => self.parents[before],
            _ => before,
        };
        self.places.push((if matches!(meaning, Enter | Sibling | Leave) { subject } else { before }, subject));
        let recorded = || self.recorded(parent?, second);
        let fact = match meaning {
            Enter | Sibling | Leave | Record | Emit | Morph | Done => return None,
            Feature => Some(Fact::Feature(first)),
            Opcode | ValueType | And | Or | AllOnes | AllZeros | Predicate => {
                Some(Fact::OfNode(subject, meaning, first))
            }
            Type | Integer | Condition => Some(Fact::OfNode(subject, meaning, second)),
            Complex => recorded().map(|place| Fact::OfNode(place, meaning, first)),
            Same => recorded().map(|place| Fact::Same(place.min(subject), place.max(subject))),
            _ => None,
        };
        fact.or(Some(Fact::Opaque(number)))
    }

    /// A negative position is the node itself.
    fn child(&mut self, parent: Place, position: i64) -> Place {
        if position < 0 {
            return parent;
        }
        *self.children.entry((parent, position)).or_insert_with(|| {
            self.parents.push(parent);
            self.parents.len() - 1
        })
    }

    /// A complex matcher records values of its own, so the slots after one are not known.
    fn recorded(&self, last: StepId, slot: i64) -> Option<Place> {
        let path = Vec::from_iter(path_back(self.steps, last));
        let known = path.into_iter().rev().take_while(|&step| self.steps[step].meaning != Meaning::Complex);
        let record = known.filter(|&step| self.steps[step].meaning == Meaning::Record).nth(slot.try_into().ok()?)?;
        Some(self.places[record].1)
    }
}
