//! A table's patterns, with the names and the reachability that one LLVM and one CPU give them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    DecodeError, Format, Names, Node, NodeOp, Pattern, PatternId, Settings, Table, TableKind, format::Meaning,
    names::NAMELESS, shadows, table::Step, tree,
};

/// What a running LLVM has told about one of its tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub kind: TableKind,
    pub bytes: Vec<u8>,
    pub format: Format,
    pub names: Names,
    /// When each pattern predicate holds. One that is missing is taken to hold always.
    pub predicates: BTreeMap<u16, Settings>,
    /// The names of the types that LLVM rewrites or turns down before they can get to this selector.
    pub illegal_types: BTreeSet<String>,
}

/// Why a pattern that the CPU enables is still never selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle<'a> {
    /// This earlier pattern matches whatever it does.
    Shadowed(PatternId),
    IllegalType(&'a str),
}

pub struct Catalogue {
    table: Table,
    names: Names,
    predicates: BTreeMap<u16, Settings>,
    illegal_types: Vec<String>,
    /// For each pattern.
    settings: Vec<Settings>,
    shadowers: OnceLock<Vec<Option<PatternId>>>,
    /// The position among `illegal_types` of one that each pattern has.
    illegal_parts: OnceLock<Vec<Option<usize>>>,
}

impl Catalogue {
    /// A table in the wrong format may still have the right shape, so this checks its values too.
    pub fn new(survey: Survey) -> Result<Self, DecodeError> {
        let Survey { kind, bytes, format, mut names, predicates, illegal_types } = survey;
        let table = Table::decode(kind, &bytes, &format)?;
        if kind == TableKind::Dag {
            names.types.insert(format.pointer_type, "iPTR".into());
        }
        let illegal_types = Vec::from_iter(illegal_types);
        let (settings, shadowers, illegal_parts) = Default::default();
        let mut catalogue = Self { table, names, predicates, illegal_types, settings, shadowers, illegal_parts };
        let steps_of = |id| catalogue.table.path_back(id).map(|step| catalogue.settings_for(step));
        catalogue.settings =
            catalogue.table.patterns().map(|id| steps_of(id).fold(Settings::ALL, Settings::intersection)).collect();
        catalogue.check().map(|()| catalogue)
    }

    /// The settings under which a step can succeed.
    fn settings_for(&self, step: &Step) -> Settings {
        match (step.meaning, step.operands) {
            (Meaning::Feature, [number, ..]) => self.predicates.get(&(number as u16)).copied().unwrap_or(Settings::ALL),
            // No node has this type.
            (Meaning::Type, [_, ty, ..]) if self.kind() == TableKind::Dag && self.names.ty(ty) == Some("isVoid") => {
                Settings::default()
            }
            _ => Settings::ALL,
        }
    }

    fn check(&self) -> Result<(), DecodeError> {
        /// Enough to notice a wrong encoding of integers, which spoils most intrinsics.
        const SAMPLE: usize = 1000;
        let mut known = 0;
        let mut foreign = 0;
        for id in self.table.patterns().step_by(self.settings.len() / SAMPLE + 1) {
            let pattern = self.pattern(id);
            if pattern.instructions.contains(&NAMELESS) {
                return Err(DecodeError::Implausible("it emits instructions that the backend lacks"));
            }
            for node in pattern.root.descendants() {
                match node.op {
                    NodeOp::Intrinsic(NAMELESS) => foreign += 1,
                    NodeOp::Intrinsic(_) => known += 1,
                    _ => {}
                }
            }
        }
        // A backend may borrow a few intrinsics from a sibling.
        if foreign * 10 > known {
            Err(DecodeError::Implausible("it matches other targets' intrinsics"))
        } else {
            Ok(())
        }
    }

    pub fn kind(&self) -> TableKind {
        self.table.kind
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The types that the table has, as LLVM prints them.
    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.names.types.values().map(String::as_str)
    }

    /// In bytes.
    pub fn table_size(&self) -> usize {
        self.table.size
    }

    /// The function attributes that enable a pattern on this CPU, if any do.
    pub fn attributes(&self, id: PatternId) -> Option<&'static [&'static str]> {
        self.settings[id.index()].first()
    }

    pub fn is_reachable(&self, id: PatternId) -> bool {
        self.attributes(id).is_some()
    }

    /// The patterns whose predicates can all hold. Some of them have an [`Obstacle`], or are never asked for.
    pub fn reachable(&self) -> impl Iterator<Item = PatternId> {
        self.table.patterns().filter(|&id| self.is_reachable(id))
    }

    /// An earlier pattern that matches whatever a reachable one does, if the table shows that there is one.
    /// GlobalISel's rules have checks that are not decoded, so none of those is known to be shadowed.
    pub fn shadowed_by(&self, id: PatternId) -> Option<PatternId> {
        let holds = |predicate| self.predicates.get(&predicate).copied().unwrap_or_default();
        let find = || shadows::find(&self.table, &self.settings, holds);
        (self.kind() == TableKind::Dag).then(|| self.shadowers.get_or_init(find)[id.index()])?
    }

    /// What keeps a reachable pattern from being selected, as far as that is known.
    pub fn obstacle(&self, id: PatternId) -> Option<Obstacle<'_>> {
        let find = || self.table.patterns().map(|id| self.illegal_part(id)).collect();
        let illegal_type = || Some(&*self.illegal_types[self.illegal_parts.get_or_init(find)[id.index()]?]);
        self.shadowed_by(id).map(Obstacle::Shadowed).or_else(|| illegal_type().map(Obstacle::IllegalType))
    }

    /// A scalar leaf may be an immediate, which can have any type.
    fn illegal_part(&self, id: PatternId) -> Option<usize> {
        let root = self.is_reachable(id).then(|| self.pattern(id).root)?;
        let is_value = |node: &&Node| !node.children.is_empty() || node.ty.is_some_and(|ty| ty.contains('v'));
        let mut types = root.descendants().into_iter().filter(is_value).filter_map(|node| node.ty);
        types.find_map(|ty| self.illegal_types.iter().position(|illegal| illegal == ty))
    }

    /// For each intrinsic that is the root of some patterns, whether any of those is reachable.
    pub fn enabled_intrinsics(&self) -> FxHashMap<String, bool> {
        let mut is_enabled = FxHashMap::default();
        for id in self.table.patterns() {
            if let NodeOp::Intrinsic(name) = self.pattern(id).root.op {
                *is_enabled.entry(name.into()).or_default() |= self.is_reachable(id);
            }
        }
        is_enabled
    }

    /// How far down a pattern the selector can get on this CPU: to its leaf, or to the check that disables it.
    pub fn furthest(&self, id: PatternId) -> Option<u32> {
        let back =
            |furthest: Option<u32>, step: &Step| self.settings_for(step).first().and(furthest.or(Some(step.proof)));
        self.table.path_back(id).fold(None, back)
    }

    pub fn pattern(&self, id: PatternId) -> Pattern<'_> {
        let mut path: Vec<_> = self.table.path_back(id).collect();
        path.reverse();
        let first_operands = |meanings: &'static [Meaning]| {
            path.iter().filter(|step| meanings.contains(&step.meaning)).map(|step| step.operands[0])
        };
        let emitted = first_operands(&[Meaning::Emit, Meaning::Morph]);
        Pattern {
            root: tree::rebuild(self.kind(), &path, &self.names),
            predicates: first_operands(&[Meaning::Feature]).map(|number| number as u16).collect(),
            instructions: emitted.map(|number| self.names.instruction(number)).collect(),
            proofs: path.iter().map(|step| step.proof).collect(),
        }
    }
}
