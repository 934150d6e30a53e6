//! Predecessors and dominators of a function's blocks, as they were when the graph was taken.

use std::iter;

use petgraph::{
    algo::dominators,
    graph::{DiGraph, NodeIndex},
};

use crate::{BlockId, Function};

pub struct Cfg {
    entry: BlockId,
    predecessors: Vec<Vec<BlockId>>,
    /// The immediate dominator of each block. The entry and unreachable blocks have none.
    parents: Vec<Option<BlockId>>,
}

impl Cfg {
    /// `function` must be a definition.
    pub fn new(function: &Function) -> Self {
        let count = function.block_count();
        let mut cfg =
            Self { entry: function.layout[0], predecessors: vec![Vec::new(); count], parents: vec![None; count] };
        let mut graph = DiGraph::<(), ()>::new();
        (0..count).for_each(|_| _ = graph.add_node(()));
        let node = |block: BlockId| NodeIndex::new(block.index());
        for &block in &function.layout {
            for &successor in function.successors(block) {
                cfg.predecessors[successor.index()].push(block);
                graph.add_edge(node(block), node(successor), ());
            }
        }
        if graph.edge_count() > 0 {
            let tree = dominators::simple_fast(&graph, node(cfg.entry));
            for &block in &function.layout {
                let parent = tree.immediate_dominator(node(block));
                cfg.parents[block.index()] = parent.map(|parent| BlockId::from_index(parent.index()));
            }
        }
        cfg
    }

    /// One for each edge, so a block may appear more than once.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        block == self.entry || self.parents[block.index()].is_some()
    }

    /// For each block, by its index, whether every path to it goes through `root`.
    pub fn dominated_by(&self, root: BlockId) -> Vec<bool> {
        let mut known = vec![None; self.parents.len()];
        known[root.index()] = Some(true);
        for block in (0..known.len()).map(BlockId::from_index) {
            let chain = || iter::once(block).chain(self.dominators(block));
            let unknown: Vec<_> = chain().take_while(|link| known[link.index()].is_none()).collect();
            let answer = chain().nth(unknown.len()).and_then(|link| known[link.index()]).unwrap_or(false);
            unknown.iter().for_each(|link| known[link.index()] = Some(answer));
        }
        known.into_iter().map(|answer| answer == Some(true)).collect()
    }

    /// The other blocks that every path to `block` goes through, the nearest first.
    pub fn dominators(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        iter::successors(self.parents[block.index()], |parent| self.parents[parent.index()])
    }
}
