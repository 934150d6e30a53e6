//! A pattern of the selector as a culprit, and when two patterns come from one definition.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SelectedPattern {
    /// The tree that it matches, and the instructions that it emits.
    pub root: String,
    pub instructions: String,
}

impl SelectedPattern {
    /// Whether they differ at most in their types, as the patterns do that TableGen makes of one multiclass.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        static TYPES_AND_PREDICATES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r":(?:nx)?(?:v\d+)?(?:i|b?f)\d+|\{[^}]*\}").expect("it is valid"));
        let [ours, theirs] = [self, other].map(|it| TYPES_AND_PREDICATES.replace_all(&it.root, ""));
        ours == theirs && self.emits_like(other)
    }

    /// Whether the names of their instructions differ only in numbers and in one letter, as `FADD_S` and `FADD_D` do.
    fn emits_like(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| Vec::from_iter(it.instructions.chars().filter(|it| !it.is_ascii_digit())));
        let front = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
        let back = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(a, b)| a == b).count();
        front + back + 1 >= ours.len().max(theirs.len()) && ours.len().abs_diff(theirs.len()) <= 1
    }

    /// How many nodes it asks for. The more it does, the more it can get wrong.
    pub fn size(&self) -> usize {
        self.root.matches(['(', ',']).count()
    }

    /// Whether it only gives a value another type or register class.
    pub fn is_copy(&self) -> bool {
        self.instructions.split(", ").all(|it| it.is_empty() || it.contains("SUBREG") || it.starts_with("COPY"))
    }
}

impl fmt::Display for SelectedPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "pattern {} -> {}", self.root, self.instructions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_have_one_tree_and_one_instruction_but_for_their_types() {
        let pattern =
            |root: &str, instructions: &str| SelectedPattern { root: root.into(), instructions: instructions.into() };
        let single = pattern("(fneg:f32 (fma{p3} _, _, _))", "FNMADDSrrr");
        assert!(single.is_sibling_of(&pattern("(fneg:v2f64 (fma _, _, _))", "FNMADDDrrr")));
        assert!(!single.is_sibling_of(&pattern("(fneg:f64 (fma _, _, _))", "FNMSUBDrrr")));
        assert!(!single.is_sibling_of(&pattern("(fma:f32 (fneg _), _, _)", "FNMADDSrrr")));
        assert!(!pattern("", "FCVT_LU_S").emits_like(&pattern("", "FCVT_L_D")));
        assert!(pattern("", "FMIN_F32x4").emits_like(&pattern("", "FMIN_F64x2")));
    }
}
