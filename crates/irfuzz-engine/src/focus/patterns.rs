//! The patterns that a run aims at: those that the baseline lacks, or those that emit an instruction with some name.

use anyhow::{Result, ensure};
use irfuzz_llvm::{Instrumentation, Llvm, Target, Worker};
use irfuzz_patterns::{Catalogue, Node, PatternId};
use rustc_hash::FxHashSet;
use tracing::info;

use super::Focus;
use crate::setup;

impl Focus {
    /// Also checks that the names name something.
    pub(crate) fn patterns(
        &self,
        llvm: &Llvm,
        target: &Target,
        catalogue: Option<&Catalogue>,
    ) -> Result<Vec<PatternId>> {
        let Some(names) = &self.names else {
            let both = catalogue.zip(llvm.baseline());
            return Ok(both.map(|(catalogue, baseline)| changed(catalogue, &baseline, target)).unwrap_or_default());
        };
        let mut patterns = Vec::new();
        if let Some(catalogue) = catalogue {
            let emits = |&id: &PatternId| catalogue.pattern(id).instructions.iter().any(|name| names.is_match(name));
            patterns.extend(catalogue.reachable().filter(emits));
        }
        ensure!(
            !(patterns.is_empty() && self.functions.is_empty()),
            "`--focus {names}` matches no function of LLVM, and no instruction that a pattern of {target} emits"
        );
        Ok(patterns)
    }
}

/// The result is empty if the baseline lacks the target, or its table cannot be decoded.
fn changed(catalogue: &Catalogue, baseline: &Llvm, target: &Target) -> Vec<PatternId> {
    let worker = Worker::start(baseline, target, Instrumentation::On).ok();
    let Some(old) = worker.and_then(|mut it| setup::catalogue(&mut it).ok()) else { return Vec::new() };
    let known: FxHashSet<_> = old.reachable().map(|id| description(&old, id)).collect();
    let changed: Vec<_> = catalogue.reachable().filter(|&id| !known.contains(&description(catalogue, id))).collect();
    let count = catalogue.reachable().count();
    info!(once = true, "{} of the {count} patterns of {target} differ from the baseline's", changed.len());
    if 2 * changed.len() < count { changed } else { Vec::new() }
}

/// What a pattern matches and emits, without the numbers that TableGen gives out anew in each build.
fn description(catalogue: &Catalogue, id: PatternId) -> String {
    fn forget_numbers(node: &mut Node) {
        node.predicates.fill(0);
        node.complex = node.complex.and(Some(0));
        node.label = node.label.and(Some(0));
        node.children.iter_mut().for_each(forget_numbers);
    }
    let mut pattern = catalogue.pattern(id);
    forget_numbers(&mut pattern.root);
    format!("{} {:?}", pattern.root, pattern.instructions)
}
