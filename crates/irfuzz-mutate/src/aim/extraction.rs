//! Gets a recipe out of a module that selected one of the backend's own nodes among much else.
//!
//! It copies one expression of that module at a time. If the copy selects the pattern too, it becomes the recipe.

use std::collections::VecDeque;

/// For each pattern.
const TRIES: u32 = 6;

/// The leaves of the patterns that want a recipe, each with the tries that it has left.
#[derive(Default)]
pub struct Extractions(VecDeque<(u32, u32)>);

impl Extractions {
    pub fn add(&mut self, leaf: u32) {
        self.0.push_back((leaf, TRIES));
    }

    /// The next leaf that still wants one.
    pub fn next(&mut self, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let (leaf, tries) = std::iter::from_fn(|| self.0.pop_front()).find(|&(leaf, _)| is_wanted(leaf))?;
        self.0.extend((tries > 1).then_some((leaf, tries - 1)));
        Some(leaf)
    }
}
