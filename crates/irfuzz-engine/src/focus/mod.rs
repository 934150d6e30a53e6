//! The part of LLVM that a run aims at: what has changed since the baseline, or what `--focus` names.

mod flagged;
mod leads;
mod patterns;
mod reach;
mod state;

use std::collections::BTreeMap;

use anyhow::Result;
use irfuzz_llvm::{ChangedFunction, CodeMap, FunctionId, Llvm};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use tracing::info;

pub use self::reach::FocusReach;
pub(crate) use self::{
    flagged::{Fix, Flag, Flagged},
    leads::{LeadKind, Leads, SavedLeads},
    state::{FocusState, LEAD_WEIGHT, Relevance, SavedFocus},
};
use crate::functions::{Backends, FunctionCoverage};

/// How much an input matters for entering a block that is aimed at, another block of its function or of a helper
/// that only such functions call, and the entry of one of their callers.
const AIMED_WEIGHT: f32 = 1.0;
const NEAR_WEIGHT: f32 = 0.25;
const CALLER_WEIGHT: f32 = 0.1;
/// A function with more callers than this is reached whatever they do.
const MOST_CALLERS: usize = 8;
/// At most this many blocks report for each input. Going through them takes time for every function.
const MOST_REARMED: usize = 30_000;
/// If more functions than this differ only in numbers, something has been renumbered.
const MOST_RENUMBERED: usize = 200;
/// Static initialisers run while the library is loaded, so no input can be aimed at them.
const INITIALISER_PREFIX: &str = "_GLOBAL__sub_I_";

pub struct Focus {
    code: CodeMap,
    backends: Backends,
    /// Matches the names of functions and of machine instructions.
    names: Option<Regex>,
    /// Each with its row of a report, and its changed blocks if it is here for those.
    functions: Vec<(FunctionId, FunctionCoverage, Option<Vec<u32>>)>,
    weights: FxHashMap<u32, f32>,
    /// Whether too much has changed to aim at any of it.
    pub(crate) is_broad: bool,
    /// Whether a static initialiser has changed, as it does with the default of an option.
    has_changed_initialiser: bool,
}

impl Focus {
    /// A run has a focus if its LLVM has a baseline, or if there are names. With both, only the names are aimed at.
    pub fn new(llvm: &Llvm, names: Option<Regex>) -> Result<Option<Self>> {
        if llvm.baseline().is_none() && names.is_none() {
            return Ok(None);
        }
        let code = llvm.code_map()?;
        let aims = match &names {
            Some(names) => {
                Some(code.functions().filter(|&it| names.is_match(&code.name(it))).map(|it| (it, None)).collect())
            }
            None => changed_functions(llvm, &code)?,
        };
        let is_broad = aims.is_none();
        let (initialisers, aims): (Vec<AimedFunction>, Vec<_>) =
            aims.unwrap_or_default().into_iter().partition(|(id, _)| code.name(*id).starts_with(INITIALISER_PREFIX));
        let has_changed_initialiser = initialisers.iter().any(|(_, changed)| changed.is_some());
        let (ids, changes): (Vec<_>, Vec<_>) = aims.into_iter().unzip();
        let backends = Backends::of(llvm)?;
        let mut rows = FunctionCoverage::all_of(&code, &ids);
        rows.iter_mut().for_each(|row| row.is_of_backend = backends.owners(&row.name).next().is_some());
        let functions = ids.into_iter().zip(rows).zip(changes).map(|((id, row), changed)| (id, row, changed)).collect();
        let mut focus =
            Self { code, backends, names, functions, weights: FxHashMap::default(), is_broad, has_changed_initialiser };
        focus.weigh();
        Ok(Some(focus))
    }

    fn weigh(&mut self) {
        let aimed: FxHashSet<_> = self.functions.iter().map(|(id, ..)| *id).collect();
        let mut callers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if !aimed.is_empty() {
            self.code.calls().into_iter().for_each(|(caller, callee)| callers.entry(callee).or_default().push(caller));
        }
        for (callee, callers) in callers {
            if aimed.contains(&callee) && callers.len() <= MOST_CALLERS {
                for caller in callers {
                    self.weights.entry(self.code.blocks(caller).start).or_insert(CALLER_WEIGHT);
                }
            } else if self.names.is_some() && callers.iter().all(|caller| aimed.contains(caller)) {
                self.weights.extend(self.code.blocks(callee).map(|block| (block, NEAR_WEIGHT)));
            }
        }
        for (id, _, changed) in &self.functions {
            let weight = if changed.is_some() { NEAR_WEIGHT } else { AIMED_WEIGHT };
            self.weights.extend(self.code.blocks(*id).map(|block| (block, weight)));
            self.weights.extend(changed.iter().flatten().map(|&block| (block, AIMED_WEIGHT)));
        }
    }

    /// The names that were given, which with the two builds decide what is aimed at.
    pub(crate) fn names(&self) -> Option<&str> {
        self.names.as_ref().map(Regex::as_str)
    }

    pub(crate) fn weight_of(&self, block: u32) -> Option<f32> {
        self.weights.get(&block).copied()
    }

    pub(crate) fn is_aimed_at(&self, block: u32) -> bool {
        self.weight_of(block) == Some(AIMED_WEIGHT)
    }

    /// Whether a part of the focus runs before any input, and so may bear on all of them.
    pub(crate) fn includes_set_up(&self, set_up_blocks: &[u32]) -> bool {
        self.has_changed_initialiser || set_up_blocks.iter().any(|&block| self.is_aimed_at(block))
    }

    /// The blocks that every input should report, the weightiest first.
    pub(crate) fn rearmed_blocks(&self) -> Vec<u32> {
        let mut blocks: Vec<_> = self.weights.iter().map(|(&block, &weight)| (weight, block)).collect();
        blocks.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        blocks.into_iter().take(MOST_REARMED).map(|(_, block)| block).collect()
    }
}

/// A function, with its changed blocks if it is aimed at for those.
type AimedFunction = (FunctionId, Option<Vec<u32>>);

/// Says what it has found.
fn changed_functions(llvm: &Llvm, code: &CodeMap) -> Result<Option<Vec<AimedFunction>>> {
    let Some(mut changes) = llvm.changes_since_baseline(code)? else {
        info!("half of all functions differ from the baseline's, so only their behaviour is compared");
        return Ok(None);
    };
    info!("{} of {} functions differ from the baseline's", changes.len(), code.functions().len());
    let renumbered = changes.iter().filter(|it| it.has_same_shape).count();
    if renumbered > MOST_RENUMBERED {
        info!("{renumbered} of them differ only in numbers, and are not aimed at");
        changes.retain(|it| !it.has_same_shape);
    }
    Ok(Some(changes.into_iter().map(|ChangedFunction { function, blocks, .. }| (function, Some(blocks))).collect()))
}
