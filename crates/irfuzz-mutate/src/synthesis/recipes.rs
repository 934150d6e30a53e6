//! Remembers how to make the trees that the selector has matched.
//!
//! A *recipe* is a small function that selected some pattern. It is the only way to make the nodes that a backend's
//! C++ creates, such as `X86ISD::PSHUFB`.

use std::{ops::RangeInclusive, rc::Rc};

use irfuzz_ir::{Function, Literal, Module, Op, Operand, Type, ValueId};
use irfuzz_patterns::Node;
use rustc_hash::FxHashMap;

use super::{
    kinds::{self, operation},
    outline::Outline,
    value_type,
};
use crate::{TargetCapabilities, random::Random};

/// In instructions.
const LONGEST: usize = 24;
/// A recipe's cost is added to its distance from the wanted tree. It is one for each instruction that the tree does not
/// call for, and these. Code with undefined lanes can seldom be run.
const UNDEFINED_COST: usize = 2;
/// For each pattern that the selector chose on its way from the function's result to the recipe's.
const DEPTH_COST: usize = 3;
/// An instruction may select this many patterns. Each further one costs one, since every copy would be expanded too.
const PATTERNS_OF_AN_INSTRUCTION: usize = 3;
/// For a constant, also one that LLVM loads. It would be folded into whatever it is combined with.
const CONSTANT_COST: usize = 14;
/// `strictfp` would change the nodes of whatever it is combined with.
const STRICT_COST: usize = 4;
/// For a result of another size than the tree's. The tree is then only a step on the way to it.
const OTHER_RESULT_COST: usize = 12;
const INNER_COST: usize = 7;
/// For too few parameters to give each of the tree's operands its own.
const SHARING_COST: usize = 5;
/// For code that lacks the comparison or the operand that would have to change.
const STIFFNESS_COST: usize = 12;
/// For each try in a row in which the selector did not see what the recipe was to make.
const FAILURE_COST: usize = 3;
/// A try may fail through no fault of its recipe, so failures add no more than this, and as much again as it costs.
const MOST_PENALTY: usize = 16;
/// Recipes are ranked by cost and tree distance, plus random noise below one of these.
const LUCK: [usize; 5] = [1, 2, 2, 6, 20];
/// A recipe that costs this much may well do something else than its pattern.
const DOUBTFUL_COST: usize = 3;

pub struct Recipe {
    pub module: Rc<Module>,
    /// The instruction that gives the function's one result, or that has its one effect.
    pub root: ValueId,
    pub outline: Outline,
    /// Whether the outline is of an operand of the pattern's root.
    pub is_inner: bool,
    /// What it selected.
    pub leaf: u32,
    cost: usize,
    /// Whether it calls an intrinsic that has no overloads, so that it cannot be given another type.
    has_fixed_type: bool,
    /// The outline's condition, unless the code has a comparison that can be given another.
    fixed_condition: Option<u64>,
    /// How many of its operands are parameters or constant vectors, which something else can replace.
    holes: usize,
}

impl Recipe {
    pub fn function(&self) -> &Function {
        self.module.definitions().next().expect("`add` saw a definition")
    }

    /// `condition` and `inputs` are those of the wanted tree.
    fn stiffness(&self, condition: Option<u64>, inputs: usize) -> usize {
        let has_other_condition = self.fixed_condition.zip(condition).is_some_and(|(own, wanted)| own != wanted);
        usize::from(has_other_condition || self.holes < inputs) * STIFFNESS_COST
    }
}

#[derive(Default)]
pub struct Recipes {
    /// By the operation at the root of their outlines.
    by_operation: FxHashMap<String, Vec<Recipe>>,
    /// By their leaves.
    records: FxHashMap<u32, RecipeRecord>,
}

struct RecipeRecord {
    module: Rc<Module>,
    cost: usize,
    /// What its latest failures add to the cost.
    penalty: usize,
}

/// A recipe that a candidate followed, with the proofs of the steps that check what it made.
pub struct RecipeUse {
    pub leaf: u32,
    pub proofs: RangeInclusive<u32>,
}

/// A module that does one thing, and so can be a recipe.
pub struct SimpleModule<'m> {
    module: &'m Rc<Module>,
    function: &'m Function,
    /// The recipe's `ret`, or the one instruction that has an effect.
    sink: ValueId,
}

