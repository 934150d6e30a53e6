//! Says which of LLVM's blocks and patterns one compilation uses.

use std::sync::Arc;

use anyhow::Result;
use irfuzz_llvm::{CodeMap, EMPTY, Limits, Target, Worker};
use irfuzz_patterns::Catalogue;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pattern::SelectedPattern;
use crate::import;

pub const ORDINARY: &str = include_str!("ordinary.ll");

pub struct Tracer {
    pub target: Target,
    pub sees_patterns: bool,
    pub code: Arc<CodeMap>,
    worker: Worker,
    catalogue: Option<Catalogue>,
    /// The blocks that even an empty function enters. No trace has them.
    pub common: FxHashSet<u32>,
    pub ordinary: Reached,
}

/// What one compilation has reached, up to where it ended.
#[derive(Default)]
pub struct Reached {
    /// Each with how many had been entered before it.
    pub blocks: FxHashMap<u32, usize>,
    /// Each offset in the matcher table at which a read started.
    pub entries: Vec<u32>,
}

impl Tracer {
    /// The worker must be instrumented, and must not have compiled anything.
    pub fn new(mut worker: Worker, target: &Target, sees_patterns: bool, code: Arc<CodeMap>) -> Result<Self> {
        let coverage = worker.compile(EMPTY.as_bytes())?.coverage;
        let common = coverage.traces().flat_map(|it| it.blocks.clone()).collect();
        let mut tracer = Self {
            target: target.clone(),
            sees_patterns,
            code,
            worker,
            catalogue: None,
            common,
            ordinary: Reached::default(),
        };
        tracer.ordinary = tracer.trace(ORDINARY.as_bytes(), Limits::default())?;
        Ok(tracer)
    }

    pub fn trace(&mut self, input: &[u8], limits: Limits) -> Result<Reached> {
        self.worker.limits = limits;
        let coverage = self.worker.trace(&import::with_data_layout(input, self.worker.backend()).0)?;
        let traces = || [&coverage.module].into_iter().chain(&coverage.functions);
        let blocks = traces().flat_map(|it| it.blocks.iter().copied()).zip(0..).collect();
        Ok(Reached { blocks, entries: traces().flat_map(|it| it.entries.clone()).collect() })
    }

    pub fn enters(&self, reached: &Reached, block: u32) -> bool {
        reached.blocks.contains_key(&block) || self.common.contains(&block)
    }

    /// Each pattern that a compilation has selected, with its last offset in the table.
    pub fn patterns_in(&mut self, reached: &Reached) -> Vec<(u32, SelectedPattern)> {
        // Decoding takes a while, and most failures come before the selector.
        if let Some(survey) = self.worker.surveys.measured.take() {
            self.catalogue = survey.ok().and_then(|it| Catalogue::new(it).ok());
        }
        let Some(catalogue) = &self.catalogue else { return Vec::new() };
        let describe = |id| {
            let pattern = catalogue.pattern(id);
            let (root, instructions) = (pattern.root.to_string(), pattern.instructions.join(", "));
            (catalogue.table().leaf(id), SelectedPattern { root, instructions })
        };
        let mut patterns = Vec::from_iter(catalogue.table().selected_by(&reached.entries).map(describe));
        patterns.sort();
        patterns.dedup();
        patterns
    }
}
