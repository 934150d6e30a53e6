//! Rewrites the tree of a GlobalISel rule in SelectionDAG's words, which synthesis knows.
//!
//! A rule's types have only sizes, so this also decides which values are floating point.

use irfuzz_ir::{Intrinsic, Overload, Shape};
use irfuzz_patterns::{Catalogue, Node, NodeOp};
use rustc_hash::FxHashMap;

use crate::{
    TargetCapabilities,
    synthesis::{self, node_name},
};

/// Without `G_`, the opcodes whose node has another name than theirs in small letters.
#[rustfmt::skip]
const NODE_NAMES: &[(&str, &str)] = &[
    ("PTR_ADD", "add"), ("LSHR", "srl"), ("ASHR", "sra"), ("SMULH", "mulhs"), ("UMULH", "mulhu"),
    ("SEXT", "sign_extend"), ("ZEXT", "zero_extend"), ("ANYEXT", "any_extend"), ("TRUNC", "truncate"),
    ("SEXT_INREG", "sign_extend_inreg"), ("FPEXT", "fp_extend"), ("FPTRUNC", "fp_round"),
    ("FPTOSI", "fp_to_sint"), ("FPTOUI", "fp_to_uint"), ("SITOFP", "sint_to_fp"), ("UITOFP", "uint_to_fp"),
    ("FPTOSI_SAT", "fp_to_sint_sat"), ("FPTOUI_SAT", "fp_to_uint_sat"),
    ("TRUNC_SSAT_S", "truncate_ssat_s"), ("TRUNC_SSAT_U", "truncate_ssat_u"), ("TRUNC_USAT_U", "truncate_usat_u"),
    ("INTRINSIC_TRUNC", "ftrunc"), ("INTRINSIC_ROUND", "fround"), ("INTRINSIC_ROUNDEVEN", "froundeven"),
    ("INTRINSIC_LRINT", "lrint"), ("INTRINSIC_LLRINT", "llrint"),
    ("STRICT_FADD", "strict_fadd"), ("STRICT_FSUB", "strict_fsub"), ("STRICT_FMUL", "strict_fmul"),
    ("STRICT_FDIV", "strict_fdiv"), ("STRICT_FMA", "strict_fma"), ("STRICT_FSQRT", "strict_fsqrt"),
    ("ICMP", "setcc"), ("FCMP", "setcc"), ("BUILD_VECTOR", "BUILD_VECTOR"), ("SEXTLOAD", "load"), ("ZEXTLOAD", "load"),
    ("CONSTANT", "Constant"), ("FCONSTANT", "ConstantFP"), ("IMPLICIT_DEF", "undef"), ("FRAME_INDEX", "FrameIndex"),
    ("GLOBAL_VALUE", "GlobalAddress"), ("ATOMIC_CMPXCHG", "AtomicCmpSwap"), ("ATOMICRMW_XCHG", "AtomicSwap"),
    ("ATOMICRMW_ADD", "AtomicLoadAdd"), ("ATOMICRMW_SUB", "AtomicLoadSub"), ("ATOMICRMW_AND", "AtomicLoadAnd"),
    ("ATOMICRMW_OR", "AtomicLoadOr"), ("ATOMICRMW_XOR", "AtomicLoadXor"), ("ATOMICRMW_NAND", "AtomicLoadNand"),
    ("ATOMICRMW_MIN", "AtomicLoadMin"), ("ATOMICRMW_MAX", "AtomicLoadMax"), ("ATOMICRMW_UMIN", "AtomicLoadUMin"),
    ("ATOMICRMW_UMAX", "AtomicLoadUMax"), ("ATOMICRMW_FADD", "AtomicLoadFAdd"), ("ATOMICRMW_FMIN", "AtomicLoadFMin"),
    ("ATOMICRMW_FMAX", "AtomicLoadFMax"),
];
const WITHOUT_RESULT: [&str; 2] = ["store", "brcond"];
/// The nodes whose first operand is a chain start with one of these.
const WITH_CHAIN: [&str; 5] = ["load", "store", "brcond", "strict_", "Atomic"];
/// The nodes that take floating point and give integers start with one of these.
const FROM_FLOAT: [&str; 6] = ["fp_to_", "lrint", "llrint", "lround", "llround", "is_fpclass"];

/// For each of a table's types, SelectionDAG's name for integers of that size, and for floating point.
pub struct RuleTypes(FxHashMap<String, [String; 2]>);

pub struct RuleTranslator<'a, 'c> {
    /// Without them, every type is left open.
    pub types: Option<&'a RuleTypes>,
    pub capabilities: &'c TargetCapabilities,
    /// What is assumed of a value that could be either.
    pub prefers_floats: bool,
}

