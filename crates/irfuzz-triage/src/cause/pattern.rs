//! A pattern of the selector as a culprit, and when two patterns come from one definition.

use std::{collections::BTreeSet, fmt, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SelectedPattern {
    /// The tree that it matches, and the instructions that it emits.
    pub root: String,
    pub instructions: String,
}

impl SelectedPattern {
    /// Whether they differ at most in their types and in the order of their nodes, as the patterns do that TableGen makes of
    /// one definition.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.nodes() == other.nodes() && self.emits_like(other)
    }

    /// The root, and all the nodes and constants. A strict node counts as the plain one, and a `bitcast` as a type.
    fn nodes(&self) -> (Option<&str>, BTreeSet<&str>) {
        static NODE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:^|[( ])(?:strict_)?((?:::|[\w.$-])+)").expect("it is valid"));
        let all = NODE.captures_iter(&self.root).map(|it| it.extract::<1>().1[0]);
        let mut nodes =
            all.enumerate().filter(|&(place, it)| place == 0 || it != "bitcast").map(|(_, it)| it).peekable();
        (nodes.peek().copied(), nodes.collect())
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
        assert!(single.is_sibling_of(&pattern("(fneg:f32 (strict_fma _, _, _, _))", "FNMADDSrrr")));
        let pack = pattern("(or:i32 (and _, 255), (X::SRA _, Constant{p4}))", "PACK");
        assert!(pack.is_sibling_of(&pattern("(or:i32 (X::SRA _, Constant{p4}), (bitcast (and _, 255)))", "PACK")));
        assert!(!pack.is_sibling_of(&pattern("(or:i32 (and _, 255), (X::SRL _, Constant{p4}))", "PACK")));
        assert!(!single.is_sibling_of(&pattern("(fneg:f64 (fma _, _, _))", "FNMSUBDrrr")));
        assert!(!single.is_sibling_of(&pattern("(fma:f32 (fneg _), _, _)", "FNMADDSrrr")));
        assert!(!pattern("", "FCVT_LU_S").emits_like(&pattern("", "FCVT_L_D")));
        assert!(pattern("", "FMIN_F32x4").emits_like(&pattern("", "FMIN_F64x2")));
    }
}
