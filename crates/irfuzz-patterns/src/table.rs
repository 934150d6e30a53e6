//! A decoded table: a tree of steps, with a pattern at each leaf.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
};

use crate::{
    Format, TableKind,
    encoding::BY_MODE,
    format::{Meaning, Operands},
};

/// A pattern of SelectionDAG, or a rule of GlobalISel. They are numbered in the order of their leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct PatternId(u32);

impl PatternId {
    /// For tables with one row for each pattern.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub struct StepId(u32);

impl StepId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Step {
    pub parent: Option<StepId>,
    pub meaning: Meaning,
    pub operands: Operands,
    /// An offset that the selector reads only when this step has succeeded.
    pub proof: u32,
}

pub struct Table {
    pub(crate) kind: TableKind,
    pub(crate) size: usize,
    /// Each comes after its parent.
    pub(crate) steps: Vec<Step>,
    /// The offset of each pattern's last opcode, and its last step.
    pub(crate) leaves: Vec<(u32, StepId)>,
}

/// The numbers in a table that only a running LLVM can explain.
#[derive(Default)]
pub struct Vocabulary {
    pub opcodes: BTreeSet<u16>,
    pub types: BTreeSet<u16>,
    /// The types that depend on the hardware mode: the number of each, and the index that the selector knows it by.
    pub types_by_mode: BTreeMap<u16, u8>,
    pub features: BTreeSet<u16>,
}

/// From a step back to the start.
pub fn path_back(steps: &[Step], last: StepId) -> impl Iterator<Item = usize> {
    iter::successors(Some(last), |step| steps[step.index()].parent).map(StepId::index)
}

impl Table {
    /// Gives the parent of the next step.
    pub(crate) fn add(&mut self, step: Step) -> Option<StepId> {
        if step.meaning == Meaning::Nothing {
            return step.parent;
        }
        let id = StepId(self.steps.len() as u32);
        if matches!(step.meaning, Meaning::Morph | Meaning::Done) {
            self.leaves.push((step.proof, id));
        }
        self.steps.push(step);
        Some(id)
    }

    pub fn patterns(&self) -> impl ExactSizeIterator<Item = PatternId> + use<> {
        (0..self.leaves.len() as u32).map(PatternId)
    }

    /// The pattern with this [`PatternId::index`].
    pub fn pattern(&self, index: usize) -> Option<PatternId> {
        (index < self.leaves.len()).then_some(PatternId(index as u32))
    }

    /// A pattern is selected when this offset is read.
    pub fn leaf(&self, pattern: PatternId) -> u32 {
        self.leaves[pattern.index()].0
    }

    pub fn pattern_at(&self, leaf: u32) -> Option<PatternId> {
        self.leaves.binary_search_by_key(&leaf, |(offset, _)| *offset).ok().map(|index| PatternId(index as u32))
    }

    /// The patterns that are selected when these entries are read.
    pub fn selected_by(&self, entries: &[u32]) -> impl Iterator<Item = PatternId> {
        entries.iter().filter_map(|&offset| self.pattern_at(offset))
    }

    /// From the leaf back to the start.
    pub(crate) fn path_back(&self, pattern: PatternId) -> impl Iterator<Item = &Step> {
        path_back(&self.steps, self.leaves[pattern.index()].1).map(|step| &self.steps[step])
    }

    pub fn vocabulary(&self, format: &Format) -> Vocabulary {
        let mut words = Vocabulary::default();
        for step in &self.steps {
            let (set, operand) = match (step.meaning, self.kind) {
                (Meaning::Feature, _) => (&mut words.features, 0),
                (Meaning::Opcode, TableKind::Dag) => (&mut words.opcodes, 0),
                (Meaning::ValueType, _) => (&mut words.types, 0),
                (Meaning::Type | Meaning::Emit | Meaning::Morph, TableKind::Dag) => (&mut words.types, 1),
                (Meaning::Type, TableKind::Global) => (&mut words.types, 2),
                _ => continue,
            };
            set.extend(u16::try_from(step.operands[operand]));
        }
        if self.kind == TableKind::Dag {
            words.types.remove(&format.pointer_type);
            words.types_by_mode = words.types.split_off(&BY_MODE).into_iter().map(|it| (it, it as u8)).collect();
        }
        words
    }
}
