//! Makes a mutant by applying a few strategies, and learns from what becomes of it.

use std::time::Duration;

use irfuzz_ir::{InlineAsm, Intrinsic, Module, Type};

use crate::{
    Choice, Family, InputResult, Tally, TargetCapabilities,
    constraint::Constraint,
    editor::Editor,
    feature::Feature,
    masks::MASKS,
    random::{Random, TableRow},
    restrictions,
    strategies::{STRATEGIES, Strategy, assembly, function},
    strict,
    tables::{attributes::ATTRIBUTES, idioms::IDIOMS, module_flags, operations::OPERATIONS, types},
    weights::Weights,
};

/// A function of this many instructions is only changed and shrunk. Small inputs compile faster, and give better
/// bug reports.
const FULL: usize = 80;
/// This chance in a hundred lets a function grow further, since some passes act only on large ones.
const LARGE_CHANCE: u32 = 15;
const LARGE: usize = 400;

/// How many strategies make a mutant. Each function has a fixed cost in LLVM, which several changes share.
const STEPS: [usize; 7] = [1, 2, 3, 3, 4, 5, 6];

/// How often a strategy that does not apply is replaced by another.
const ATTEMPTS: usize = 50;

pub struct Mutator {
    capabilities: TargetCapabilities,
    weights: Weights,
}

pub struct Mutant {
    pub module: Module,
    /// The table rows that went into it, each once.
    pub choices: Vec<Choice>,
}

/// An operand of inline assembly that the target may or may not take.
pub struct ConstraintTrial(Constraint);

impl Mutator {
    pub fn new(capabilities: TargetCapabilities) -> Self {
        Self { capabilities, weights: Weights::default() }
    }

    pub fn capabilities(&self) -> &TargetCapabilities {
        &self.capabilities
    }

    /// Adds the signatures of the target's own intrinsics, and of generic ones that only its patterns may call for.
    pub fn add_intrinsics(&mut self, own: Vec<Intrinsic>, generic: Vec<Intrinsic>) {
        self.capabilities.add_intrinsics(own, generic);
    }

    pub(crate) fn weights(&self) -> &Weights {
        &self.weights
    }

    /// A small module, made from nothing.
    pub fn generate(&self, seed: u64) -> Mutant {
        self.mutate(self.capabilities.empty_module(), None, seed)
    }

    /// Changes a module in a few places. `donor` is another one that code may be taken from.
    pub fn mutate(&self, module: Module, donor: Option<&Module>, seed: u64) -> Mutant {
        self.apply(module, donor, seed, None)
    }

    /// Applies the strategy of this name once. If it does not apply, the mutant's choices do not include it.
    pub fn mutate_with(&self, strategy: &str, module: Module, donor: Option<&Module>, seed: u64) -> Mutant {
        self.apply(module, donor, seed, Some(strategy))
    }

    fn apply(&self, mut module: Module, donor: Option<&Module>, seed: u64, only: Option<&str>) -> Mutant {
        // A mutant with flags of its own could share a batch with no other.
        module_flags::remove(&mut module);
        let mut random = Random::new(seed, &self.weights);
        let editable = (0..module.functions.len()).filter(|&n| restrictions::is_editable(&module.functions[n]));
        let number =
            random.pick(editable).unwrap_or_else(|| function::add_empty(&mut module, &mut random, &self.capabilities));
        let steps = if only.is_some() { 1 } else { random.one_of(STEPS) };

        let unused_before = module.unused_symbols();
        let mut editor = Editor::new(module, number, &self.capabilities, random, donor);
        let full = if self.capabilities.is_full() && editor.random.percent(LARGE_CHANCE) { LARGE } else { FULL };
        for _ in 0..steps {
            (0..ATTEMPTS).find_map(|_| self.step(&mut editor, number, full, only));
        }
        let (mut module, mut choices) = editor.finish();
        // What a seed left unused on purpose stays.
        module.remove_symbols(&(&module.unused_symbols() - &unused_before));
        module.remove_unused_nodes();
        choices.sort();
        choices.dedup();
        Mutant { module, choices }
    }

