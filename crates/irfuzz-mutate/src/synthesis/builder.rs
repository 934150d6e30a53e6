//! The state of one synthesis, and what the code for every kind of node needs of it.

use std::ptr;

use irfuzz_ir::{CastOp, Inst, Op, Operand, Type};
use irfuzz_patterns::Node;
use rustc_hash::FxHashMap;

use super::{Palette, RecipeUse, Recipes, palette};
use crate::{TargetCapabilities, editor::Editor, rule::Rule, weights::Weights};

/// How much of a function is a guess. Only a backend's source says what its intrinsics accept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guesswork {
    #[default]
    None,
    /// The function calls a target's intrinsic. The call is sound if it selects its pattern.
    Call,
    /// The function also passes a literal that nothing has checked.
    Literal,
}

/// What all synthesis for one target draws on.
#[derive(Clone, Copy)]
pub struct Synthesiser<'a> {
    pub capabilities: &'a TargetCapabilities,
    pub weights: &'a Weights,
    pub palette: &'a Palette,
    pub recipes: &'a Recipes,
}

pub struct Blueprint<'a> {
    pub root: &'a Node<'a>,
    /// One for each of the root's descendants, and a last one for the function around them.
    pub genes: &'a [u64],
    pub attributes: &'a [&'a str],
    /// The chance in percent that an operand which the tree leaves open is more than a plain parameter.
    pub looseness: u32,
    /// For each immediate of which nothing is known. Without it, each gets a guess of its own.
    pub literal: Option<u32>,
}

impl<'a> Blueprint<'a> {
    pub fn new(root: &'a Node<'a>, genes: &'a [u64]) -> Self {
        Self { root, genes, attributes: &[], looseness: 0, literal: None }
    }
}

/// A node, and what has been settled about it.
pub struct Site<'n> {
    pub node: &'n Node<'n>,
    /// The node's first operand. That of a strict node follows the chain.
    pub first: usize,
    pub ty: Type,
}

impl<'n> Site<'n> {
    pub fn child(&self, position: usize) -> &'n Node<'n> {
        self.node.child(self.first + position)
    }
}

pub struct Builder<'a> {
    pub synthesiser: Synthesiser<'a>,
    pub blueprint: &'a Blueprint<'a>,
    pub genes: Vec<(&'a Node<'a>, u64)>,
    pub labelled: FxHashMap<u16, Operand>,
    /// The blueprint's, except below a matcher in C++.
    pub looseness: u32,
    pub guesswork: Guesswork,
    pub recipes: Vec<RecipeUse>,
}

impl<'a> Builder<'a> {
    pub fn new(synthesiser: Synthesiser<'a>, blueprint: &'a Blueprint<'a>) -> Self {
        Self {
            synthesiser,
            blueprint,
            genes: blueprint.root.descendants().into_iter().zip(blueprint.genes.iter().copied()).collect(),
            labelled: FxHashMap::default(),
            looseness: blueprint.looseness,
            guesswork: Guesswork::None,
            recipes: Vec::new(),
        }
    }

    /// A value for a node. It may have another type than the wanted one, or than the node's.
    pub fn value(&mut self, editor: &mut Editor<'a>, node: &Node, want: Option<&Type>) -> Option<Operand> {
        if let Some(earlier) = node.label.and_then(|label| self.labelled.get(&label)) {
            return Some(earlier.clone());
        }
        let value = self.with_gene(editor, node, |builder, editor| builder.make(editor, node, want))?;
        self.labelled.extend(node.label.map(|label| (label, value.clone())));
        Some(value)
    }

    pub fn with_gene<T>(
        &mut self,
        editor: &mut Editor<'a>,
        node: &Node,
        work: impl FnOnce(&mut Self, &mut Editor<'a>) -> T,
    ) -> T {
        let gene = self.genes.iter().find(|(other, _)| ptr::eq(*other, node)).map(|(_, gene)| *gene);
        let outer = gene.map(|gene| editor.random.branch_off(gene));
        let looseness = self.looseness;
        // A matcher in C++ looks at operands that the table does not show.
        if node.complex.is_some() {
            self.looseness = 70;
        }
        let result = work(self, editor);
        self.looseness = looseness;
        outer.into_iter().for_each(|outer| _ = editor.random.resume(outer));
        result
    }

    /// A value of exactly this type for a node.
    pub fn operand(&mut self, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
        let value = self.value(editor, node, Some(ty))?;
        coerce(editor, value, ty)
    }

    pub fn any_type(&self, editor: &mut Editor, rule: Rule) -> Option<Type> {
        let usual = self.synthesiser.palette.pick(&mut editor.random, |ty| rule.accepts(ty, &[]));
        usual
            .filter(|_| editor.random.percent(92))
            .or_else(|| rule.invent(&mut editor.random, editor.capabilities, &[]))
    }

    /// The type of an operand: the table's if it passes the test, and otherwise one that does, with the lanes of
    /// `near` if there is no such type among the usual ones.
    pub fn operand_type(
        &self,
        editor: &mut Editor,
        node: &Node,
        near: &Type,
        test: impl Fn(&Type) -> bool,
    ) -> Option<Type> {
        self.type_of(node).filter(&test).or_else(|| {
            let usual = self.synthesiser.palette.pick(&mut editor.random, &test).filter(|_| editor.random.percent(85));
            usual.or_else(|| {
                editor.random.pick(palette::NUMBERS.map(|it| near.with_scalar(it)).into_iter().filter(&test))
            })
        })
    }
}

/// Branches around a store. Gives the branch.
pub fn branch(editor: &mut Editor, condition: Operand) -> Option<Operand> {
    let tail = editor.split();
    let arm = editor.block_before(tail);
    let targets = editor.random.one_of([[arm, tail], [tail, arm]]).to_vec();
    let branch = editor.terminate(Inst::terminator(Op::Br, vec![condition], targets));
    editor.move_to_end(arm)?;
    let value = editor.unknown(&Type::I32);
    editor.store(value);
    Some(branch.into())
}

/// Converts a value in the way that is likeliest to vanish before selection.
pub fn coerce(editor: &mut Editor, value: Operand, to: &Type) -> Option<Operand> {
    use CastOp::*;
    let from = editor.type_of(&value);
    if from == *to {
        return Some(value);
    }
    // A vector comparison sets every bit of a lane.
    let extend = if from.is_vector() && from == from.mask() { SExt } else { ZExt };
    let casts = [BitCast, extend, Trunc, PtrToInt, IntToPtr, AddrSpaceCast];
    match casts.into_iter().find(|cast| from.scalar().and(to.scalar()).is_some() && cast.converts(&from, to)) {
        Some(cast) => Some(editor.emit(Inst::new(Op::Cast(cast), to.clone(), vec![value])).into()),
        None if from.is_scalar() && to.is_vector() => {
            let element = coerce(editor, value, &to.scalar()?.into())?;
            editor.splat(element, to)
        }
        None => None,
    }
}
