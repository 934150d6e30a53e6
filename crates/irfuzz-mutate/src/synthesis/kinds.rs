//! What kind of thing a node of a tree is.

use irfuzz_patterns::{Node, NodeOp};

const SYMBOLS: [&str; 5] =
    ["GlobalAddress", "TargetGlobalAddress", "TargetGlobalTLSAddress", "FrameIndex", "TargetFrameIndex"];

pub fn is_literal(node: &Node) -> bool {
    matches!(
        node.op,
        NodeOp::Integer(_) | NodeOp::Named("Constant" | "TargetConstant" | "ConstantFP" | "TargetConstantFP")
    )
}

pub fn is_symbol(node: &Node) -> bool {
    matches!(node.op, NodeOp::Named(name) if SYMBOLS.contains(&name))
}

pub fn is_leaf(node: &Node) -> bool {
    let is_constant_vector = node.op == NodeOp::Named("BUILD_VECTOR") && node.children.is_empty();
    is_literal(node) || is_symbol(node) || is_constant_vector || matches!(node.op, NodeOp::Named("undef" | "poison"))
}

/// Whether any value will do for an operand.
pub fn is_variable(node: &Node) -> bool {
    node.op == NodeOp::Any && node.is_recorded && !is_checked(node)
}

pub fn is_chain(node: &Node) -> bool {
    node.op == NodeOp::Any && !node.is_recorded
}

pub fn is_checked(node: &Node) -> bool {
    node.complex.is_some() || !node.predicates.is_empty()
}

pub fn name<'n>(node: &Node<'n>) -> &'n str {
    if let NodeOp::Named(name) = node.op { name } else { "" }
}

/// The name of a node or of an intrinsic.
pub fn operation<'n>(node: &Node<'n>) -> &'n str {
    if let NodeOp::Intrinsic(name) = node.op { name } else { name(node) }
}