    fn step(&self, editor: &mut Editor, function: usize, full: usize, only: Option<&str>) -> Option<()> {
        editor.switch_to(function);
        let size = editor.function.size();
        let earlier_choices = editor.random.choices.len();
        let suits = |strategy: &&Strategy| match only {
            Some(name) => strategy.name == name,
            None => size < full || !strategy.grows,
        };
        let strategy = editor.random.choose(self.strategies().filter(suits))?;
        let applied = (strategy.apply)(editor);
        editor.settle();
        strict::constrain(editor);
        if applied.is_none() {
            editor.random.choices.truncate(earlier_choices);
        }
        applied
    }

    fn strategies(&self) -> impl Iterator<Item = &'static Strategy> {
        let is_supported = |it: &Strategy| !it.is_optional || self.capabilities.has(Feature::Strategy(it.name));
        STRATEGIES.iter().filter(move |strategy| strategy.set <= self.capabilities.operations && is_supported(strategy))
    }

    /// The operands that the target's inline assembly may take, in an order that depends on the seed.
    pub fn constraint_trials(&self, seed: u64) -> Vec<ConstraintTrial> {
        let capabilities = &self.capabilities;
        let mut candidates = Constraint::candidates(&capabilities.triple, capabilities.has(Feature::Scalable));
        Random::new(seed, &self.weights).shuffle(&mut candidates);
        candidates.into_iter().filter(|_| capabilities.has(Feature::Assembly)).map(ConstraintTrial).collect()
    }

    /// A module that has that operand and little else.
    pub fn sample_of(&self, ConstraintTrial(constraint): &ConstraintTrial, seed: u64) -> Module {
        let mut editor = function::start(&self.capabilities, Random::new(seed, &self.weights));
        assembly::only(&mut editor, constraint);
        editor.settle();
        editor.finish().0
    }

    /// A module that has these lines as inline assembly. They must have no quotes or backslashes. `dialect` is the
    /// keyword for their syntax, if that is not the usual one.
    pub fn with_instructions(&self, lines: &[String], dialect: Option<&str>, seed: u64) -> Module {
        let mut editor = function::start(&self.capabilities, Random::new(seed, &self.weights));
        let assembly = InlineAsm {
            keywords: ["sideeffect"].into_iter().chain(dialect).collect(),
            template: lines.join(r"\0A").replace('$', "$$"),
            constraints: Vec::new(),
        };
        editor.emit(editor.assembly(&assembly, Type::Void, Vec::new()));
        editor.finish().0
    }

    /// Lets mutants have an operand whose sample has compiled.
    pub fn accept(&mut self, ConstraintTrial(constraint): ConstraintTrial) {
        self.capabilities.constraints.push(constraint);
    }

    /// Gives a module the flags of some build, often with debug information. They depend on the seed alone.
    pub fn add_module_flags(&self, module: &mut Module, seed: u64) {
        module_flags::add(module, &mut Random::new(seed, &self.weights), &self.capabilities);
    }

    /// Adjusts the weights of the choices that made a mutant.
    pub fn learn(&mut self, choices: &[Choice], result: InputResult) {
        self.weights.record(choices, result);
    }

    /// Tells it what a mutant that compiled was worth, in any unit, and how long it took.
    pub fn reward(&mut self, choices: &[Choice], worth: f32, time: Duration) {
        self.weights.reward(choices, worth, time);
    }

    pub fn tally(&self, choice: Choice) -> Tally {
        self.weights.tally(choice)
    }

    /// The rows of one table that the target supports.
    pub fn choices(&self, family: Family) -> Vec<Choice> {
        fn of<'a, R: TableRow + 'a>(rows: impl IntoIterator<Item = &'a R>) -> Vec<Choice> {
            rows.into_iter().map(TableRow::choice).collect()
        }
        let capabilities = &self.capabilities;
        match family {
            Family::Strategy => of(self.strategies()),
            Family::Operation => of(OPERATIONS.iter().filter(|row| row.set <= capabilities.operations)),
            Family::Intrinsic => of(&capabilities.generic_intrinsics),
            Family::Idiom => of(IDIOMS.iter().filter(|_| capabilities.is_full())),
            Family::Attribute => of(ATTRIBUTES.iter().filter(|row| row.suits(capabilities))),
            Family::Convention => of(capabilities.conventions()),
            Family::Element => of(types::ELEMENTS.iter().filter(|row| row.scalars(capabilities).next().is_some())),
            Family::Shape => of(types::SHAPES.iter().filter(|row| row.suits(capabilities))),
            Family::Mask => of(MASKS),
        }
    }
}
