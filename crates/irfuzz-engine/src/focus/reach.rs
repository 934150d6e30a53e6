//! How much of the focus a target's inputs have reached.

use std::{collections::VecDeque, fmt};

use irfuzz_llvm::COLD_PART;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Focus;
use crate::functions::FunctionCoverage;

/// A summary lists this many functions that were reached, and as many that were not. The backends' own come first.
const MOST_LISTED: usize = 30;
/// In a target's part of the focus, code that differs from the baseline's counts as this many functions. Patterns count as at most
/// as many.
const DIFFERENCE_SIZE: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FocusReach {
    /// Without those of other backends.
    pub functions: Vec<FunctionCoverage>,
    pub patterns: usize,
    pub patterns_selected: usize,
    /// The inputs that the baseline compiled too, and those of them for which its code is different.
    pub compared: u64,
    pub differing: u64,
}

impl Focus {
    /// The functions of the focus that belong to a backend. This is slow, unlike `reach`.
    pub(crate) fn places_for(&self, backend: &str) -> Vec<usize> {
        (0..self.functions.len())
            .filter(|&it| !self.backends.is_of_other(&self.functions[it].1.name, backend))
            .collect()
    }

    pub(crate) fn reach(&self, places: &[usize], is_entered: impl Fn(u32) -> bool) -> Vec<FunctionCoverage> {
        let row = |&place: &usize| {
            let (id, row, changed) = &self.functions[place];
            FunctionCoverage {
                entered: self.code.blocks(*id).filter(|&block| is_entered(block)).count(),
                changed: changed.as_ref().map(Vec::len),
                changed_entered: changed
                    .as_ref()
                    .map(|blocks| blocks.iter().filter(|&&block| is_entered(block)).count()),
                ..row.clone()
            }
        };
        places.iter().map(row).collect()
    }

    /// How much of the focus concerns a target: what is named for its backend, and what its inputs have reached.
    pub(crate) fn size_for(&self, reach: &FocusReach, backend: &str) -> usize {
        let functions = reach.functions.iter().filter(|it| it.is_reached() || self.backends.is_of(&it.name, backend));
        functions.count() + reach.patterns.min(DIFFERENCE_SIZE) + DIFFERENCE_SIZE * usize::from(reach.differing > 0)
    }
}

impl FocusReach {
    /// The least that two jobs on one target have reached together.
    pub fn beside(self, other: Self) -> Self {
        let [patterns, patterns_selected] =
            [self.patterns.max(other.patterns), self.patterns_selected.max(other.patterns_selected)];
        Self { patterns, patterns_selected, ..self.plus(other) }
    }

    /// The least that two targets have reached together.
    pub fn plus(mut self, other: Self) -> Self {
        let key = |it: &FunctionCoverage| (it.name.clone(), it.blocks, it.changed);
        // Overloads have one name, and are told apart by their order.
        let mut places: FxHashMap<_, VecDeque<_>> = FxHashMap::default();
        self.functions.iter().enumerate().for_each(|(place, it)| places.entry(key(it)).or_default().push_back(place));
        for theirs in other.functions {
            let Some(place) = places.get_mut(&key(&theirs)).and_then(VecDeque::pop_front) else {
                self.functions.push(theirs);
                continue;
            };
            let ours = &mut self.functions[place];
            ours.entered = ours.entered.max(theirs.entered);
            ours.changed_entered = ours.changed_entered.max(theirs.changed_entered);
        }
        Self {
            patterns: self.patterns + other.patterns,
            patterns_selected: self.patterns_selected + other.patterns_selected,
            compared: self.compared + other.compared,
            differing: self.differing + other.differing,
            ..self
        }
    }
}

/// Some lines of a summary.
impl fmt::Display for FocusReach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { functions, patterns, patterns_selected, compared, differing } = self;
        if *compared > 0 {
            writeln!(f, "compared       {compared} inputs with the baseline; the code of {differing} differs")?;
        }
        if *patterns > 0 {
            writeln!(f, "aimed at       {patterns} patterns, and selected {patterns_selected}")?;
        }
        let mut listed = Vec::from_iter(functions);
        listed.sort_by_key(|it| (it.name.ends_with(COLD_PART), !it.is_of_backend));
        let (reached, missed): (Vec<_>, Vec<_>) = listed.into_iter().partition(|function| function.is_reached());
        for (heading, rows) in [("reached", reached), ("not reached", missed)] {
            if !functions.is_empty() {
                writeln!(f, "{heading:<14} {} of the {} functions that were aimed at", rows.len(), functions.len())?;
            }
            rows.iter().take(MOST_LISTED).try_for_each(|row| writeln!(f, "{row}"))?;
            if rows.len() > MOST_LISTED {
                writeln!(
                    f,
                    "               and {} more, which stats.json and the report list",
                    rows.len() - MOST_LISTED
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backends_functions_are_listed_first_and_cold_parts_last() {
        let rows = [("X86::lower (cold part)", true), ("InstCombine::run", false), ("X86::lower", true)];
        let row = |(name, is_of_backend): (&str, _)| FunctionCoverage {
            name: name.into(),
            is_of_backend,
            ..Default::default()
        };
        let text = FocusReach { functions: rows.map(row).into(), ..FocusReach::default() }.to_string();
        let last_words = Vec::from_iter(text.lines().skip(2).filter_map(|line| line.rsplit(' ').next()));
        assert_eq!(last_words, ["X86::lower", "InstCombine::run", "part)"]);
    }

    #[test]
    fn a_function_is_reached_if_any_target_has_reached_it() {
        let reach = |rows: &[(&str, usize)]| {
            let row =
                |&(name, entered): &(&str, _)| FunctionCoverage { name: name.into(), entered, ..Default::default() };
            FocusReach { functions: rows.iter().map(row).collect(), patterns: 2, ..FocusReach::default() }
        };
        let both =
            reach(&[("x86", 1), ("shared", 0), ("shared", 2)]).plus(reach(&[("shared", 3), ("shared", 0), ("arm", 0)]));
        let rows: Vec<_> = both.functions.iter().map(|it| (it.name.as_str(), it.entered)).collect();
        assert_eq!((&rows[..], both.patterns), (&[("x86", 1), ("shared", 3), ("shared", 2), ("arm", 0)][..], 4));
    }
}
