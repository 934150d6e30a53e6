//! The traits of an input, with kindred operations under one name. An input that has all the traits of a reduced one
//! probably fails for the same reason.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::traits::traits_of;
use crate::{Class, signature::Trait};

/// Operations and conventions that one piece of LLVM handles or forgets together. Each name is true of every member.
#[rustfmt::skip]
const GROUPS: &[(&str, &str)] = &[
    (r"vp\..*", "a vp intrinsic"),
    (r"vector\.reduce\..*", "a reduction"),
    (r"masked\..*", "a masked access"),
    (r"vector\.(?:de)?interleave\d", "an interleaving"),
    (r"vector\.splice.*", "vector.splice"),
    (r"atomicrmw f.*", "a floating-point atomicrmw"),
    (r"atomicrmw .*|cmpxchg", "an atomic update"),
    (r"floor|ceil|ftrunc|rint|nearbyint|round|roundeven", "a rounding"),
    (r"ll?round|ll?rint", "a rounding to an integer"),
    (r"a?(?:sin|cos|tan)h?|pow|(?:exp|log)(?:2|10)?", "a function of libm"),
    (r"sincos|sincospi|modf|frexp", "a function of libm with two results"),
    (r"(?:min|max)(?:num|imum|imumnum)", "a floating-point minimum or maximum"),
    (r"[su](?:min|max)", "a minimum or maximum"),
    (r"[su]mul\.fix(?:\.sat)?", "a fixed-point product"),
    (r"[su]div\.fix(?:\.sat)?", "a fixed-point division"),
    (r"[su](?:add|sub)\.sat", "a saturating sum"),
    (r"[su]shl\.sat", "a saturating shift"),
    (r"[su](?:add|sub)\.with\.overflow", "a sum with overflow"),
    (r"[su]mul\.with\.overflow", "a product with overflow"),
    (r"[su](?:div|rem)", "a division"),
    (r"shl|[la]shr", "a shift"),
    (r"fsh[lr]", "a funnel shift"),
    (r"and|or|xor", "a bitwise operation"),
    (r"ct[lt]z|ctpop", "a count of bits"),
    (r"[su]cmp", "a three-way comparison"),
    (r"[sz]ext", "an extension"),
    (r"fpto[su]i", "a conversion to an integer"),
    (r"fpto[su]i\.sat", "a saturating conversion"),
    (r"[su]itofp", "a conversion from an integer"),
    (r"fma|fmuladd", "a multiply-add"),
    (r"fadd|fsub|fmul|fdiv|frem|arithmetic", "floating-point arithmetic"),
    (r"mem(?:cpy|move|set)(?:\.inline)?", "a memory intrinsic"),
    (r"(?:frame|return)address", "a frame or return address"),
    (r"(?:swift)?tailcc", "a convention with guaranteed tail calls"),
    (r"preserve_(?:most|all)cc", "a convention that saves more registers"),
];

/// The name of an operation's group, or else its own.
pub fn group_of(operation: &str) -> &str {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let whole = |pattern| Regex::new(&format!("^(?:{pattern})$")).expect("the table holds valid patterns");
        GROUPS.iter().map(|&(pattern, name)| (whole(pattern), name)).collect()
    });
    RULES.iter().find(|(pattern, _)| pattern.is_match(operation)).map_or(operation, |(_, name)| name)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TraitSet(BTreeSet<Trait>);

impl TraitSet {
    /// The result is empty for bitcode. Wrong code has no message to tell its bugs apart, so its operations are not grouped.
    pub fn of(input: &[u8], class: &Class) -> Self {
        let grouped = |found: Trait| match found {
            Trait::Operation { name, kinds } if *class != Class::WrongCode => {
                Trait::Operation { name: group_of(&name).into(), kinds }
            }
            other => other,
        };
        let module = str::from_utf8(input).ok().and_then(|text| irfuzz_ir::parse(text).ok());
        Self(module.iter().flat_map(traits_of).map(grouped).collect())
    }

    /// Adds the node that LLVM could not select, if the signature does not name it.
    pub fn with_node(mut self, node: Option<&str>) -> Self {
        self.0.extend(node.map(|name| Trait::Node(name.into())));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the other input has all of these. An input with no traits explains only its like.
    pub fn explain(&self, other: &Self) -> bool {
        let is_passed = |kind: &String| {
            other.0.iter().any(|their| matches!(their, Trait::Operation { kinds, .. } if kinds.contains(kind)))
        };
        let is_shared = |our: &Trait| other.0.contains(our) || matches!(our, Trait::Passing(kind) if is_passed(kind));
        self.is_empty() == other.is_empty() && self.0.iter().all(is_shared)
    }

    /// The traits of `reduced` with the types that they had in this input, before the reducer made those plainer.
    pub fn before(&self, reduced: &Self) -> Self {
        let is_twin = |our: &Trait, their: &Trait| match (our, their) {
            (Trait::Operation { name, .. }, Trait::Operation { name: same, .. }) => name == same,
            (Trait::Passing(_), Trait::Passing(_)) => true,
            _ => our == their,
        };
        Self(self.0.iter().filter(|our| reduced.0.iter().any(|their| is_twin(our, their))).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traits(ty: &str, body: &str) -> TraitSet {
        TraitSet::of(format!("define {ty} @f({ty} %a) {{\n{body}\nret {ty} %a\n}}").as_bytes(), &Class::Crash)
    }

    #[test]
    fn a_reduced_input_explains_those_that_have_its_traits() {
        let passed = traits("half", "");
        let small = traits("half", "%b = fadd half %a, %a");
        let large = traits("half", "%b = fdiv half %a, %a\n%c = bitcast half %b to i16");
        assert!(small.explain(&large) && passed.explain(&small));
        assert!(!large.explain(&small) && !small.explain(&passed));
        assert!(!TraitSet::default().explain(&small));
    }

    #[test]
    fn a_node_that_cannot_be_selected_does_not_explain_another() {
        let failing = |node| traits("bfloat", "").with_node(Some(node));
        assert!(failing("load").explain(&failing("load")) && !failing("ConstantFP").explain(&failing("load")));
    }

    #[test]
    fn a_kind_of_type_does_not_explain_another_whose_name_contains_it() {
        assert!(!traits("<2 x float>", "").explain(&traits("<2 x bfloat>", "")));
    }
}
