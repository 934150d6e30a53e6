//! Aims at what the selector has not done yet: each pattern that it has not selected, and each operation and
//! intrinsic with each type.
//!
//! The [`Aimer`] makes a *shot* for the goal whose turn it is, and learns from the table entries that the shot reads.

mod explorer;
mod grudges;
mod hunter;
mod knowledge;
mod queue;

use std::rc::Rc;

use irfuzz_ir::Module;
use irfuzz_patterns::{Catalogue, PatternId};

use self::{
    explorer::Explorer,
    grudges::{Grudges, Traits},
    hunter::{Attempt, Hunter},
    queue::{Ticket, Try},
};
use crate::{
    Mutator, Verdict,
    dice::Dice,
    synthesis::{Doubt, Palette, Recipes, Workshop, value_type},
};

/// How many goals are passed over, because nothing promising can be built for them, before a shot is given up.
const PATIENCE: usize = 256;

pub struct Shot {
    pub module: Module,
    pub aim: Aim,
}

/// What a shot was for. It must be given back to [`Aimer::learn`].
pub struct Aim {
    ticket: Ticket,
    /// Set if the goal is a pattern.
    attempt: Option<Attempt>,
    doubt: Doubt,
    traits: Traits,
}

impl Aim {
    /// Whether LLVM may rightly reject the shot, or fail on it, given the entries that it had read by then.
    pub fn excuses_failure(&self, entries: &[u32]) -> bool {
        match self.doubt {
            Doubt::None => false,
            Doubt::Call => !self.attempt.as_ref().is_some_and(|attempt| entries.contains(&attempt.leaf)),
            Doubt::Literal => true,
        }
    }
}

pub struct Aimer {
    palette: Palette,
    recipes: Recipes,
    grudges: Grudges,
    explorer: Explorer,
    hunter: Option<Hunter>,
}

impl Aimer {
    /// `measured` is the table whose entries the aimer is shown, if it could be decoded. If that is GlobalISel's,
    /// `guide` is SelectionDAG's, whose patterns say what IR leads to each instruction.
    pub fn new(mutator: &Mutator, measured: Option<Rc<Catalogue>>, guide: Option<Rc<Catalogue>>) -> Self {
        let guide = guide.or(measured.clone());
        Self {
            palette: guide.as_ref().map(|guide| Palette::new(guide, mutator.dialect())).unwrap_or_default(),
            recipes: Recipes::default(),
            grudges: Grudges::default(),
            explorer: Explorer::new(mutator.dialect(), guide.as_deref()),
            hunter: measured.zip(guide).map(|(measured, guide)| Hunter::new(measured, guide)),
        }
    }

    /// Takes the goals in another order, so that aimers that work side by side do not all go after the same ones.
    pub fn shuffle(&mut self, seed: u32) {
        self.explorer.queue.rotate(seed);
        self.hunter.iter_mut().for_each(|hunter| hunter.queue.rotate(seed));
    }

    /// Gives up every pattern but one.
    pub fn focus_on(&mut self, pattern: PatternId) {
        self.hunter.iter_mut().for_each(|hunter| hunter.focus_on(pattern));
    }

    /// A shot at a pattern that has not been selected, if there is one.
    pub fn at_pattern(&mut self, mutator: &Mutator, seed: u64) -> Option<Shot> {
        self.shoot(mutator, seed, true)
    }

    /// A shot at one operation or intrinsic.
    pub fn at_operation(&mut self, mutator: &Mutator, seed: u64) -> Option<Shot> {
        self.shoot(mutator, seed, false)
    }

    fn shoot(&mut self, mutator: &Mutator, seed: u64, at_pattern: bool) -> Option<Shot> {
        let Self { palette, recipes, grudges, explorer, hunter } = self;
        let workshop = Workshop { dialect: mutator.dialect(), ledger: mutator.ledger(), palette, recipes };
        let (mut hunter, mut dice) =
            (if at_pattern { Some(hunter.as_mut()?) } else { None }, Dice::new(seed, workshop.ledger));
        for _ in 0..PATIENCE {
            let (ticket, shot) = match &mut hunter {
                Some(hunter) => {
                    hunter.next(workshop).map(|ticket| (ticket, hunter.shoot(ticket, workshop, mutator, &mut dice)))?
                }
                None => explorer.queue.take().map(|ticket| (ticket, explorer.shoot(ticket, workshop, &mut dice)))?,
            };
            match shot {
                Some(shot) if grudges.allows(&shot.aim.traits, &mut dice) => return Some(shot),
                _ => {
                    hunter.as_mut().map_or(&mut explorer.queue, |hunter| &mut hunter.queue).put_back(ticket, Try::Miss)
                }
            }
        }
        None
    }

    /// `entries` are those that the shot read.
    pub fn learn(&mut self, aim: Aim, verdict: Verdict, entries: &[u32]) {
        let Aim { ticket, attempt, traits, .. } = aim;
        self.grudges.learn(traits, verdict == Verdict::Failed);
        match (attempt.zip(self.hunter.as_mut()), verdict) {
            (Some((_, hunter)), Verdict::Failed) => hunter.queue.put_back(ticket, Try::Failure),
            (Some((attempt, hunter)), _) => hunter.learn(ticket, attempt, entries),
            (None, Verdict::Failed) => self.explorer.queue.put_back(ticket, Try::Failure),
            (None, Verdict::NothingNew) => self.explorer.queue.put_back(ticket, Try::Miss),
            (None, Verdict::NewCoverage) => self.explorer.queue.put_back(ticket, Try::Progress),
        }
    }

    /// Takes note of the entries that a module read, whoever made it. It must have compiled.
    pub fn observe(&mut self, mutator: &Mutator, module: &Rc<Module>, entries: &[u32]) {
        let Some(hunter) = &mut self.hunter else { return };
        for offset in hunter.readers.add(module, entries) {
            if let Some(root) = hunter.root_at(offset) {
                self.recipes.add(&root, root.ty.and_then(|name| value_type(name, mutator.dialect())), offset, module);
            }
        }
    }
}
