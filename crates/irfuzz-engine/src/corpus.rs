//! The inputs that earned coverage, and the choice of which to mutate next.

use std::time::Duration;

use irfuzz_ir::Module;
use irfuzz_triage::is_ordinary;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::packed::PackedModule;

/// How many parents are drawn for each one that is chosen.
const TOURNAMENT_SIZE: usize = 16;
/// Beyond this many, a new parent takes the place of the most expensive, so that memory stays bounded. The files all
/// stay.
const MOST_PARENTS: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Corpus {
    pub all: Parents,
    /// The parents that a front end could have emitted.
    pub ordinary: Parents,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Parents(Vec<Parent>);

#[derive(Clone, Serialize, Deserialize)]
struct Parent {
    module: PackedModule,
    /// The time to compile it, which each child takes again.
    cost: Duration,
    children: u32,
}

impl Parent {
    /// Grows with the compile time that its mutants have had, and that the next would take.
    fn expense(&self) -> Duration {
        self.cost * (self.children + 2)
    }
}

impl Corpus {
    pub fn add(&mut self, module: &Module, cost: Duration) {
        let parent = Parent { module: PackedModule::of(module), cost, children: 0 };
        if is_ordinary(module) {
            self.ordinary.add(parent.clone());
        }
        self.all.add(parent);
    }
}

impl Parents {
    fn add(&mut self, parent: Parent) {
        if self.0.len() < MOST_PARENTS {
            return self.0.push(parent);
        }
        self.0.iter_mut().max_by_key(|it| it.expense()).into_iter().for_each(|dearest| *dearest = parent.clone());
    }

    /// Favours the parents that have had the least compile time, which are the quick ones and the new ones.
    pub fn choose(&mut self, rng: &mut impl Rng) -> Option<Module> {
        let drawn = (0..TOURNAMENT_SIZE.min(self.0.len())).map(|_| rng.random_range(0..self.0.len()));
        let chosen = drawn.min_by_key(|&number| self.0[number].expense())?;
        self.0[chosen].children += 1;
        unpack(&self.0[chosen].module)
    }

    /// A module that a mutant may take code from.
    pub fn donor(&self, rng: &mut impl Rng) -> Option<Module> {
        unpack(self.any(rng)?)
    }

    pub fn any(&self, rng: &mut impl Rng) -> Option<&PackedModule> {
        self.0.get(rng.random_range(0..self.0.len().max(1))).map(|parent| &parent.module)
    }
}

/// One parent is not worth ending a campaign for.
fn unpack(parent: &PackedModule) -> Option<Module> {
    let complain = |error: &_| warn!(once = true, "a parent cannot be read again, which is a bug in irfuzz: {error:#}");
    parent.unpack().inspect_err(complain).ok()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn quick_parents_have_more_children() {
        let mut corpus = Corpus::default();
        for milliseconds in [1, 8].repeat(20) {
            corpus.add(&Module::default(), Duration::from_millis(milliseconds));
        }
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        (0..20_000).for_each(|_| _ = corpus.all.choose(&mut rng));
        let [quick, slow] =
            [0, 1].map(|kind| corpus.all.0.iter().skip(kind).step_by(2).map(|it| it.children).sum::<u32>());
        assert!(quick > 4 * slow && slow > 0, "{quick} {slow}");
    }
}
