//! Rebuilds the tree that a pattern matches from the steps on its path.

use crate::{Names, Node, NodeOp, TableKind, format::Meaning, table::Step};

/// `ISD::CondCode`
const DAG_CONDITIONS: &str = "setfalse setoeq setogt setoge setolt setole setone seto setuo setueq setugt setuge \
    setult setule setune settrue setfalse2 seteq setgt setge setlt setle setne settrue2";
/// `CmpInst::Predicate`, whose integer predicates start at 32.
const FLOAT_CONDITIONS: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
const INT_CONDITIONS: &str = "eq ne ugt uge ult ule sgt sge slt sle";

/// No node has more operands. A larger position comes from a wrong decoding, and must not take up memory.
const MOST_CHILDREN: usize = 256;

/// The positions of the children that lead from the root to a node.
type TreePath = Vec<usize>;

pub fn rebuild<'a>(kind: TableKind, path: &[&Step], names: &'a Names) -> Node<'a> {
    let mut tree = Tree { root: Node::default(), names, here: TreePath::new(), recorded: Vec::new(), labels: 0 };
    match kind {
        TableKind::Dag => {
            let mut slots_are_known = true;
            for step in path {
                // A complex matcher records values of its own, and the table does not say how many.
                slots_are_known &= step.meaning != Meaning::Complex;
                if slots_are_known || step.meaning != Meaning::Record {
                    tree.follow_dag(step);
                }
            }
            let emitted = path.iter().rev().find(|step| matches!(step.meaning, Meaning::Emit | Meaning::Morph));
            tree.root.ty = tree.root.ty.or(emitted.and_then(|step| names.ty(step.operands[1])));
            name_intrinsics(&mut tree.root, names);
        }
        TableKind::Global => {
            tree.recorded.push(TreePath::new());
            path.iter().for_each(|step| _ = tree.follow_global(step));
        }
    }
    tree.root
}

struct Tree<'a> {
    root: Node<'a>,
    names: &'a Names,
    /// SelectionDAG's current node.
    here: TreePath,
    /// SelectionDAG's slots, or GlobalISel's instructions.
    recorded: Vec<TreePath>,
    labels: u16,
}

impl<'a> Tree<'a> {
    fn follow_dag(&mut self, step: &Step) -> Option<()> {
        let names = self.names;
        let [first, second, ..] = step.operands;
        let here = self.here.clone();
        let subject = below(&self.here, first);
        match step.meaning {
            Meaning::Enter => self.here = subject,
            Meaning::Sibling => self.here = below(here.split_last()?.1, first),
            Meaning::Leave => _ = self.here.pop(),
            Meaning::Record => {
                self.node(&subject).is_recorded = true;
                self.recorded.push(subject);
            }
            Meaning::Same => self.equate(&subject, &self.recorded.get(second as usize)?.clone()),
            Meaning::Opcode => self.set_op(&here, NodeOp::Named(names.opcode(first)), step),
            Meaning::Type => self.node(&subject).ty = names.ty(second),
            Meaning::ValueType => self.set_op(&here, NodeOp::Type(names.ty(first)?), step),
            Meaning::Integer => self.set_op(&subject, NodeOp::Integer(second), step),
            Meaning::Condition => self.set_op(&subject, NodeOp::Condition(word(DAG_CONDITIONS, second)?), step),
            Meaning::AllOnes => self.set_op(&here, NodeOp::AllOnes, step),
            Meaning::AllZeros => self.set_op(&here, NodeOp::AllZeros, step),
            Meaning::And | Meaning::Or => {
                self.set_op(&here, NodeOp::Named(if step.meaning == Meaning::And { "and" } else { "or" }), step);
                self.set_op(&below(&here, 1), NodeOp::Integer(first), step);
            }
            Meaning::Predicate | Meaning::Relation => self.opaque(&here, step).predicates.push(first as u16),
            Meaning::Complex => {
                self.opaque(&self.recorded.get(second as usize)?.clone(), step).complex = Some(first as u16);
            }
            _ => {}
        }
        Some(())
    }

