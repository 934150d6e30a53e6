//! Everything that has been covered so far.

use std::{collections::BTreeSet, fmt, rc::Rc};

use fixedbitset::FixedBitSet;
use irfuzz_llvm::{Backend, Trace};
use irfuzz_patterns::{Catalogue, Obstacle, PatternId};

use crate::marks::{self, PatternMarks};

/// A mutant gets credit for at most this many blocks, and as many entries.
const MOST_CREDITED: usize = 400;
/// In a mutant's credit, entries count this many times as much as blocks.
const ENTRY_CREDIT: f32 = 2.0;
/// In the worth of an input, a block counts as this many entries. One pattern has a few dozen entries.
const BLOCK_WORTH: usize = 10;
/// The first inputs of a campaign reach much that any other input would have reached too.
const MOST_WORTH: usize = 1000;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Covered {
    blocks: FixedBitSet,
    entries: FixedBitSet,
    /// The patterns whose code has run with an observed result. Only with `--execute`.
    checked: Option<BTreeSet<usize>>,
    #[serde(skip)]
    catalogue: Option<Rc<Catalogue>>,
    /// The name of the listing of the catalogue's patterns, once that has been saved.
    pub(crate) listing: Option<String>,
}

/// What a trace added.
#[derive(Clone, Copy, Default)]
pub struct Gain {
    pub blocks: usize,
    pub entries: usize,
}

impl Gain {
    pub fn plus(self, other: Self) -> Self {
        Self { blocks: self.blocks + other.blocks, entries: self.entries + other.entries }
    }

    pub fn is_any(self) -> bool {
        self.blocks + self.entries > 0
    }

    /// For comparing mutants. A large find is mostly luck, so it counts for less than its size.
    pub fn credit(self) -> f32 {
        let root = |count: usize| (count.min(MOST_CREDITED) as f32).sqrt();
        root(self.blocks) + ENTRY_CREDIT * root(self.entries)
    }

    /// For comparing sources and targets, in table entries.
    pub fn worth(self) -> u64 {
        (BLOCK_WORTH * self.blocks + self.entries).min(MOST_WORTH) as u64
    }
}

impl Covered {
    pub fn new(backend: &Backend, catalogue: Option<Rc<Catalogue>>) -> Self {
        Self {
            blocks: FixedBitSet::with_capacity(backend.block_count as usize),
            entries: FixedBitSet::with_capacity(backend.table_size as usize),
            checked: None,
            listing: None,
            catalogue,
        }
    }

    pub fn add(&mut self, trace: &Trace) -> Gain {
        let grow = |set: &mut FixedBitSet, items: &[u32]| items.iter().filter(|&&item| !set.put(item as usize)).count();
        Gain { blocks: grow(&mut self.blocks, &trace.blocks), entries: grow(&mut self.entries, &trace.entries) }
    }

    /// Takes the coverage that was saved for the same LLVM and target.
    pub(crate) fn resume(&mut self, saved: Self) {
        *self = Self { catalogue: self.catalogue.take(), ..saved };
    }

    pub fn has_block(&self, block: u32) -> bool {
        self.blocks.contains(block as usize)
    }

    pub fn lacks(&self, trace: &Trace) -> bool {
        let lacks = |set: &FixedBitSet, items: &[u32]| items.iter().any(|&item| !set[item as usize]);
        lacks(&self.blocks, &trace.blocks) || lacks(&self.entries, &trace.entries)
    }

    pub(crate) fn selected_by(&self, trace: &Trace) -> impl Iterator<Item = PatternId> {
        self.catalogue.iter().flat_map(|catalogue| catalogue.table().selected_by(&trace.entries))
    }

    /// The reachable patterns that the trace selects, and that have not been checked.
    pub fn unchecked_in(&self, trace: &Trace) -> Vec<PatternId> {
        let is_reachable = |id| self.catalogue.as_ref().is_some_and(|catalogue| catalogue.is_reachable(id));
        let is_checked = |id: PatternId| self.checked.as_ref().is_some_and(|checked| checked.contains(&id.index()));
        self.selected_by(trace).filter(|&id| is_reachable(id) && !is_checked(id)).collect()
    }

    pub fn add_checked(&mut self, patterns: &[PatternId]) {
        self.checked.get_or_insert_default().extend(patterns.iter().map(|id| id.index()));
    }

