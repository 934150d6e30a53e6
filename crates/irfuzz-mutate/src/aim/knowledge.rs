//! What has been learnt about a table by watching the selector read it.

use std::{
    hash::{Hash, Hasher},
    rc::Rc,
};

use irfuzz_ir::Module;
use irfuzz_patterns::Node;
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

use crate::random::Random;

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

    /// Gives the offsets whose reader the module has become.
    pub fn add(&mut self, module: &Rc<Module>, entries: &[u32]) -> Vec<u32> {
        let size = module.size();
        let mut takes_over = |offset: u32| {
            let reader =
                self.0.get_mut(offset as usize).filter(|it| it.as_ref().is_none_or(|(least, _)| size < *least));
            reader.map(|reader| *reader = Some((size, Rc::clone(module)))).is_some()
        };
        entries.iter().copied().filter(|&offset| takes_over(offset)).collect()
    }
}

/// The genes that have got a node past its checks in C++. Many patterns share each check.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GenePool(FxHashMap<u64, Vec<u64>>);

impl GenePool {
    const MOST_GENES: usize = 8;

    /// What the checks are, with the node's type and without.
    fn keys(node: &Node) -> [u64; 2] {
        [node.ty, None].map(|ty| {
            let mut hasher = FxHasher::default();
            (node.op, &node.predicates, node.complex, ty).hash(&mut hasher);
            hasher.finish()
        })
    }

    pub fn add(&mut self, node: &Node, gene: u64) {
        for key in Self::keys(node) {
            let genes = self.0.entry(key).or_default();
            if !genes.contains(&gene) {
                genes.insert(0, gene);
                genes.truncate(Self::MOST_GENES);
            }
        }
    }

    pub fn pick(&self, node: &Node, random: &mut Random) -> Option<u64> {
        random.pick(Self::keys(node).iter().find_map(|key| self.0.get(key))?).copied()
    }
}
