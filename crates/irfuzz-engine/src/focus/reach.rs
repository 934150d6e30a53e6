//! How much of the focus a target's inputs have reached.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Focus;
use crate::functions::FunctionCoverage;

/// A summary lists this many functions that were reached, and as many that were not.
const MOST_LISTED: usize = 30;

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
    /// Those of a backend. It is slow, unlike `reach`.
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
}

impl FocusReach {
    /// The least that two jobs on one target have reached together.
    pub fn beside(mut self, other: Self) -> Self {
        for (ours, theirs) in self.functions.iter_mut().zip(other.functions) {
            ours.entered = ours.entered.max(theirs.entered);
            ours.changed_entered = ours.changed_entered.max(theirs.changed_entered);
        }
        Self {
            patterns_selected: self.patterns_selected.max(other.patterns_selected),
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
        let (reached, missed): (Vec<_>, Vec<_>) = functions.iter().partition(|function| function.is_reached());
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
