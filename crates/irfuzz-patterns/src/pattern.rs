//! What a pattern matches, and what it emits.

use std::fmt;

pub struct Pattern<'a> {
    pub root: Node<'a>,
    /// The numbers of its pattern predicates. LLVM keeps no names for them.
    pub predicates: Vec<u16>,
    /// In the order in which they are emitted.
    pub instructions: Vec<&'a str>,
    /// For each step in turn, an offset that is read only when that step has succeeded. The last is the leaf.
    pub proofs: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum NodeOp<'a> {
    #[default]
    Any,
    /// As LLVM prints it, such as `add`, `X86ISD::PSHUFB` or `G_ADD`.
    Named(&'a str),
    /// With `llvm.` in front. In SelectionDAG its children are just its arguments.
    Intrinsic(&'a str),
    Integer(i64),
    /// A comparison's predicate, such as `setult`.
    Condition(&'a str),
    /// A type as an operand.
    Type(&'a str),
    AllOnes,
    AllZeros,
}

/// A table leaves out what TableGen could infer, so much of this is often missing.
#[derive(Clone, Debug, Default)]
pub struct Node<'a> {
    pub op: NodeOp<'a>,
    /// As LLVM prints it, such as `v4i32`.
    pub ty: Option<&'a str>,
    /// In SelectionDAG a chain comes first. In GlobalISel results do.
    pub children: Vec<Node<'a>>,
    /// The numbers of the predicates in C++ that the node must satisfy.
    pub predicates: Vec<u16>,
    /// The number of the matcher in C++ that must accept the node.
    pub complex: Option<u16>,
    /// Nodes with the same label are the same value.
    pub label: Option<u16>,
    /// Whether the pattern keeps the node for its instructions. It does not keep a chain.
    pub is_recorded: bool,
    /// An offset that is read only when the node has been found to have its `op`.
    pub op_proof: Option<u32>,
    /// An offset that is read only when its predicates and its complex matcher have passed.
    pub opaque_proof: Option<u32>,
}

impl<'a> Node<'a> {
    /// A node of which nothing is asked.
    pub const ANY: &'static Node<'static> = &Node {
        op: NodeOp::Any,
        ty: None,
        children: Vec::new(),
        predicates: Vec::new(),
        complex: None,
        label: None,
        is_recorded: false,
        op_proof: None,
        opaque_proof: None,
    };

    pub fn child(&self, position: usize) -> &Self {
        self.children.get(position).unwrap_or(Node::ANY)
    }

    /// This node and all below it, parents first.
    pub fn descendants(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(node) = all.get(next).copied() {
            all.extend(&node.children);
            next += 1;
        }
        all
    }
}

/// Much as TableGen writes it: `(add:i32 (load:i32{p3} _, _{c0}), -1)`.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.children.is_empty() { "" } else { "(" })?;
        match self.op {
            NodeOp::Any => f.write_str("_")?,
            NodeOp::Named(name) | NodeOp::Intrinsic(name) | NodeOp::Condition(name) | NodeOp::Type(name) => {
                f.write_str(name)?
            }
            NodeOp::Integer(value) => write!(f, "{value}")?,
            NodeOp::AllOnes => f.write_str("all-ones")?,
            NodeOp::AllZeros => f.write_str("all-zeros")?,
        }
        self.ty.iter().try_for_each(|ty| write!(f, ":{ty}"))?;
        let predicates = self.predicates.iter().map(|number| format!("p{number}"));
        let opaque: Vec<_> = predicates.chain(self.complex.map(|number| format!("c{number}"))).collect();
        if !opaque.is_empty() {
            write!(f, "{{{}}}", opaque.join(","))?;
        }
        self.label.iter().try_for_each(|label| write!(f, "${label}"))?;
        for (position, child) in self.children.iter().enumerate() {
            write!(f, "{}{child}", if position == 0 { " " } else { ", " })?;
        }
        f.write_str(if self.children.is_empty() { "" } else { ")" })
    }
}
