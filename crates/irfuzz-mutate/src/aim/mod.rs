//! Aims at what the selector has not done yet: each pattern that it has not selected, and each operation and
//! intrinsic with each type.
//!
//! The [`DirectedGenerator`] makes a *candidate* for the goal whose turn it is, and learns from the table entries that
//! the candidate reads.

mod candidate;
mod extraction;
mod knowledge;
mod literals;
mod operation_search;
mod pattern_search;
mod queue;
mod repeats;
mod rules;

use std::rc::Rc;

use irfuzz_ir::Module;
use irfuzz_patterns::{Catalogue, PatternId};
use serde::{Deserialize, Serialize};

pub use self::candidate::{Aim, Candidate};
use self::{
    candidate::Goal,
    extraction::Extractions,
    operation_search::{OperationExperience, OperationSearch},
    pattern_search::{PatternExperience, PatternSearch},
    queue::{Ticket, Try},
};
use crate::{
    InputResult, Mutator,
    backoff::{Backoff, Ingredients},
    random::Random,
    synthesis::{Built, Palette, Recipes, SimpleModule, Synthesiser, needs_recipe},
};

/// How many goals are passed over, because nothing promising can be built for them, before a candidate is given up.
const MOST_SKIPPED_GOALS: usize = 256;
/// How many inputs to try for one given pattern before giving up.
const MOST_EXTRA_TRIES: usize = 8;
/// While a recipe waits to be extracted, this share of the candidates at patterns are for that.
const EXTRACTION_PERCENT: u32 = 25;

pub struct DirectedGenerator {
    palette: Palette,
    recipes: Recipes,
    extractions: Extractions,
    backoff: Backoff,
    operations: OperationSearch,
    patterns: Option<PatternSearch>,
}

/// What a generator has learned from its own tries. It suits only the same table, target and build of irfuzz.
#[derive(Serialize, Deserialize)]
pub struct Experience {
    backoff: Backoff,
    operations: OperationExperience,
    patterns: Option<PatternExperience>,
}

impl DirectedGenerator {
    /// `measured` is the table whose entries the generator is shown, if it could be decoded. If that is GlobalISel's,
    /// `guide` is SelectionDAG's, whose patterns say which types and intrinsics the CPU has.
    pub fn new(mutator: &Mutator, measured: Option<Rc<Catalogue>>, guide: Option<Rc<Catalogue>>) -> Self {
        let guide = guide.or(measured.clone());
        Self {
            palette: guide.as_ref().map(|guide| Palette::new(guide, mutator.capabilities())).unwrap_or_default(),
            recipes: Recipes::default(),
            extractions: Extractions::default(),
            backoff: Backoff::default(),
            operations: OperationSearch::new(mutator.capabilities(), guide.as_deref()),
            patterns: measured.map(PatternSearch::new),
        }
    }

    /// Makes a goal of each rule of one of GlobalISel's combiners. They come with the operations.
    pub fn add_combiner(&mut self, combiner: Catalogue) {
        self.operations.add_combiner(combiner);
    }

    /// Takes the goals in another order, so that generators that work side by side do not all go after the same ones.
    pub fn shuffle(&mut self, seed: u32) {
        self.operations.experience.queue.rotate(seed);
        self.patterns.iter_mut().for_each(|patterns| patterns.queue.rotate(seed));
    }

    pub fn experience(&self) -> Experience {
        Experience {
            backoff: self.backoff.clone(),
            operations: self.operations.experience.clone(),
            patterns: self.patterns.as_ref().map(PatternSearch::experience),
        }
    }

    /// Goes on where another generator stopped, once it has [observed](Self::observe) that one's readers.
    pub fn resume(&mut self, Experience { backoff, operations, patterns }: Experience) {
        self.backoff = backoff;
        self.operations.experience = operations;
        self.patterns.iter_mut().zip(patterns).for_each(|(search, experience)| search.resume(experience));
    }

    /// The leaf of each recipe with its module, and then each entry with the smallest module that has read it.
    pub fn readers(&self) -> impl Iterator<Item = (u32, &Rc<Module>)> {
        let recipes = self.recipes.cheapest_first().map(|recipe| (recipe.leaf, &recipe.module));
        recipes.chain(self.patterns.iter().flat_map(|patterns| patterns.readers.all()))
    }

    /// Gives up every pattern but one.
    pub fn focus_on(&mut self, pattern: PatternId) {
        self.focus_on_all([pattern].into_iter());
    }

    pub fn focus_on_all(&mut self, goals: impl Iterator<Item = PatternId>) {
        if let Some(patterns) = &mut self.patterns {
            patterns.focus_on(goals);
        }
    }

    /// Whether a module that it has observed selects the pattern.
    pub fn has_selected(&self, pattern: PatternId) -> bool {
        self.patterns.as_ref().is_some_and(|patterns| patterns.has_selected(pattern))
    }

