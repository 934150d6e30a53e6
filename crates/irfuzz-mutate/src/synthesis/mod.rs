//! Turns the tree of a pattern into a function that should make the selector meet that tree.
//!
//! A table leaves much unsaid: types that TableGen could infer, and whatever a check in C++ wants. Those are guessed.
//! Each node draws its guesses from a *gene* of its own, so that a good guess can be kept while others are changed.

mod accesses;
mod calls;
mod compound;
mod copy;
mod leaves;
mod nodes;
mod palette;
mod recipes;

use std::ptr;

use irfuzz_ir::{CastOp, Inst, Module, Op as IrOp, Operand, Type};
use irfuzz_patterns::{Node, Op};
use rustc_hash::FxHashMap;

pub use self::{
    nodes::NODES,
    palette::{Palette, value_type},
    recipes::Recipes,
};
use crate::{Dialect, dice::Dice, editor::Editor, ledger::Ledger, rule::Rule, strategies::function, strict};

/// How sure we are that a function is fit for its target. Only a backend's source says what its intrinsics accept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    /// It calls such an intrinsic. The call is sound if it selects its pattern.
    Call,
    /// It also passes a literal that nothing has checked.
    Literal,
}

/// What all synthesis for one target draws on.
#[derive(Clone, Copy)]
pub struct Workshop<'a> {
    pub dialect: &'a Dialect,
    pub ledger: &'a Ledger,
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
}

impl Workshop<'_> {
    /// There is no module if some node is one that we cannot make, or cannot make yet.
    pub fn build(self, blueprint: &Blueprint) -> Option<(Module, Doubt)> {
        let (mut module, mut dice) = (self.dialect.empty_module(), Dice::new(*blueprint.genes.last()?, self.ledger));
        let number = function::add_empty(&mut module, &mut dice, self.dialect);
        let mut editor = Editor::new(module, number, self.dialect, dice, None);
        editor.function.attributes = blueprint.attributes.iter().copied().collect();
        let mut builder = Builder {
            workshop: self,
            genes: blueprint.root.descendants().into_iter().zip(blueprint.genes.iter().copied()).collect(),
            labelled: FxHashMap::default(),
            looseness: blueprint.looseness,
            doubt: Doubt::None,
        };
        let result = builder.value(&mut editor, blueprint.root, None)?;
        keep_alive(&mut editor, result);
        strict::constrain(&mut editor);
        editor.settle();
        Some((editor.finish().0, builder.doubt))
    }
}

/// Most results are returned, since a store might be folded into the pattern.
fn keep_alive(editor: &mut Editor, result: Operand) {
    let ty = editor.type_of(&result);
    let is_used = ty == Type::Void
        || ty == Type::BOOL && editor.dice.percent(30) && branch(editor, result.clone()).is_some()
        || (ty.scalar().is_none() || editor.dice.percent(85)) && editor.make_result(&result).is_some();
    if !is_used {
        editor.store(result);
    }
}

/// Branches around a store. Gives the branch.
fn branch(editor: &mut Editor, condition: Operand) -> Option<Operand> {
    let tail = editor.split();
    let arm = editor.block_before(tail);
    let targets = editor.dice.one_of([[arm, tail], [tail, arm]]).to_vec();
    let branch = editor.terminate(Inst::terminator(IrOp::Br, vec![condition], targets));
    editor.move_to_end(arm)?;
    let value = editor.unknown(&Type::I32);
    editor.store(value);
    Some(branch.into())
}

struct Builder<'a> {
    workshop: Workshop<'a>,
    genes: Vec<(&'a Node<'a>, u64)>,
    labelled: FxHashMap<u16, Operand>,
    looseness: u32,
    doubt: Doubt,
}

impl<'a> Builder<'a> {
    /// A value for a node. It may have another type than the wanted one, or than the node's.
    fn value(&mut self, editor: &mut Editor<'a>, node: &Node, want: Option<&Type>) -> Option<Operand> {
        if let Some(earlier) = node.label.and_then(|label| self.labelled.get(&label)) {
            return Some(earlier.clone());
        }
        let value = self.with_gene(editor, node, |builder, editor| builder.make(editor, node, want))?;
        self.labelled.extend(node.label.map(|label| (label, value.clone())));
        Some(value)
    }

