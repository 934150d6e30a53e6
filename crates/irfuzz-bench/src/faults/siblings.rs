//! Swaps the instruction of a pattern for that of a *sibling*. That one's tree differs in one operation, and it ends in
//! another instruction with the same operands.

use anyhow::{Context, Result, ensure};
use irfuzz_patterns::{Catalogue, Node, NodeOp, PatternId, Survey};
use rand::{Rng, seq::IndexedRandom};
use rustc_hash::FxHashMap;

use super::planting::PlantedFault;

/// The instruction of a sibling may well be right for a node whose name has one of these.
const LOOSE_NODES: [&str; 4] = ["any_extend", "zero_undef", "rint", "bitcast"];

pub struct PatternPlanter {
    pub catalogue: Catalogue,
    table: Vec<u8>,
    /// In the library's file.
    table_start: usize,
    instructions: Vec<String>,
}

impl PatternPlanter {
    pub fn new(survey: Survey, library: &[u8]) -> Result<Self> {
        let table = survey.bytes.clone();
        let table_start = memchr::memmem::find(library, &table).context("the library does not have the table")?;
        let instructions = survey.names.instructions.clone();
        Ok(Self { catalogue: Catalogue::new(survey)?, table, table_start, instructions })
    }

    /// The offset of the number of the pattern's last instruction, if the pattern's last step holds it.
    fn opcode_offset(&self, pattern: PatternId) -> Option<usize> {
        let offset = self.catalogue.table().leaf(pattern) as usize + 1;
        let number = u16::from_le_bytes(*self.table[offset..].first_chunk()?);
        let last = self.catalogue.pattern(pattern).instructions.pop()?;
        (self.instructions.get(usize::from(number))? == last).then_some(offset)
    }

    /// One fault for each reachable pattern that has a sibling.
    pub fn all_faults(&self, rng: &mut impl Rng) -> Vec<(PatternId, PlantedFault)> {
        let mut families: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut memberships = Vec::new();
        for id in self.catalogue.reachable() {
            let Some(offset) = self.opcode_offset(id) else { continue };
            let mut pattern = self.catalogue.pattern(id);
            let last = pattern.instructions.pop();
            let step = [self.table[offset - 1], self.table[offset + 2], self.table[offset + 3]];
            let mut keys = Vec::new();
            for (shape, name) in shapes(&pattern.root) {
                let key = (shape.to_string(), step, pattern.instructions.clone());
                families.entry(key.clone()).or_default().push((id, name, last));
                keys.extend((!LOOSE_NODES.iter().any(|loose| name.contains(loose))).then_some((key, name)));
            }
            memberships.push((id, last, keys));
        }
        let mut faults = Vec::new();
        for (pattern, last, keys) in memberships {
            let mut siblings = Vec::new();
            for (key, name) in keys {
                // An instruction that also serves the pattern's own operation has no other behaviour.
                let family = &families[&key];
                let is_other = |instruction| family.iter().all(|it| it.1 != name || it.2 != instruction);
                siblings.extend(family.iter().filter(|it| it.2 != last && is_other(it.2)).map(|it| it.0));
            }
            faults.extend(siblings.choose(rng).map(|&sibling| (pattern, self.swap(pattern, sibling))));
        }
        faults
    }

    /// The faults that make each pattern of the one instruction `right` emit `wrong`.
    pub fn replacing(&self, right: &str, wrong: &str) -> Result<Vec<PlantedFault>> {
        let number = self.instructions.iter().position(|it| it == wrong);
        let number = u16::try_from(number.with_context(|| format!("the backend has no instruction `{wrong}`"))?)?;
        let patterns =
            self.catalogue.table().patterns().filter(|&id| self.catalogue.pattern(id).instructions == [right]);
        let faults = Vec::from_iter(patterns.filter_map(|id| self.opcode_offset(id)).map(|offset| PlantedFault {
            offset: self.table_start + offset,
            bytes: number.to_le_bytes().into(),
            description: format!("{right} -> {wrong}"),
        }));
        ensure!(!faults.is_empty(), "no pattern emits `{right}` alone");
        Ok(faults)
    }

    fn swap(&self, pattern: PatternId, sibling: PatternId) -> PlantedFault {
        let [to, from] = [pattern, sibling].map(|id| self.opcode_offset(id).expect("it has one"));
        let [right, wrong] =
            [pattern, sibling].map(|id| self.catalogue.pattern(id).instructions.pop().unwrap_or_default());
        let description = format!("{} {right} -> {wrong} {}", pattern.index(), self.catalogue.pattern(pattern).root);
        PlantedFault { offset: self.table_start + to, bytes: self.table[from..][..2].into(), description }
    }
}

/// The tree with each of its operations blanked in turn, and the name of that operation.
fn shapes<'a>(node: &Node<'a>) -> Vec<(Node<'a>, &'a str)> {
    let mut all = Vec::new();
    if let NodeOp::Named(name) | NodeOp::Intrinsic(name) | NodeOp::Condition(name) = node.op {
        all.push((Node { op: NodeOp::Any, ..node.clone() }, name));
    }
    for (place, child) in node.children.iter().enumerate() {
        for (shape, name) in shapes(child) {
            let mut whole = node.clone();
            whole.children[place] = shape;
            all.push((whole, name));
        }
    }
    all
}