    /// A candidate at this pattern, out of turn.
    pub fn at_given_pattern(&mut self, pattern: PatternId, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        let Self { palette, recipes, patterns, .. } = self;
        let synthesiser = synthesiser(mutator, palette, recipes);
        let mut random = Random::new(seed, synthesiser.weights);
        let patterns = patterns.as_ref()?;
        (0..MOST_EXTRA_TRIES)
            .find_map(|_| patterns.generate(PatternSearch::extra_ticket(pattern), synthesiser, mutator, &mut random))
    }

    /// Once this has been called, a pattern stays a goal after it has been selected, until it is named here.
    pub fn add_checked(&mut self, checked: &[PatternId]) {
        self.patterns.iter_mut().for_each(|patterns| patterns.add_checked(checked));
    }

    /// A candidate at a pattern that has not been selected, if there is one.
    pub fn at_pattern(&mut self, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        self.extract(mutator, seed).or_else(|| self.generate(mutator, seed, true))
    }

    fn extract(&mut self, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        let Self { palette, recipes, extractions, patterns, .. } = self;
        let capabilities = mutator.capabilities();
        let synthesiser = synthesiser(mutator, palette, recipes);
        let mut random = Random::new(!seed, synthesiser.weights);
        let patterns = patterns.as_ref().filter(|_| random.percent(EXTRACTION_PERCENT))?;
        let leaf = extractions.next(|leaf| !recipes.is_clean(leaf))?;
        let source = recipes.module(leaf).filter(|_| random.flip()).or(patterns.readers.of(leaf))?;
        let Built { module, guesswork, .. } =
            synthesiser.extract(source, &patterns.tree_at(leaf, capabilities, false)?, &mut random)?;
        let ingredients = Ingredients::of("", &module);
        Some(Candidate { module, aim: Aim { ticket: Ticket::extra(0, 0), goal: Goal::Recipe, guesswork, ingredients } })
    }

    /// A candidate at one operation or intrinsic.
    pub fn at_operation(&mut self, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        self.generate(mutator, seed, false)
    }

    fn generate(&mut self, mutator: &Mutator, seed: u64, at_pattern: bool) -> Option<Candidate> {
        let Self { palette, recipes, backoff, operations, patterns, .. } = self;
        let synthesiser = synthesiser(mutator, palette, recipes);
        let mut patterns = if at_pattern { Some(patterns.as_mut()?) } else { None };
        let mut random = Random::new(seed, synthesiser.weights);
        for _ in 0..MOST_SKIPPED_GOALS {
            let (ticket, candidate) = match &mut patterns {
                Some(patterns) => patterns
                    .next(synthesiser)
                    .map(|ticket| (ticket, patterns.generate(ticket, synthesiser, mutator, &mut random)))?,
                None => operations
                    .experience
                    .queue
                    .take()
                    .map(|ticket| (ticket, operations.generate(ticket, synthesiser, &mut random)))?,
            };
            match candidate {
                Some(candidate) if backoff.allows(&candidate.aim.ingredients, &mut random) => return Some(candidate),
                _ => patterns
                    .as_mut()
                    .map_or(&mut operations.experience.queue, |patterns| &mut patterns.queue)
                    .put_back(ticket, Try::Miss),
            }
        }
        None
    }

    /// `entries` are those that the candidate read.
    pub fn learn(&mut self, aim: Aim, result: InputResult, entries: &[u32]) {
        let Aim { ticket, goal, ingredients, .. } = aim;
        self.backoff.learn(ingredients, result == InputResult::Failed);
        match (goal, &mut self.patterns) {
            (Goal::Pattern(_), Some(patterns)) if result == InputResult::Failed => {
                patterns.queue.put_back(ticket, Try::Failure)
            }
            (Goal::Pattern(attempt), Some(patterns)) => patterns.learn(ticket, attempt, entries, &mut self.recipes),
            (Goal::Operation { literal }, _) => self.operations.learn(ticket, literal, result),
            _ => {}
        }
    }

    /// Takes note of the entries that a module read, whoever made it. It must have compiled.
    pub fn observe(&mut self, mutator: &Mutator, module: &Rc<Module>, entries: &[u32]) {
        let Some(patterns) = &mut self.patterns else { return };
        let new = patterns.readers.add(module, entries);
        let is_float = module.definitions().any(|function| function.return_type.is_float());
        let with_tree = |&leaf: &u32| Some((leaf, patterns.tree_at(leaf, mutator.capabilities(), is_float)?));
        if let Some(simple) = SimpleModule::of(module) {
            self.recipes.add(&simple, entries.iter().filter_map(with_tree), needs_recipe, mutator.capabilities());
        }
        let with_own_root = new.iter().filter_map(with_tree).filter(|(_, tree)| needs_recipe(tree));
        with_own_root.for_each(|(leaf, _)| self.extractions.add(leaf));
    }
}

fn synthesiser<'a>(mutator: &'a Mutator, palette: &'a Palette, recipes: &'a Recipes) -> Synthesiser<'a> {
    Synthesiser { capabilities: mutator.capabilities(), weights: mutator.weights(), palette, recipes }
}
