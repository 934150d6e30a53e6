//! Compares the tree that a recipe selected with the tree that is wanted.

use std::hash::BuildHasher;

use irfuzz_ir::Type;
use irfuzz_patterns::{Node, NodeOp};
use rustc_hash::FxBuildHasher;

use super::{kinds, value_type};
use crate::TargetCapabilities;

/// What each difference adds to the distance between two trees.
const PLUG: usize = 1;
/// A subtree that takes the place of a parameter is as likely to work whatever its size, beyond this many operations.
const LARGEST_PLUG: usize = 3;
const OTHER_CHECKS: usize = 2;
const OTHER_CONSTANT: usize = 3;
const OTHER_TYPE: usize = 8;
const SURPLUS_LABEL: usize = 8;
const OTHER_KIND_OF_TYPE: usize = 14;
const OTHER_OPERATION: usize = 24;

/// A tree that does not borrow from its table.
pub struct Outline {
    pub role: NodeRole,
    /// Hashes of its operation, and of its checks in C++.
    op: u64,
    checks: u64,
    pub ty: Option<Type>,
    pub label: Option<u16>,
    children: Vec<Outline>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeRole {
    Operation,
    /// Any value will do, so the recipe probably has a parameter for it.
    Variable,
    /// A number, whose value the table may give.
    Number(Option<i64>),
    Undefined,
    Condition,
    /// A chain, a type, or an operand that only C++ knows the shape of.
    Fixed,
}

/// A leaf of an outline, and what the wanted tree has in its place.
pub struct Socket<'t> {
    pub leaf: &'t Outline,
    /// The type of the nearest node above it that has one.
    pub context: Option<&'t Type>,
    /// The node that replaces the recipe's own operand, if one does.
    pub plug: Option<&'t Node<'t>>,
}

/// How a recipe would have to change.
#[derive(Default)]
pub struct Fit<'t> {
    pub distance: usize,
    pub sockets: Vec<Socket<'t>>,
    /// The first type that differs: the recipe's, and the wanted one.
    pub change: Option<(Type, Type)>,
    pub condition: Option<&'t str>,
}

fn op_of(node: &Node) -> u64 {
    FxBuildHasher.hash_one(node.op)
}

fn checks_of(node: &Node) -> u64 {
    FxBuildHasher.hash_one((&node.predicates, node.complex))
}

impl NodeRole {
    fn of(node: &Node) -> Self {
        match node.op {
            NodeOp::Any if kinds::is_variable(node) || node.label.is_some() => Self::Variable,
            NodeOp::Any | NodeOp::Type(_) => Self::Fixed,
            NodeOp::Condition(_) => Self::Condition,
            NodeOp::Integer(value) => Self::Number(Some(value)),
            NodeOp::AllOnes => Self::Number(Some(-1)),
            NodeOp::AllZeros => Self::Number(Some(0)),
            NodeOp::Named("undef" | "poison") => Self::Undefined,
            _ if kinds::is_symbol(node) => Self::Fixed,
            _ if kinds::is_leaf(node) => Self::Number(None),
            _ => Self::Operation,
        }
    }
}

impl Outline {
    pub fn of(node: &Node, capabilities: &TargetCapabilities) -> Self {
        Self {
            role: NodeRole::of(node),
            op: op_of(node),
            checks: checks_of(node),
            ty: node.ty.and_then(|name| value_type(name, capabilities)),
            label: node.label,
            children: node.children.iter().map(|child| Self::of(child, capabilities)).collect(),
        }
    }

    /// How far it is from a tree with the same operation at its root, if that is less than `limit`.
    pub fn distance(&self, wanted: &Self, limit: usize) -> Option<usize> {
        let mut distance = self.own_distance(wanted);
        if self.op == wanted.op {
            for (position, child) in self.children.iter().enumerate() {
                let left = limit.checked_sub(distance)?;
                distance += wanted.children.get(position).map_or(Some(0), |other| child.distance(other, left))?;
            }
        }
        (distance < limit).then_some(distance)
    }

    fn own_distance(&self, wanted: &Self) -> usize {
        let of_op = match self.role {
            _ if self.op == wanted.op && self.checks == wanted.checks => 0,
            _ if self.op == wanted.op && self.role == NodeRole::Operation => OTHER_CHECKS,
            NodeRole::Operation => OTHER_OPERATION,
            NodeRole::Variable => PLUG + wanted.operations().min(LARGEST_PLUG),
            _ => OTHER_CONSTANT + wanted.operations(),
        };
        let of_type = match self.other_type(wanted) {
            Some((own, other)) if own.is_float() == other.is_float() && own.is_vector() == other.is_vector() => {
                OTHER_TYPE
            }
            Some(_) => OTHER_KIND_OF_TYPE,
            None => 0,
        };
        of_op + of_type + if self.label.is_some() && wanted.label.is_none() { SURPLUS_LABEL } else { 0 }
    }

    /// The hash of its first comparison's predicate.
    pub fn condition(&self) -> Option<u64> {
        (self.role == NodeRole::Condition).then_some(self.op).or_else(|| self.children.iter().find_map(Self::condition))
    }

    /// How many of its root's operands are values that are computed or passed in.
    pub fn inputs(&self) -> usize {
        let is_input = |child: &&Self| matches!(child.role, NodeRole::Operation | NodeRole::Variable);
        self.children.iter().filter(is_input).count()
    }

    fn operations(&self) -> usize {
        usize::from(self.role == NodeRole::Operation) + self.children.iter().map(Self::operations).sum::<usize>()
    }

    /// The type of a number in a table is seldom that of the constant in IR.
    pub fn other_type<'t>(&'t self, wanted: &'t Self) -> Option<(&'t Type, &'t Type)> {
        let types = self.ty.as_ref().zip(wanted.ty.as_ref());
        types.filter(|(own, other)| own != other && !matches!(self.role, NodeRole::Number(_)))
    }

    /// `wanted` is the outline of `node`.
    pub fn fit<'t>(&'t self, wanted: &Self, node: &'t Node<'t>) -> Fit<'t> {
        let mut fit = Fit { distance: self.distance(wanted, usize::MAX).unwrap_or_default(), ..Fit::default() };
        self.add_to(&mut fit, Some(wanted), node, None);
        fit
    }

    fn add_to<'t>(&'t self, fit: &mut Fit<'t>, wanted: Option<&Self>, node: &'t Node<'t>, context: Option<&'t Type>) {
        let change = wanted.and_then(|wanted| self.other_type(wanted));
        let change = change.filter(|(own, other)| own.is_vector() == other.is_vector());
        fit.change = fit.change.take().or(change.map(|(own, other)| (own.clone(), other.clone())));
        if let NodeOp::Condition(name) = node.op {
            fit.condition = Some(name);
        } else if self.role == NodeRole::Operation {
            let wanted = wanted.filter(|wanted| wanted.op == self.op);
            for (position, child) in self.children.iter().enumerate() {
                let other = wanted.and_then(|wanted| wanted.children.get(position));
                let node = if other.is_some() { node.child(position) } else { Node::ANY };
                child.add_to(fit, other, node, self.ty.as_ref().or(context));
            }
        } else {
            let differs = |it: &Self| it.op != self.op || it.checks != self.checks || it.label.is_some();
            fit.sockets.push(Socket { leaf: self, context, plug: wanted.is_some_and(differs).then_some(node) });
        }
    }
}