    /// Which patterns have been selected, if the table could be decoded.
    pub fn marks(&self) -> Option<PatternMarks> {
        let table = self.listing.clone()?;
        let catalogue = self.catalogue.as_deref()?;
        let mark = |id| match (catalogue.is_reachable(id), self.entries[catalogue.table().leaf(id) as usize]) {
            (false, _) => marks::DISABLED,
            (true, false) => marks::UNCOVERED,
            (true, true) => marks::COVERED,
        };
        let marks = catalogue.table().patterns().map(mark).collect();
        Some(PatternMarks { table, marks, checked: self.checked.clone().unwrap_or_default() })
    }

    pub fn totals(&self) -> Totals {
        let catalogue = self.catalogue.as_deref();
        let is_selected = |it: &Catalogue, id| self.entries[it.table().leaf(id) as usize];
        let selected = |it: &Catalogue| it.reachable().filter(|&id| is_selected(it, id)).count();
        let blocked = |is_counted: fn(Obstacle) -> bool| {
            let is_blocked = |it: &Catalogue, id| !is_selected(it, id) && it.obstacle(id).is_some_and(is_counted);
            catalogue.map(|it| it.reachable().filter(|&id| is_blocked(it, id)).count())
        };
        Totals {
            table_size: self.entries.len(),
            table_read: self.entries.count_ones(..),
            blocks: self.blocks.count_ones(..),
            patterns: catalogue.map(|it| it.table().patterns().len()),
            patterns_reachable: catalogue.map(|it| it.reachable().count()),
            patterns_selected: catalogue.map(selected),
            patterns_shadowed: blocked(|it| matches!(it, Obstacle::Shadowed(_))),
            patterns_illegal: blocked(|it| matches!(it, Obstacle::IllegalType(_))),
            patterns_checked: catalogue.and(self.checked.as_ref()).map(BTreeSet::len),
        }
    }
}

/// The counts of patterns are missing if the table could not be decoded.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Totals {
    pub table_size: usize,
    pub table_read: usize,
    pub blocks: usize,
    pub patterns: Option<usize>,
    pub patterns_reachable: Option<usize>,
    /// Of the reachable ones.
    pub patterns_selected: Option<usize>,
    /// Of the reachable ones that are not selected.
    pub patterns_shadowed: Option<usize>,
    /// Of the reachable ones that are neither selected nor shadowed: those with a type that is illegal.
    pub patterns_illegal: Option<usize>,
    /// Of the selected ones. It is missing unless code is run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patterns_checked: Option<usize>,
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Totals {
    /// The least that two sets of inputs cover together.
    pub fn or_more(self, other: Self) -> Self {
        Self {
            table_read: self.table_read.max(other.table_read),
            blocks: self.blocks.max(other.blocks),
            patterns_selected: self.patterns_selected.max(other.patterns_selected),
            patterns_checked: self.patterns_checked.max(other.patterns_checked),
            ..self
        }
    }

    pub fn table_percent(&self) -> f64 {
        percent(self.table_read, self.table_size)
    }

    pub fn pattern_percent(&self) -> Option<f64> {
        Some(percent(self.patterns_selected?, self.patterns_reachable?))
    }

    pub fn checked_percent(&self) -> Option<f64> {
        Some(percent(self.patterns_checked?, self.patterns_reachable?))
    }
}

/// Some lines of a summary.
impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { table_read, table_size, blocks, .. } = self;
        writeln!(f, "matcher table  {table_read} of {table_size} entries ({:.2}%)", self.table_percent())?;
        if let Self {
            patterns: Some(all),
            patterns_reachable: Some(reachable),
            patterns_selected: Some(selected),
            ..
        } = *self
        {
            let share = percent(selected, reachable);
            writeln!(
                f,
                "patterns       {selected} selected of {reachable} reachable ({share:.2}%); the table has {all}"
            )?;
            let [shadowed, illegal] = [self.patterns_shadowed, self.patterns_illegal].map(Option::unwrap_or_default);
            if shadowed + illegal > 0 {
                let share = percent(selected, reachable.saturating_sub(shadowed + illegal));
                writeln!(
                    f,
                    "shadowed       {shadowed} of the reachable patterns, and {illegal} have an illegal type; \
                     {share:.2}% of the others are selected"
                )?;
            }
        }
        if let Some((checked, share)) = self.patterns_checked.zip(self.checked_percent()) {
            writeln!(
                f,
                "checked        {checked} patterns ran with an observed result ({share:.2}% of the reachable)"
            )?;
        }
        write!(f, "basic blocks   {blocks}")
    }
}