impl RuleTypes {
    pub fn of(catalogue: &Catalogue) -> Self {
        Self(catalogue.type_names().map(|name| (name.into(), ['i', 'f'].map(|it| dag_type(name, it)))).collect())
    }
}

/// Such as `nxv4f32` for `<vscale x 4 x s32>` and `f`. A type that says what it holds keeps that.
fn dag_type(name: &str, kind: char) -> String {
    let words: Vec<_> = name.trim_matches(['<', '>']).split(" x ").collect();
    let element = |word: &str| match word.strip_prefix('s') {
        Some(bits @ ("16" | "32" | "64" | "80" | "128")) => format!("{kind}{bits}"),
        Some(bits) => format!("i{bits}"),
        None if word.starts_with('p') => "iPTR".into(),
        None => word.into(),
    };
    match words[..] {
        ["vscale", lanes, last] => format!("nxv{lanes}{}", element(last)),
        [lanes, last] => format!("v{lanes}{}", element(last)),
        _ => element(name),
    }
}

impl<'a> RuleTranslator<'a, '_> {
    /// `is_float` is what the node's user takes, if that is known.
    pub fn translate(&self, node: &Node<'a>, is_float: Option<bool>) -> Node<'a> {
        let called = node.children.iter().position(|child| matches!(child.op, NodeOp::Intrinsic(_)));
        let op = called.map_or_else(|| dag_op(node.op), |position| node.children[position].op);
        let mut translated = Node { op, children: Vec::new(), is_recorded: true, ..node.clone() };
        let name = node_name(&translated);
        let signature = match op {
            NodeOp::Intrinsic(name) => name.strip_prefix("llvm.").and_then(|name| self.capabilities.intrinsic(name)),
            _ => None,
        };
        let own = signature.map_or_else(|| synthesis::gives_float(name), |it| holds_float(it, &it.result));
        let is_float = own.or(is_float).unwrap_or(self.prefers_floats);
        let results = called.unwrap_or(usize::from(!WITHOUT_RESULT.contains(&name)));
        let size = node.ty.or(node.child(0).ty.filter(|_| results > 0));
        translated.ty = size.and_then(|size| self.types?.0.get(size)).map(|names| &*names[usize::from(is_float)]);

        let takes_float = |position: usize| match signature {
            Some(signature) => holds_float(signature, &signature.params.get(position)?.shape),
            None if node.op == NodeOp::Named("G_FCMP") || FROM_FLOAT.iter().any(|it| name.starts_with(it)) => {
                Some(true)
            }
            None if name.ends_with("_to_fp") => Some(false),
            None if name == "bitcast" => None,
            None => Some(is_float),
        };
        let operands = node.children.iter().skip(results + usize::from(called.is_some()));
        translated.children = operands.enumerate().map(|(at, child)| self.translate(child, takes_float(at))).collect();
        if name == "setcc" && translated.children.len() == 3 {
            translated.children.rotate_left(1);
        } else if name == "select" && translated.child(0).ty.is_some_and(|ty| ty.contains('v')) {
            translated.op = NodeOp::Named("vselect");
        } else if WITH_CHAIN.iter().any(|start| name.starts_with(start)) {
            translated.children.insert(0, Node::default());
        }
        translated
    }
}

/// A backend's own opcode stays as it is.
fn dag_op(op: NodeOp) -> NodeOp {
    let NodeOp::Named(opcode) = op else { return op };
    let bare = opcode.trim_start_matches("G_");
    let renamed = NODE_NAMES.iter().find(|(other, _)| *other == bare).map(|(_, name)| *name);
    renamed.or_else(|| synthesis::known_name(&bare.to_lowercase())).map_or(op, NodeOp::Named)
}

/// Whether a shape holds floating point. Gives `None` if the caller may choose.
fn holds_float(signature: &Intrinsic, shape: &Shape) -> Option<bool> {
    match shape {
        Shape::Fixed(ty) => Some(ty.is_float()),
        Shape::SameLanes(..) | Shape::AsInt(_) => Some(false),
        _ => match signature.overloads.get(shape.overload()?)? {
            Overload::Any | Overload::Vector => None,
            overload => Some(matches!(overload, Overload::Float | Overload::FloatScalar | Overload::FloatVector)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_floating_point_only_if_some_format_has_its_size() {
        let names =
            ["s32", "s8", "<vscale x 4 x s32>", "<16 x s8>", "<2 x p0>", "<4 x i32>"].map(|it| dag_type(it, 'f'));
        assert_eq!(names, ["f32", "i8", "nxv4f32", "v16i8", "v2iPTR", "v4i32"]);
    }
}