impl<'m> SimpleModule<'m> {
    pub fn of(module: &'m Rc<Module>) -> Option<Self> {
        let mut definitions = module.definitions();
        let function = definitions.next().filter(|it| it.layout.len() == 1 && it.size() <= LONGEST)?;
        let is_sink = |&id: &ValueId| function[id].ty == Type::Void && !function[id].operands.is_empty();
        let mut sinks = function.positions().map(|(_, id)| id).filter(is_sink);
        let sink = sinks.next().filter(|_| sinks.next().is_none() && definitions.next().is_none())?;
        Some(Self { module, function, sink })
    }

    /// As a recipe for a tree that it selects.
    fn cost(&self, tree: &Node, capabilities: &TargetCapabilities) -> usize {
        let function = self.function;
        let nodes = tree.descendants();
        let count = |test: fn(&Node) -> bool| nodes.iter().filter(|node| test(node)).count();
        let is_access = |node: &Node| !node.child(0).is_recorded && node.child(1).complex.is_some();
        let is_strict = |node: &Node| operation(node).to_lowercase().contains("strict_");
        let has_memory = !self.module.globals.is_empty() || function.param_types().any(Type::is_pointer);
        let faults = [
            (self.leaves_lanes_undefined(), UNDEFINED_COST),
            (self.gives_other_vector(tree, capabilities), OTHER_RESULT_COST),
            (!has_memory && (function.params.is_empty() || count(is_access) > 0), CONSTANT_COST),
            (function.params.len() < count(kinds::is_variable), SHARING_COST),
            (function.attributes.has("strictfp") && count(is_strict) == 0, STRICT_COST),
        ];
        let surplus = function.size().saturating_sub(count(|node| !node.children.is_empty()));
        surplus + faults.iter().map(|&(has_fault, cost)| usize::from(has_fault) * cost).sum::<usize>()
    }

    fn gives_other_vector(&self, tree: &Node, capabilities: &TargetCapabilities) -> bool {
        let wanted = tree.ty.and_then(|name| value_type(name, capabilities)).filter(Type::is_vector);
        let given = self.root(tree).map(|root| &self.function[root].ty);
        given.zip(wanted).is_some_and(|(given, wanted)| given.bits() != wanted.bits())
    }

    fn leaves_lanes_undefined(&self) -> bool {
        let is_undefined = |literal: &Literal| matches!(literal, Literal::Poison | Literal::Undef);
        let mut insertions = self.function.insts().filter(|inst| inst.op == Op::InsertElement);
        insertions.any(|inst| inst.operands[0].as_constant().is_some_and(|it| is_undefined(it.literal())))
            && !self.function.insts().any(|inst| inst.op == Op::ShuffleVector)
    }

    fn compares(&self) -> bool {
        self.function.insts().any(|inst| matches!(inst.op, Op::ICmp(_) | Op::FCmp(_)))
    }

    fn holes(&self) -> usize {
        let constants = self.function.insts().flat_map(|inst| &inst.operands).filter_map(Operand::as_constant);
        self.function.params.len() + constants.filter(|constant| constant.ty().is_vector()).count()
    }

    fn has_fixed_type(&self, capabilities: &TargetCapabilities) -> bool {
        let mut called = self.function.insts().filter_map(|inst| capabilities.intrinsic_called(inst.callee()?));
        called.any(|signature| signature.overloads.is_empty())
    }

    /// What stands for the root of a tree that the module selects.
    fn root(&self, tree: &Node) -> Option<ValueId> {
        let sink = &self.function[self.sink];
        let is_value = tree.ty.is_some() && !operation(tree).to_lowercase().contains("store");
        match sink.op {
            Op::Ret | Op::Store(_) if is_value || sink.op == Op::Ret => sink.operands[0].as_value(),
            _ => Some(self.sink),
        }
    }
}