    fn follow_global(&mut self, step: &Step) -> Option<()> {
        let names = self.names;
        let [first, second, third, fourth, _] = step.operands;
        if step.meaning == Meaning::Link {
            let definition = below(self.recorded.get(second as usize)?, third);
            self.recorded.resize(Some(first as usize).filter(|&new| new < MOST_CHILDREN)?, TreePath::new());
            self.recorded.push(definition);
            return Some(());
        }
        let instruction = self.recorded.get(first as usize)?.clone();
        let operand = below(&instruction, second);
        match step.meaning {
            Meaning::Opcode => self.set_op(&instruction, NodeOp::Named(names.instruction(second)), step),
            Meaning::Type => self.node(&operand).ty = names.ty(third),
            Meaning::Integer => self.set_op(&operand, NodeOp::Integer(third), step),
            Meaning::Intrinsic => self.set_op(&operand, NodeOp::Intrinsic(names.intrinsic(third)), step),
            Meaning::Condition => {
                let name = word(FLOAT_CONDITIONS, third).or(word(INT_CONDITIONS, third.wrapping_sub(32)))?;
                self.set_op(&operand, NodeOp::Condition(name), step);
            }
            Meaning::AllOnes => self.set_op(&instruction, NodeOp::AllOnes, step),
            Meaning::AllZeros => self.set_op(&instruction, NodeOp::AllZeros, step),
            Meaning::Same => self.equate(&operand, &below(self.recorded.get(third as usize)?, fourth)),
            Meaning::Predicate => self.opaque(&instruction, step).predicates.push(second as u16),
            Meaning::Complex => self.opaque(&operand, step).complex = Some(third as u16),
            _ => {}
        }
        Some(())
    }

    /// Adds the node if it is not there yet.
    fn node(&mut self, place: &[usize]) -> &mut Node<'a> {
        place.iter().fold(&mut self.root, |node, &position| {
            if node.children.len() <= position {
                node.children.resize_with(position + 1, Node::default);
            }
            &mut node.children[position]
        })
    }

    fn set_op(&mut self, place: &[usize], op: NodeOp<'a>, step: &Step) {
        let node = self.node(place);
        (node.op, node.op_proof) = (op, Some(step.proof));
    }

    fn opaque(&mut self, place: &[usize], step: &Step) -> &mut Node<'a> {
        let node = self.node(place);
        node.opaque_proof = Some(step.proof);
        node
    }

    fn equate(&mut self, place: &[usize], earlier: &[usize]) {
        let fresh = self.labels;
        let label = *self.node(earlier).label.get_or_insert(fresh);
        self.labels += u16::from(label == fresh);
        self.node(place).label = Some(label);
    }
}

/// A child of the node at `place`, or for -1 that node.
fn below(place: &[usize], child: i64) -> TreePath {
    place.iter().copied().chain(usize::try_from(child).ok().filter(|&child| child < MOST_CHILDREN)).collect()
}

fn word(list: &'static str, number: i64) -> Option<&'static str> {
    list.split(' ').nth(usize::try_from(number).ok()?)
}

/// An intrinsic's number is an operand of its node, after the chain if there is one.
fn name_intrinsics<'a>(node: &mut Node<'a>, names: &'a Names) {
    let position = match node.op {
        NodeOp::Named("intrinsic_wo_chain") => Some(0),
        NodeOp::Named("intrinsic_w_chain" | "intrinsic_void") => Some(1),
        _ => None,
    };
    if let Some(position) = position
        && let &Node { op: NodeOp::Integer(number), op_proof, .. } = node.child(position)
    {
        (node.op, node.op_proof) = (NodeOp::Intrinsic(names.intrinsic(number)), op_proof);
        node.children.drain(..=position);
    }
    node.children.iter_mut().for_each(|child| name_intrinsics(child, names));
}
