//! Swaps the instruction of a pattern for that of a sibling, in a copy of LLVM's library.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result};
use irfuzz_patterns::{Catalogue, Node, NodeOp, PatternId, Survey};
use rand::{Rng, seq::IndexedRandom};

/// The instruction of a sibling may well be right for a node whose name has one of these.
const LOOSE_NODES: [&str; 4] = ["any_extend", "zero_undef", "rint", "bitcast"];

#[derive(Clone, Copy)]
pub struct PlantedFault {
    pub pattern: PatternId,
    /// Its tree differs in one operation, and it ends in another instruction with the same operands.
    pub sibling: PatternId,
}

pub struct Planter {
    pub catalogue: Catalogue,
    table: Vec<u8>,
    instructions: Vec<String>,
}

impl Planter {
    pub fn new(survey: Survey) -> Result<Self> {
        let table = survey.bytes.clone();
        let instructions = survey.names.instructions.clone();
        Ok(Self { catalogue: Catalogue::new(survey)?, table, instructions })
    }

    /// The offset of the number of the pattern's last instruction, if the pattern's last step holds it.
    fn opcode_offset(&self, pattern: PatternId) -> Option<usize> {
        let offset = self.catalogue.table().leaf(pattern) as usize + 1;
        let number = u16::from_le_bytes(*self.table[offset..].first_chunk()?);
        let last = self.catalogue.pattern(pattern).instructions.pop()?;
        (self.instructions.get(usize::from(number))? == last).then_some(offset)
    }

    /// One fault for each reachable pattern that has a sibling.
    pub fn all_faults(&self, rng: &mut impl Rng) -> Vec<PlantedFault> {
        let mut families: HashMap<_, Vec<_>> = HashMap::new();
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
            faults.extend(siblings.choose(rng).map(|&sibling| PlantedFault { pattern, sibling }));
        }
        faults
    }

    pub fn plant(&self, faults: &[PlantedFault], library: &Path, copy: &Path) -> Result<()> {
        let mut bytes = fs::read(library)?;
        let start = memchr::memmem::find(&bytes, &self.table).context("the library does not have the table")?;
        for fault in faults {
            let [to, from] = [fault.pattern, fault.sibling].map(|id| self.opcode_offset(id).expect("it has one"));
            bytes[start + to..][..2].copy_from_slice(&self.table[from..][..2]);
        }
        Ok(fs::write(copy, bytes)?)
    }

    pub fn describe(&self, fault: PlantedFault) -> String {
        let [pattern, sibling] = [fault.pattern, fault.sibling].map(|id| self.catalogue.pattern(id));
        let [right, wrong] = [&pattern, &sibling].map(|it| it.instructions.last().copied().unwrap_or_default());
        format!("{} {right} -> {wrong} {}", fault.pattern.index(), pattern.root)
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
