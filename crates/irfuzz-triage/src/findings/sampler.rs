//! Chooses which of the failures with one signature are saved and examined, so that a frequent bug cannot mask a rare
//! one.
//!
//! A failure is *explained* if its input has all the traits of one that has been reduced, and is otherwise *novel*.

use rustc_hash::FxHashSet;

use crate::diagnosis::TraitSet;

/// Novel failures are urgent until this many in a row have turned out to be known bugs.
const URGENT_TRIES: u32 = 2;
/// After that, the share of them that is sampled halves with every so many more, down to a limit.
const TRIES_FOR_EACH_HALVING: u32 = 4;
const MOST_HALVINGS: u32 = 8;
/// Explained failures are sampled at this count, and at each power of four above it.
const FIRST_ROUTINE_HIT: u64 = 16;

/// Where a failing input comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    Generated,
    /// The user's file, or one of the corpus.
    Seed,
    /// The one input that a campaign makes for some operation and type.
    Sweep,
    /// A guess at how to call a target intrinsic. Most that fail are misuses.
    Guess,
    /// The input was slow in a batch, and there was no time to try it alone. Most such inputs finish.
    Unfinished,
    /// One of very many that went wrong in one program, most likely for one reason.
    Bulk,
}

/// Why a failure was saved. The first is examined first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Seed,
    Novel,
    /// The failure is novel, but so were others that added nothing.
    Unpromising,
    /// The failure is novel, and would not be generated again.
    Swept,
    /// Most failures of its provenance turn out to be no bugs.
    Unlikely,
    /// The failure is explained, but is the first wrong code with just these traits.
    Explained,
    Routine,
}

impl Urgency {
    /// Whether it is examined only in time that nothing else needs.
    pub fn is_spare(self) -> bool {
        self > Self::Novel
    }

    /// How many failures with one signature may wait for this reason.
    pub(super) fn room(self) -> usize {
        match self {
            Self::Seed | Self::Swept | Self::Unlikely | Self::Explained => 1000,
            Self::Novel | Self::Unpromising => 2,
            Self::Routine => 1,
        }
    }
}

#[derive(Default)]
pub struct Sampler {
    /// Each with the id of the finding that it stands for.
    explanations: Vec<(TraitSet, String)>,
    /// The ids of the wrong code that this run has saved. Each stands for a set of traits.
    pub saved_wrong_code: FxHashSet<String>,
    /// How many of its failures this run has examined.
    pub examined: u32,
    /// How many of the latest of those gave no new finding.
    fruitless: u32,
    novel_hits: u64,
    explained_hits: u64,
}

impl Sampler {
    pub fn explaining(&self, traits: &TraitSet) -> Option<&str> {
        self.explanations.iter().find(|(ours, _)| ours.explain(traits)).map(|(_, id)| id.as_str())
    }

    /// How soon the next failure with these traits is examined, or `None` if it is only counted.
    pub fn urgency(&self, traits: &TraitSet, provenance: Provenance) -> Option<Urgency> {
        let period = 1 << (self.fruitless / TRIES_FOR_EACH_HALVING).min(MOST_HALVINGS);
        let hit = self.explained_hits + 1;
        match provenance {
            Provenance::Seed => Some(Urgency::Seed),
            _ if self.explaining(traits).is_some() => {
                (hit >= FIRST_ROUTINE_HIT && hit == 4u64.pow(hit.ilog(4))).then_some(Urgency::Routine)
            }
            Provenance::Guess | Provenance::Unfinished => Some(Urgency::Unlikely),
            Provenance::Bulk => None,
            _ if self.fruitless < URGENT_TRIES => Some(Urgency::Novel),
            Provenance::Sweep => Some(Urgency::Swept),
            Provenance::Generated => self.novel_hits.is_multiple_of(period).then_some(Urgency::Unpromising),
        }
    }

    /// For the first wrong code with some traits. It has no message, so the traits of another are weak evidence that it
    /// is the same bug, and it is never passed over.
    pub fn urgency_of_wrong_code(&self, traits: &TraitSet, provenance: Provenance) -> Urgency {
        match provenance {
            Provenance::Seed => Urgency::Seed,
            _ if self.explaining(traits).is_some() => Urgency::Explained,
            Provenance::Bulk => Urgency::Swept,
            _ => Urgency::Novel,
        }
    }

    pub fn count(&mut self, is_explained: bool) {
        *(if is_explained { &mut self.explained_hits } else { &mut self.novel_hits }) += 1;
    }

    pub fn learn(&mut self, traits: TraitSet, id: &str) {
        if self.explaining(&traits).is_none() {
            self.explanations.push((traits, id.into()));
        }
    }

    /// Has what stood for these findings stand for the one that has taken them in.
    pub fn redirect(&mut self, old: &[String], new: &str) {
        self.explanations.iter_mut().filter(|(_, id)| old.contains(id)).for_each(|(_, id)| *id = new.into());
    }

    pub fn count_examination(&mut self, has_found_new: bool) {
        self.examined += 1;
        self.fruitless = if has_found_new { 0 } else { self.fruitless + 1 };
    }
}
