//! What has been learnt about a table by watching the selector read it.

use std::{
    cmp::Reverse,
    hash::{BuildHasher, Hash, Hasher},
    rc::Rc,
};

use irfuzz_ir::Module;
use irfuzz_patterns::Node;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

use crate::random::Random;

/// A module counts as one instruction larger for this many entries, since LLVM expands some instructions into hundreds.
const ENTRIES_OF_AN_INSTRUCTION: usize = 16;

/// For each offset of the table, the smallest module that made the selector read there.
#[derive(Default)]
pub struct Readers(Vec<Option<(usize, Rc<Module>)>>);

impl Readers {
    pub fn new(table_size: usize) -> Self {
        Self(vec![None; table_size])
    }

    pub fn of(&self, offset: u32) -> Option<&Rc<Module>> {
        self.0.get(offset as usize)?.as_ref().map(|(_, module)| module)
    }

    pub fn all(&self) -> impl Iterator<Item = (u32, &Rc<Module>)> {
        (0..).zip(&self.0).filter_map(|(offset, reader)| Some((offset, &reader.as_ref()?.1)))
    }

    /// Gives the offsets that had no reader.
    pub fn add(&mut self, module: &Rc<Module>, entries: &[u32]) -> Vec<u32> {
        let size = module.size() + entries.len() / ENTRIES_OF_AN_INSTRUCTION;
        let mut new = Vec::new();
        for &offset in entries {
            let Some(reader) = self.0.get_mut(offset as usize) else { continue };
            new.extend(reader.is_none().then_some(offset));
            if reader.as_ref().is_none_or(|(least, _)| size < *least) {
                *reader = Some((size, Rc::clone(module)));
            }
        }
        new
    }
}

/// The gene of a node with checks in C++. It has passed them if the selector reads the proof.
pub struct ProvableGene {
    pub proof: u32,
    keys: [u64; 2],
    gene: u64,
}

impl ProvableGene {
    pub fn of(node: &Node, gene: u64) -> Option<Self> {
        Some(Self { proof: node.opaque_proof?, keys: GenePool::keys(node), gene })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct GeneRecord {
    gene: u64,
    passes: u32,
    tries: u32,
}

impl GeneRecord {
    /// In percent. One that has passed once in one try counts as half reliable.
    fn reliability(&self) -> u32 {
        100 * self.passes / (self.tries + 1)
    }
}

/// The genes that have got a node past its checks in C++. Many patterns share each check.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GenePool(FxHashMap<u64, Vec<GeneRecord>>);

impl GenePool {
    const MOST_GENES: usize = 8;
    /// A gene may be chosen before one that is up to this much more reliable.
    const LUCK: u32 = 15;

    /// Stands for the node's checks.
    pub fn key(node: &Node, ty: Option<&str>) -> u64 {
        FxBuildHasher.hash_one((node.op, &node.predicates, node.complex, ty))
    }

    fn keys(node: &Node) -> [u64; 2] {
        [node.ty, None].map(|ty| Self::key(node, ty))
    }

    /// A gene may pass by luck, or with only some types, so its failures count too.
    pub fn learn(&mut self, &ProvableGene { keys, gene, .. }: &ProvableGene, has_passed: bool) {
        for key in keys {
            let records = self.0.entry(key).or_default();
            if let Some(record) = records.iter_mut().find(|record| record.gene == gene) {
                record.passes += u32::from(has_passed);
                record.tries += 1;
            } else if has_passed {
                records.sort_by_key(|record| Reverse(record.reliability()));
                records.truncate(Self::MOST_GENES - 1);
                records.push(GeneRecord { gene, passes: 1, tries: 1 });
            }
        }
    }

    pub fn pick(&self, node: &Node, random: &mut Random) -> Option<u64> {
        let records = Self::keys(node).into_iter().find_map(|key| self.0.get(&key).filter(|it| !it.is_empty()))?;
        records.iter().max_by_key(|record| record.reliability() + random.between(0..=Self::LUCK)).map(|it| it.gene)
    }
}

/// For each *family* of patterns, whose trees differ only in types and checks: how many tries have missed since the
/// last that did not. When LLVM rewrites one tree of a family, it usually rewrites them all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FruitlessTries(FxHashMap<u64, u32>);

impl FruitlessTries {
    /// Each this many misses make a further try of the family rarer.
    const STEP: u32 = 4;

    fn family(root: &Node) -> u64 {
        let mut hasher = FxHasher::default();
        root.descendants().iter().for_each(|node| (node.op, node.complex.is_some()).hash(&mut hasher));
        hasher.finish()
    }

    pub fn allows(&self, root: &Node, random: &mut Random) -> bool {
        random.between(0..=self.0.get(&Self::family(root)).map_or(0, |misses| misses / Self::STEP)) == 0
    }

    pub fn learn(&mut self, root: &Node, has_hit: bool) {
        let misses = self.0.entry(Self::family(root)).or_default();
        *misses = if has_hit { 0 } else { *misses + 1 };
    }
}
