//! Aims at what the selector has not done yet: each pattern that it has not selected, and each operation and
//! intrinsic with each type.
//!
//! The [`DirectedGenerator`] makes a *candidate* for the goal whose turn it is, and learns from the table entries that
//! the candidate reads.

mod candidate;
mod knowledge;
mod namesakes;
mod operation_search;
mod pattern_search;
mod queue;

use std::rc::Rc;

use irfuzz_ir::Module;
use irfuzz_patterns::{Catalogue, PatternId};
use serde::{Deserialize, Serialize};

pub use self::candidate::{Aim, Candidate};
use self::{
    namesakes::{Namesake, Namesakes},
    operation_search::OperationSearch,
    pattern_search::{PatternExperience, PatternSearch},
    queue::{GoalQueue, Ticket, Try},
};
use crate::{
    InputResult, Mutator,
    backoff::Backoff,
    random::Random,
    synthesis::{Palette, Recipes, Synthesiser, needs_recipe, node_name, value_type},
};

/// How many goals are passed over, because nothing promising can be built for them, before a candidate is given up.
const MOST_SKIPPED_GOALS: usize = 256;
/// The like for the tries at one given pattern.
const MOST_EXTRA_TRIES: usize = 8;

pub struct DirectedGenerator {
    palette: Palette,
    recipes: Recipes,
    backoff: Backoff,
    operations: OperationSearch,
    patterns: Option<PatternSearch>,
    /// They are gathered when they are first needed.
    namesakes: Option<Namesakes>,
}

/// What a generator has learned from its own tries. It suits only the same table, target and build of irfuzz.
#[derive(Serialize, Deserialize)]
pub struct Experience {
    backoff: Backoff,
    operations: GoalQueue,
    patterns: Option<PatternExperience>,
}

impl DirectedGenerator {
    /// `measured` is the table whose entries the generator is shown, if it could be decoded. If that is GlobalISel's,
    /// `guide` is SelectionDAG's, whose patterns say what IR leads to each instruction.
    pub fn new(mutator: &Mutator, measured: Option<Rc<Catalogue>>, guide: Option<Rc<Catalogue>>) -> Self {
        let guide = guide.or(measured.clone());
        Self {
            palette: guide.as_ref().map(|guide| Palette::new(guide, mutator.capabilities())).unwrap_or_default(),
            recipes: Recipes::default(),
            backoff: Backoff::default(),
            operations: OperationSearch::new(mutator.capabilities(), guide.as_deref()),
            patterns: measured.zip(guide).map(|(measured, guide)| PatternSearch::new(measured, guide)),
            namesakes: None,
        }
    }

    /// Takes the goals in another order, so that generators that work side by side do not all go after the same ones.
    pub fn shuffle(&mut self, seed: u32) {
        self.operations.queue.rotate(seed);
        self.patterns.iter_mut().for_each(|patterns| patterns.queue.rotate(seed));
    }

    pub fn experience(&self) -> Experience {
        Experience {
            backoff: self.backoff.clone(),
            operations: self.operations.queue.clone(),
            patterns: self.patterns.as_ref().map(PatternSearch::experience),
        }
    }

    /// Goes on where another generator stopped, once it has [observed](Self::observe) that one's readers.
    pub fn resume(&mut self, Experience { backoff, operations, patterns }: Experience) {
        self.backoff = backoff;
        self.operations.queue = operations;
        self.patterns.iter_mut().zip(patterns).for_each(|(search, experience)| search.resume(experience));
    }

    /// Each entry that has been read, with the smallest module that read it.
    pub fn readers(&self) -> impl Iterator<Item = (u32, &Rc<Module>)> {
        self.patterns.iter().flat_map(|patterns| patterns.readers.all())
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
        let synthesiser =
            Synthesiser { capabilities: mutator.capabilities(), weights: mutator.weights(), palette, recipes };
        let mut random = Random::new(seed, synthesiser.weights);
        let patterns = patterns.as_ref()?;
        (0..MOST_EXTRA_TRIES)
            .find_map(|_| patterns.generate(PatternSearch::extra_ticket(pattern), synthesiser, mutator, &mut random))
    }

