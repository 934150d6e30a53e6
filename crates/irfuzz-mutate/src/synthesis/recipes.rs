//! Remembers how to make the nodes that only a backend's C++ creates, such as `X86ISD::PSHUFB`.
//!
//! A *recipe* for such a node is a small function that once made the selector match it.

use std::rc::Rc;

use irfuzz_ir::{Function, Literal, Module, Op, Type};
use rustc_hash::FxHashMap;

use crate::random::Random;

/// For each node and type.
const MOST_RECIPES: usize = 4;
const LONGEST: usize = 10;
/// A recipe that leaves lanes undefined counts as this many instructions longer, since its code can seldom be run.
const UNDEFINED_COST: usize = 4;

pub struct Recipe {
    pub module: Rc<Module>,
    /// That of the node, which need not be that of the function's result.
    pub ty: Option<Type>,
    /// What it selected.
    leaf: u32,
}

impl Recipe {
    pub fn function(&self) -> &Function {
        self.module.definitions().next().expect("`add` saw a definition")
    }

    fn cost(&self) -> usize {
        let insts = || self.function().insts();
        let is_undefined = |literal: &Literal| matches!(literal, Literal::Poison | Literal::Undef);
        let mut insertions = insts().filter(|inst| inst.op == Op::InsertElement);
        let leaves_lanes = insertions
            .any(|inst| inst.operands[0].as_constant().is_some_and(|it| is_undefined(it.literal())))
            && !insts().any(|inst| inst.op == Op::ShuffleVector);
        self.function().size() + if leaves_lanes { UNDEFINED_COST } else { 0 }
    }
}

#[derive(Default)]
pub struct Recipes(FxHashMap<String, Vec<Recipe>>);

impl Recipes {
    /// Takes note of a module that selected the pattern with this leaf, whose root has this name.
    pub fn add(&mut self, name: &str, ty: Option<Type>, leaf: u32, module: &Rc<Module>) {
        let is_straight = |function: &Function| function.layout.len() == 1 && function.size() <= LONGEST;
        let mut definitions = module.definitions();
        if !definitions.next().is_some_and(is_straight) || definitions.next().is_some() {
            return;
        }
        let recipes = self.0.entry(name.into()).or_default();
        recipes.retain(|other| other.leaf != leaf);
        recipes.push(Recipe { module: Rc::clone(module), ty: ty.clone(), leaf });
        let rivals = || recipes.iter().enumerate().filter(|(_, other)| other.ty == ty);
        if rivals().count() > MOST_RECIPES
            && let Some((longest, _)) = rivals().max_by_key(|(_, other)| other.cost())
        {
            recipes.swap_remove(longest);
        }
    }

    /// Favours one that has the node's types already.
    pub fn choose(&self, random: &mut Random, name: &str, ty: Option<&Type>, operands: &[Type]) -> Option<&Recipe> {
        let score = |recipe: &Recipe, luck: usize| {
            let function = recipe.function();
            let shared = operands.iter().filter(|ty| function.param_types().any(|param| param == *ty)).count();
            let kinship = ty
                .zip(recipe.ty.as_ref())
                .map_or(0, |(a, b)| usize::from(a == b) * 8 + usize::from(a.is_float() == b.is_float()) * 3);
            kinship + 3 * shared + LONGEST + UNDEFINED_COST - recipe.cost() + luck
        };
        let spread = random.one_of([3, 8, 30]);
        self.0.get(name)?.iter().max_by_key(|recipe| score(recipe, random.below(spread)))
    }
}