    fn with_gene<T>(
        &mut self,
        editor: &mut Editor<'a>,
        node: &Node,
        work: impl FnOnce(&mut Self, &mut Editor<'a>) -> T,
    ) -> T {
        let gene = self.genes.iter().find(|(other, _)| ptr::eq(*other, node)).map(|(_, gene)| *gene);
        let (outer, looseness) = (gene.map(|gene| editor.dice.branch_off(gene)), self.looseness);
        // A matcher in C++ looks at operands that the table does not show.
        if node.complex.is_some() {
            self.looseness = 70;
        }
        let result = work(self, editor);
        self.looseness = looseness;
        outer.into_iter().for_each(|outer| editor.dice.resume(outer));
        result
    }

    fn make(&mut self, editor: &mut Editor<'a>, node: &Node, want: Option<&Type>) -> Option<Operand> {
        let own = self.type_of(node);
        match node.op {
            Op::Intrinsic(name) => {
                let signature = self.workshop.dialect.intrinsic(name.strip_prefix("llvm.")?)?;
                let arguments: Vec<_> = node.children.iter().collect();
                self.call(editor, signature, own.as_ref().or(want), &arguments, !node.predicates.is_empty())
            }
            Op::Named(name) if !leaves::is_leaf(node) => match nodes::find(name) {
                Some(row) => {
                    let ty = own.into_iter().chain(want.cloned()).find(|ty| row.result.accepts(ty, &[]));
                    self.generic(editor, row, node, ty)
                }
                None => self.by_recipe(editor, name, node, own.as_ref().or(want)),
            },
            _ => {
                // A narrow scalar is widened before selection, so the type that is wanted is the truer one.
                let ty = want.cloned().or(own).or_else(|| self.any_type(editor, leaves::rule(node)))?;
                self.leaf(editor, node, &ty)
            }
        }
    }

    /// A value of exactly this type for a node.
    fn operand(&mut self, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
        let value = self.value(editor, node, Some(ty))?;
        coerce(editor, value, ty)
    }

    /// The type that the table gives a node, or one of the operands that must have the same.
    fn type_of(&self, node: &Node) -> Option<Type> {
        let same_label =
            || self.genes.iter().find_map(|(it, _)| it.ty.filter(|_| it.label == node.label && it.label.is_some()));
        let stated = node.ty.or_else(same_label).and_then(|name| value_type(name, self.workshop.dialect));
        stated.or_else(|| nodes::alike_children(node).iter().find_map(|child| self.type_of(child)))
    }

    fn any_type(&self, editor: &mut Editor, rule: Rule) -> Option<Type> {
        let usual = self.workshop.palette.pick(&mut editor.dice, |ty| rule.accepts(ty, &[]));
        usual.filter(|_| editor.dice.percent(92)).or_else(|| rule.invent(&mut editor.dice, editor.dialect, &[]))
    }

    /// The type of an operand: the table's if it passes the test, and otherwise one that does, with the lanes of
    /// `near` if there is no such type among the usual ones.
    fn operand_type(
        &self,
        editor: &mut Editor,
        node: &Node,
        near: &Type,
        test: impl Fn(&Type) -> bool,
    ) -> Option<Type> {
        self.type_of(node).filter(&test).or_else(|| {
            let usual = self.workshop.palette.pick(&mut editor.dice, &test).filter(|_| editor.dice.percent(85));
            usual
                .or_else(|| editor.dice.pick(palette::NUMBERS.map(|it| near.with_scalar(it)).into_iter().filter(&test)))
        })
    }
}

/// Converts a value in the way that is likeliest to vanish before selection.
fn coerce(editor: &mut Editor, value: Operand, to: &Type) -> Option<Operand> {
    use CastOp::*;
    let from = editor.type_of(&value);
    if from == *to {
        return Some(value);
    }
    // A vector comparison sets every bit of a lane.
    let extend = if from.is_vector() && from == from.mask() { SExt } else { ZExt };
    let casts = [BitCast, extend, Trunc, PtrToInt, IntToPtr, AddrSpaceCast];
    match casts.into_iter().find(|cast| from.scalar().and(to.scalar()).is_some() && cast.converts(&from, to)) {
        Some(cast) => Some(editor.emit(Inst::new(IrOp::Cast(cast), to.clone(), vec![value])).into()),
        None if from.is_scalar() && to.is_vector() => {
            let element = coerce(editor, value, &to.scalar()?.into())?;
            editor.splat(element, to)
        }
        None => None,
    }
}
