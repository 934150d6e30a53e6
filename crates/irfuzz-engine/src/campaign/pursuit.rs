//! Follows one campaign's inputs into the run's focus.

use std::{collections::HashSet, rc::Rc, sync::Arc};

use irfuzz_ir::Module;
use irfuzz_llvm::Trace;
use irfuzz_patterns::{Catalogue, PatternId};

use super::comparison::{BuildComparison, Promise};
use crate::{
    coverage::Covered,
    focus::{Focus, FocusReach, LeadKind, Leads},
};

/// That of a lead that is a pattern, or a difference in code.
pub const LEAD_WEIGHT: f32 = 1.0;
/// A new block of the focus counts as this many others, in the credit of a mutant and of its source.
const FOCUS_GAIN: usize = 10;

pub struct Pursuit {
    focus: Arc<Focus>,
    /// Those of the focus's functions that this backend can reach.
    places: Vec<usize>,
    catalogue: Option<Rc<Catalogue>>,
    pub patterns: Vec<PatternId>,
    selected: HashSet<PatternId>,
    /// The blocks of the focus that were entered in setting up, in failing or in writing an object. None of that is part
    /// of the campaign's coverage.
    entered_elsewhere: HashSet<u32>,
    pub comparison: Option<BuildComparison>,
}

impl Pursuit {
    /// The patterns must be in order.
    pub fn new(
        focus: &Arc<Focus>,
        backend: &str,
        catalogue: Option<Rc<Catalogue>>,
        patterns: Vec<PatternId>,
        comparison: Option<BuildComparison>,
    ) -> Self {
        Self {
            focus: Arc::clone(focus),
            places: focus.places_for(backend),
            catalogue,
            patterns,
            selected: HashSet::new(),
            entered_elsewhere: HashSet::new(),
            comparison,
        }
    }

    pub fn is_broad(&self) -> bool {
        self.focus.is_broad
    }

    pub fn has_functions(&self) -> bool {
        !self.places.is_empty()
    }

    /// What the trace's new blocks of the focus are worth beyond their number. It must not have been added yet.
    pub fn extra_gain(&self, trace: &Trace, covered: &Covered) -> usize {
        let aimed = trace.blocks.iter().filter(|&&block| self.focus.is_aimed_at(block) && !covered.has_block(block));
        FOCUS_GAIN * aimed.count()
    }

    /// Makes a lead of an input that has compiled, and says how likely it is to show a change.
    pub fn follow(&mut self, module: &Rc<Module>, trace: &Trace, has_gain: bool, leads: &mut Leads) -> Promise {
        let selected = self.catalogue.iter().flat_map(|catalogue| catalogue.table().selected_by(&trace.entries));
        let patterns: Vec<_> = selected.filter(|id| self.patterns.binary_search(id).is_ok()).collect();
        self.selected.extend(&patterns);
        let lead = |&block: &u32| Some((LeadKind::Block(block), self.focus.weight_of(block)?));
        let (aimed, near): (Vec<u32>, Vec<u32>) =
            trace.blocks.iter().partition(|&&block| self.focus.is_aimed_at(block));
        leads.add(module, near.iter().filter_map(lead));
        let of_patterns = patterns.iter().map(|&id| (LeadKind::Pattern(id), LEAD_WEIGHT));
        let is_rare = leads.add(module, aimed.iter().filter_map(lead).chain(of_patterns));

        let is_in_focus = self.focus.is_broad || !aimed.is_empty() || !patterns.is_empty();
        let promise = match is_in_focus {
            true if is_rare || has_gain => Promise::Rare,
            true => Promise::InFocus,
            false => Promise::Elsewhere,
        };
        if is_in_focus || has_gain {
            self.comparison.iter_mut().for_each(|comparison| comparison.submit(module, promise));
        }
        promise
    }

    /// Counts blocks as reached, although the campaign's coverage does not have them.
    pub fn count_entered(&mut self, blocks: &[u32]) {
        self.entered_elsewhere.extend(blocks.iter().filter(|&&block| self.focus.weight_of(block).is_some()));
    }

    pub fn reach(&self, covered: &Covered) -> FocusReach {
        let (compared, differing) = self.comparison.as_ref().map_or((0, 0), |it| (it.compared, it.differing));
        FocusReach {
            functions: self
                .focus
                .reach(&self.places, |it| covered.has_block(it) || self.entered_elsewhere.contains(&it)),
            patterns: self.patterns.len(),
            patterns_selected: self.selected.len(),
            compared,
            differing,
        }
    }
}
