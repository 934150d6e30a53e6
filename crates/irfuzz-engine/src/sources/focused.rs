//! Inputs that are aimed at the run's focus.

use anyhow::Result;
use irfuzz_mutate::Candidate;
use irfuzz_patterns::PatternId;
use rand::{RngExt, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

use super::source::{Generation, Input, Source, WeightFactors};
use crate::weights::source::{BROAD_FOCUS, FOCUS, MAJOR};

/// Mutants of the inputs that have reached the focus. They get more time as more of it is reached, since the other
/// sources are more likely to get to a function that no input comes near.
pub struct LeadMutants {
    pub is_broad: bool,
}

/// New functions for the patterns of the focus, whether or not those have been selected.
pub struct FocusedPatterns {
    pub patterns: Vec<PatternId>,
    pub is_broad: bool,
}

fn weight(is_broad: bool) -> f64 {
    if is_broad { BROAD_FOCUS } else { FOCUS }
}

impl Source for LeadMutants {
    fn name(&self) -> &'static str {
        "leads"
    }

    fn base_weight(&self, factors: WeightFactors) -> f64 {
        MAJOR.max(weight(self.is_broad) * (1.0 - factors.unreached_share))
    }

    fn is_focused(&self) -> bool {
        true
    }

    fn next(
        &mut self,
        Generation { mutator, leads, corpus, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        let Some(parent) = leads.parent(rng) else { return Ok(None) };
        // Reading its text back frees the slots of the instructions that its ancestors have lost.
        let is_bloated = parent.functions.iter().any(|it| it.value_count() > 2 * (it.size() + it.params.len()));
        let parent = if is_bloated { irfuzz_ir::parse(&parent.to_string())? } else { parent.clone() };
        Ok(Some(mutator.mutate(parent, corpus.all.donor(rng).as_ref(), rng.random()).into()))
    }
}

impl Source for FocusedPatterns {
    fn name(&self) -> &'static str {
        "focused"
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        weight(self.is_broad)
    }

    fn is_focused(&self) -> bool {
        true
    }

    fn next(
        &mut self,
        Generation { mutator, directed, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        let Some(generator) = directed else { return Ok(None) };
        // Of two patterns, one that has not been selected goes first.
        let drawn = [(); 2].map(|()| self.patterns.choose(rng).copied());
        let pattern = drawn.into_iter().flatten().min_by_key(|&id| generator.has_selected(id));
        let candidate = pattern.and_then(|id| generator.at_given_pattern(id, mutator, rng.random()));
        Ok(candidate.map(|Candidate { module, aim }| Input::new(module, aim)))
    }
}
