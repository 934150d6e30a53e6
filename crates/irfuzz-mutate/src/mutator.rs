//! Makes a mutant by applying a few strategies, and learns from what becomes of it.

use std::time::Duration;

use irfuzz_ir::{Intrinsic, Module};

use crate::{
    Choice, Family, InputResult, Tally, TargetCapabilities,
    editor::Editor,
    masks::MASKS,
    random::{Random, TableRow},
    restrictions,
    strategies::{STRATEGIES, Strategy, function},
    strict,
    tables::{attributes::ATTRIBUTES, idioms::IDIOMS, operations::OPERATIONS, types},
    weights::Weights,
};

/// A function of this many instructions is only changed and shrunk. Small inputs compile faster, and give better
/// bug reports.
const FULL: usize = 80;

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
        let mut random = Random::new(seed, &self.weights);
        let editable = (0..module.functions.len()).filter(|&n| restrictions::is_editable(&module.functions[n]));
        let number =
            random.pick(editable).unwrap_or_else(|| function::add_empty(&mut module, &mut random, &self.capabilities));
        let steps = if only.is_some() { 1 } else { random.one_of(STEPS) };

        let unused_before = module.unused_symbols();
        let mut editor = Editor::new(module, number, &self.capabilities, random, donor);
        for _ in 0..steps {
            (0..ATTEMPTS).find_map(|_| self.step(&mut editor, number, only));
        }
        let (mut module, mut choices) = editor.finish();
        // What a seed left unused on purpose stays.
        module.remove_symbols(&(&module.unused_symbols() - &unused_before));
        choices.sort();
        choices.dedup();
        Mutant { module, choices }
    }

    fn step(&self, editor: &mut Editor, function: usize, only: Option<&str>) -> Option<()> {
        editor.switch_to(function);
        let size = editor.function.size();
        let earlier_choices = editor.random.choices.len();
        let suits = |strategy: &&Strategy| match only {
            Some(name) => strategy.name == name,
            None => size < FULL || !strategy.grows,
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
        STRATEGIES.iter().filter(|strategy| strategy.set <= self.capabilities.operations)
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