    /// A candidate, out of turn, at an operation or a pattern that one of LLVM's functions seems to be named for.
    pub fn at_namesake(&mut self, function: &str, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        let Self { palette, recipes, operations, patterns, namesakes, .. } = self;
        let namesakes = namesakes.get_or_insert_with(|| {
            let of_patterns =
                patterns.iter().flat_map(PatternSearch::roots).map(|(name, id)| (name, Namesake::Pattern(id)));
            Namesakes::new(operations.names().zip((0..).map(Namesake::Operation)).chain(of_patterns))
        });
        let synthesiser =
            Synthesiser { capabilities: mutator.capabilities(), weights: mutator.weights(), palette, recipes };
        let mut random = Random::new(seed, synthesiser.weights);
        match namesakes.choose(function, &mut random)? {
            Namesake::Operation(goal) => operations.generate(Ticket::extra(goal, 0), synthesiser, &mut random),
            Namesake::Pattern(id) => self.at_given_pattern(id, mutator, seed),
        }
    }

    /// Once this has been called, a pattern stays a goal after it has been selected, until it is named here.
    pub fn add_checked(&mut self, checked: &[PatternId]) {
        self.patterns.iter_mut().for_each(|patterns| patterns.add_checked(checked));
    }

    /// A candidate at a pattern that has not been selected, if there is one.
    pub fn at_pattern(&mut self, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        self.generate(mutator, seed, true)
    }

    /// A candidate at one operation or intrinsic.
    pub fn at_operation(&mut self, mutator: &Mutator, seed: u64) -> Option<Candidate> {
        self.generate(mutator, seed, false)
    }

    fn generate(&mut self, mutator: &Mutator, seed: u64, at_pattern: bool) -> Option<Candidate> {
        let Self { palette, recipes, backoff, operations, patterns, .. } = self;
        let synthesiser =
            Synthesiser { capabilities: mutator.capabilities(), weights: mutator.weights(), palette, recipes };
        let mut patterns = if at_pattern { Some(patterns.as_mut()?) } else { None };
        let mut random = Random::new(seed, synthesiser.weights);
        for _ in 0..MOST_SKIPPED_GOALS {
            let (ticket, candidate) = match &mut patterns {
                Some(patterns) => patterns
                    .next(synthesiser)
                    .map(|ticket| (ticket, patterns.generate(ticket, synthesiser, mutator, &mut random)))?,
                None => operations
                    .queue
                    .take()
                    .map(|ticket| (ticket, operations.generate(ticket, synthesiser, &mut random)))?,
            };
            match candidate {
                Some(candidate) if backoff.allows(&candidate.aim.ingredients, &mut random) => return Some(candidate),
                _ => patterns
                    .as_mut()
                    .map_or(&mut operations.queue, |patterns| &mut patterns.queue)
                    .put_back(ticket, Try::Miss),
            }
        }
        None
    }

    /// `entries` are those that the candidate read.
    pub fn learn(&mut self, aim: Aim, result: InputResult, entries: &[u32]) {
        let Aim { ticket, attempt, ingredients, .. } = aim;
        self.backoff.learn(ingredients, result == InputResult::Failed);
        match (attempt.zip(self.patterns.as_mut()), result) {
            (Some((_, patterns)), InputResult::Failed) => patterns.queue.put_back(ticket, Try::Failure),
            (Some((attempt, patterns)), _) => patterns.learn(ticket, attempt, entries),
            (None, InputResult::Failed) => self.operations.queue.put_back(ticket, Try::Failure),
            (None, InputResult::NothingNew) => self.operations.queue.put_back(ticket, Try::Miss),
            (None, InputResult::NewCoverage) => self.operations.queue.put_back(ticket, Try::Progress),
        }
    }

    /// Takes note of the entries that a module read, whoever made it. It must have compiled.
    pub fn observe(&mut self, mutator: &Mutator, module: &Rc<Module>, entries: &[u32]) {
        let Some(patterns) = &mut self.patterns else { return };
        for offset in patterns.readers.add(module, entries) {
            if let Some(root) = patterns.root_at(offset).filter(needs_recipe) {
                self.recipes.add(
                    node_name(&root),
                    root.ty.and_then(|name| value_type(name, mutator.capabilities())),
                    offset,
                    module,
                );
            }
        }
    }
}
