//! Follows one campaign's inputs into the run's focus.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use irfuzz_ir::Module;
use irfuzz_llvm::Trace;
use irfuzz_patterns::PatternId;
use serde::{Deserialize, Serialize};

use super::{
    Focus,
    flagged::Flagged,
    leads::{LeadKind, Leads},
    reach::FocusReach,
};
use crate::coverage::Covered;

/// The weight of a lead that is a pattern, or a difference in code.
pub const LEAD_WEIGHT: f32 = 1.0;
/// A new block of the focus counts as this many others, in the credit of a mutant and of its source.
const FOCUS_GAIN: usize = 10;

pub struct FocusState {
    pub focus: Arc<Focus>,
    /// The functions of the focus that this backend can reach.
    places: Vec<usize>,
    /// The patterns that are aimed at, in order.
    pub patterns: Vec<PatternId>,
    pub reached: SavedFocus,
    /// Whether a part of the focus runs before any input, and so may bear on all of them.
    pub includes_set_up: bool,
    /// How many inputs the baseline has compiled too, and how many of those differ. Only if it has the target.
    pub compared: Option<[u64; 2]>,
    /// What has been flagged since the stages last looked.
    pub flagged: Vec<Flagged>,
}

/// What has been reached of the focus, beyond the campaign's coverage.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedFocus {
    selected: BTreeSet<PatternId>,
    /// The blocks that were entered in setting up, in failing or in writing an object.
    entered: BTreeSet<u32>,
}

/// How likely an input is to show a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relevance {
    /// The input has reached a part of the focus that few others have.
    Rare,
    InFocus,
    Elsewhere,
}

impl FocusState {
    /// `set_up_blocks` are those that LLVM has entered while it set the target up.
    pub fn new(focus: &Arc<Focus>, backend: &str, patterns: Vec<PatternId>, set_up_blocks: &[u32]) -> Self {
        let mut state = Self {
            focus: Arc::clone(focus),
            places: focus.places_for(backend),
            reached: SavedFocus::default(),
            includes_set_up: focus.includes_set_up(set_up_blocks),
            compared: None,
            flagged: Vec::new(),
            patterns,
        };
        state.count_entered(set_up_blocks);
        state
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
    pub fn follow(
        &mut self,
        module: &Rc<Module>,
        trace: &Trace,
        has_gain: bool,
        covered: &Covered,
        leads: &mut Leads,
    ) -> Relevance {
        let patterns = Vec::from_iter(covered.selected_by(trace).filter(|id| self.patterns.binary_search(id).is_ok()));
        self.reached.selected.extend(&patterns);
        let lead = |&block: &u32| Some((LeadKind::Block(block), self.focus.weight_of(block)?));
        let (aimed, near): (Vec<u32>, Vec<u32>) =
            trace.blocks.iter().partition(|&&block| self.focus.is_aimed_at(block));
        leads.add(module, near.iter().filter_map(lead));
        let of_patterns = patterns.iter().map(|&id| (LeadKind::Pattern(id), LEAD_WEIGHT));
        let is_rare = leads.add(module, aimed.iter().filter_map(lead).chain(of_patterns));
        match self.focus.is_broad || !aimed.is_empty() || !patterns.is_empty() {
            true if is_rare || has_gain => Relevance::Rare,
            true => Relevance::InFocus,
            false => Relevance::Elsewhere,
        }
    }

    /// Counts blocks as reached, although the campaign's coverage does not have them.
    pub fn count_entered(&mut self, blocks: &[u32]) {
        self.reached.entered.extend(blocks.iter().filter(|&&block| self.focus.weight_of(block).is_some()));
    }

    pub fn reach(&self, covered: &Covered) -> FocusReach {
        let [compared, differing] = self.compared.unwrap_or_default();
        FocusReach {
            functions: self.focus.reach(&self.places, |it| covered.has_block(it) || self.reached.entered.contains(&it)),
            patterns: self.patterns.len(),
            patterns_selected: self.reached.selected.len(),
            compared,
            differing,
        }
    }
}
