//! Turns the tree of a pattern into a function that should make the selector meet that tree.
//!
//! A table leaves much unsaid: types that TableGen could infer, and whatever a check in C++ wants. Those are guessed.
//! Each node draws its guesses from a *gene* of its own, so that a good guess can be kept while others are changed.

mod accesses;
mod builder;
mod calls;
mod compound;
mod copy;
mod kinds;
mod leaves;
mod narrowing;
mod nodes;
mod outline;
mod palette;
mod recipes;
mod segments;
mod wiring;

use irfuzz_ir::{BigInt, BinaryOp, Constant, Module, Op, Operand, Type, ValueId};
use irfuzz_patterns::Node;

use self::builder::{Builder, branch, coerce};
pub use self::{
    builder::{Blueprint, Guesswork, Synthesiser},
    calls::guess_literal,
    kinds::{name as node_name, operation},
    nodes::{NODES, gives_float, known_name, needs_recipe},
    palette::{Palette, value_type},
    recipes::{RecipeUse, Recipes, SimpleModule},
};
use crate::{
    editor::Editor,
    random::{PLAIN_GENE, Random},
    strategies::function,
    strict,
};

/// The chances that are drawn from, for each value of an extracted expression to become a parameter.
const CUT_PERCENT: [u32; 4] = [0, 30, 60, 100];

pub struct Built {
    pub module: Module,
    pub guesswork: Guesswork,
    pub recipes: Vec<RecipeUse>,
}

impl<'a> Synthesiser<'a> {
    /// Builds a blueprint's function, unless it has a node that cannot be made, or not yet.
    pub fn build(self, blueprint: &Blueprint) -> Option<Built> {
        let extends_loosely = blueprint.root.descendants().iter().any(|node| node_name(node) == "any_extend");
        self.function(blueprint, |builder, editor| {
            let value = builder.value(editor, blueprint.root, None)?;
            let masked = (extends_loosely && editor.random.flip()).then(|| lower_half(editor, value.clone())).flatten();
            Some(masked.unwrap_or(value))
        })
    }

    /// One expression of a module that selected this tree. It is most often one that has the tree's type.
    pub fn extract(self, module: &Module, tree: &Node, random: &mut Random) -> Option<Built> {
        let source = random.pick(module.definitions())?;
        let ty = tree.ty.and_then(|name| value_type(name, self.capabilities));
        let values = || source.positions().map(|(_, id)| id).filter(|&id| source[id].ty.bits().is_some());
        let is_load = |id: ValueId| matches!(source[id].op, Op::Load(_));
        let is_likely = |&id: &ValueId| Some(&source[id].ty) == ty.as_ref() && !is_load(id);
        let root = random.pick(values().filter(is_likely)).filter(|_| random.percent(80)).or(random.pick(values()))?;
        let wants_loads = tree.descendants().iter().any(|node| node.complex.is_some());
        let chance = random.one_of(CUT_PERCENT);
        let is_cut = |&id: &ValueId| id != root && if is_load(id) { !wants_loads } else { random.percent(chance) };
        let cut: Vec<_> = values().filter(is_cut).collect();
        let blueprint = Blueprint::new(Node::ANY, &[PLAIN_GENE]);
        self.function(&blueprint, |builder, editor| builder.copy_expression(editor, module, source, root, &cut))
    }

    /// A function around the value that `make` gives.
    fn function<'b>(
        self,
        blueprint: &'b Blueprint,
        make: impl FnOnce(&mut Builder<'b>, &mut Editor<'b>) -> Option<Operand>,
    ) -> Option<Built>
    where
        'a: 'b,
    {
        let mut module = self.capabilities.empty_module();
        let mut random = Random::new(0, self.weights);
        random.branch_off(*blueprint.genes.last()?);
        let number = function::add_empty(&mut module, &mut random, self.capabilities);
        let mut editor = Editor::new(module, number, self.capabilities, random, None);
        editor.function.attributes = blueprint.attributes.iter().copied().collect();
        let mut builder = Builder::new(self, blueprint);
        let result = make(&mut builder, &mut editor)?;
        keep_alive(&mut editor, result);
        strict::constrain(&mut editor);
        editor.settle();
        Some(Built { module: editor.finish().0, guesswork: builder.guesswork, recipes: builder.recipes })
    }
}

/// LLVM makes an `any_extend` of an extension whose upper bits are not needed.
fn lower_half(editor: &mut Editor, value: Operand) -> Option<Operand> {
    let ty = Some(editor.type_of(&value)).filter(Type::is_int)?;
    let ones = (BigInt::from(1) << (ty.scalar_bits()? / 2)) - 1;
    editor.binary(BinaryOp::And, value, Constant::int(&ty, ones))
}

/// Most results are returned, since a store might be folded into the pattern.
fn keep_alive(editor: &mut Editor, result: Operand) {
    let ty = editor.type_of(&result);
    let is_used = ty == Type::Void
        || ty == Type::BOOL && editor.random.percent(30) && branch(editor, result.clone()).is_some()
        || (ty.scalar().is_none() || editor.random.percent(85)) && editor.make_result(&result).is_some();
    if !is_used {
        editor.store(result);
    }
}