impl Recipes {
    /// Takes note of the patterns that a module selected, each with its leaf. They must be in the selector's order,
    /// which is from the result back to the parameters.
    pub fn add<'t>(
        &mut self,
        simple: &SimpleModule,
        selected: impl Iterator<Item = (u32, Node<'t>)>,
        needs_recipe: fn(&Node) -> bool,
        capabilities: &TargetCapabilities,
    ) {
        let selected = Vec::from_iter(selected);
        let expansion = selected.len().saturating_sub(PATTERNS_OF_AN_INSTRUCTION * simple.function.size());
        let mut depth = 0;
        for (leaf, tree) in selected {
            let cost = simple.cost(&tree, capabilities) + expansion + depth * DEPTH_COST;
            depth += usize::from(tree.ty.is_some());
            let is_better = self.records.get(&leaf).is_none_or(|old| cost < old.cost + old.penalty);
            // A tree that is one leaf would have the whole of a wanted tree put in its place, again and again.
            let Some(root) = simple.root(&tree).filter(|_| is_better && !kinds::is_leaf(&tree)) else { continue };
            self.records.insert(leaf, RecipeRecord { module: Rc::clone(simple.module), cost, penalty: 0 });
            let has_fixed_type = simple.has_fixed_type(capabilities);
            let inner = tree.children.iter().find(|child| needs_recipe(child));
            for (node, is_inner) in [(&tree, false)].into_iter().chain(inner.map(|node| (node, true))) {
                let mut outline = Outline::of(node, capabilities);
                outline.ty = outline.ty.or_else(|| is_inner.then(|| simple.function[root].ty.clone()));
                let cost = cost + usize::from(is_inner) * INNER_COST;
                let recipes = self.by_operation.entry(operation(node).into()).or_default();
                recipes.retain(|other| (other.leaf, other.is_inner) != (leaf, is_inner));
                let module = Rc::clone(simple.module);
                let fixed_condition = outline.condition().filter(|_| !simple.compares());
                let holes = simple.holes();
                recipes.push(Recipe {
                    module,
                    root,
                    outline,
                    is_inner,
                    leaf,
                    cost,
                    has_fixed_type,
                    fixed_condition,
                    holes,
                });
            }
        }
    }

    /// `stop` is the proof of the first step that the candidate failed, if it failed any.
    pub fn learn(&mut self, RecipeUse { leaf, proofs }: &RecipeUse, stop: Option<u32>) {
        let Some(RecipeRecord { cost, penalty, .. }) = self.records.get_mut(leaf) else { return };
        match stop {
            Some(stop) if stop < *proofs.start() => {}
            Some(stop) if stop <= *proofs.end() => *penalty = (*penalty + FAILURE_COST).min(MOST_PENALTY + *cost),
            Some(_) => *penalty /= 2,
            None => *penalty = 0,
        }
    }

    /// The recipes of one module are then in the selector's order.
    pub fn cheapest_first(&self) -> impl Iterator<Item = &Recipe> {
        let mut all: Vec<_> = self.by_operation.values().flatten().filter(|recipe| !recipe.is_inner).collect();
        all.sort_by_key(|recipe| recipe.cost);
        all.into_iter()
    }

    /// Whether a pattern has a recipe that does little else.
    pub fn is_clean(&self, leaf: u32) -> bool {
        self.records.get(&leaf).is_some_and(|record| record.cost < DOUBTFUL_COST)
    }

    pub fn module(&self, leaf: u32) -> Option<&Rc<Module>> {
        Some(&self.records.get(&leaf)?.module)
    }

    /// Favours the one that is nearest to what is wanted, which has this operation at its root.
    pub fn choose(&self, random: &mut Random, operation: &str, wanted: &Outline) -> Option<&Recipe> {
        let luck = if random.is_plain() { 1 } else { random.one_of(LUCK) };
        let mut best = (usize::MAX, None);
        let recipes = self.by_operation.get(operation)?;
        let (earlier, later) = recipes.split_at(random.below(recipes.len()));
        let condition = wanted.condition();
        let inputs = wanted.inputs();
        let can_fit = |recipe: &&Recipe| !recipe.has_fixed_type || recipe.outline.other_type(wanted).is_none();
        for recipe in later.iter().chain(earlier).filter(can_fit) {
            let Some(distance) = recipe.outline.distance(wanted, best.0.saturating_sub(recipe.cost)) else { continue };
            let handicap = recipe.stiffness(condition, inputs) + self.records[&recipe.leaf].penalty;
            let score = recipe.cost + distance + handicap + random.below(luck);
            if score < best.0 {
                best = (score, Some(recipe));
            }
        }
        best.1
    }
}
