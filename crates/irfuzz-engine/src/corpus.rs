//! The inputs that earned coverage, and the choice of which to mutate next.

use std::time::Duration;

use irfuzz_ir::Module;
use rand::{Rng, RngExt};
use tracing::warn;

use crate::packed::PackedModule;

/// How many parents are drawn for each one that is chosen.
const TOURNAMENT_SIZE: usize = 16;
/// Beyond this many, a new parent takes the place of an expensive one, so that memory stays bounded. The files all
/// stay.
const MOST_PARENTS: usize = 10_000;

/// What is known of a parent.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Merit {
    /// The time to compile it, which each child takes again.
    pub cost: Duration,
    /// How many inputs it took to find a parent at the time that this one was found. The more it took, the rarer is
    /// the code that it reaches, and the more its children find.
    pub rarity: f64,
    pub children: u64,
}

struct Parent {
    module: PackedModule,
    merit: Merit,
}

impl Parent {
    /// Grows with the compile time that its mutants have had, and that the next would take.
    fn expense(&self) -> u64 {
        ((self.merit.children + 2) as f64 * self.merit.cost.as_nanos() as f64 / self.merit.rarity) as u64
    }
}

/// Follows how many inputs it takes to find a parent.
pub struct Rarity {
    find_rate: f64,
}

impl Rarity {
    /// Roughly how many finds it remembers.
    const MEMORY: f64 = 50.0;

    pub fn count(&mut self, has_found: bool) {
        self.find_rate += (f64::from(u8::from(has_found)) - self.find_rate) * self.find_rate / Self::MEMORY;
    }

    pub fn now(&self) -> f64 {
        1.0 / self.find_rate
    }
}

impl Default for Rarity {
    fn default() -> Self {
        Self { find_rate: 1.0 }
    }
}

#[derive(Default)]
pub struct Corpus(Vec<Parent>);

impl Corpus {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn parents(&self) -> impl Iterator<Item = (&PackedModule, Merit)> {
        self.0.iter().map(|parent| (&parent.module, parent.merit))
    }

    fn tournament(&self, rng: &mut impl Rng) -> impl Iterator<Item = usize> {
        (0..TOURNAMENT_SIZE.min(self.len())).map(|_| rng.random_range(0..self.len()))
    }

    pub fn add_parent(&mut self, module: PackedModule, merit: Merit, rng: &mut impl Rng) {
        if self.len() >= MOST_PARENTS {
            let dearest = self.tournament(rng).max_by_key(|&n| self.0[n].expense());
            dearest.into_iter().for_each(|n| _ = self.0.swap_remove(n));
        }
        self.0.push(Parent { module, merit });
    }

    /// Favours the parents that have had the least compile time for their rarity: quick ones, new ones and rare ones.
    pub fn parent(&mut self, rng: &mut impl Rng) -> Option<Module> {
        let chosen = self.tournament(rng).min_by_key(|&n| self.0[n].expense())?;
        self.0[chosen].merit.children += 1;
        unpack(&self.0[chosen].module)
    }

    /// A module that a mutant may take code from.
    pub fn donor(&self, rng: &mut impl Rng) -> Option<Module> {
        unpack(self.any(rng)?)
    }

    pub fn any(&self, rng: &mut impl Rng) -> Option<&PackedModule> {
        self.0.get(rng.random_range(0..self.len().max(1))).map(|parent| &parent.module)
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
    fn quick_parents_and_rare_ones_have_more_children() {
        let mut corpus = Corpus::default();
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for (milliseconds, rarity) in [(1, 8.0), (1, 1.0), (8, 1.0)].repeat(20) {
            let merit = Merit { cost: Duration::from_millis(milliseconds), rarity, children: 0 };
            corpus.add_parent(PackedModule::of(&Module::default()), merit, &mut rng);
        }
        (0..20_000).for_each(|_| _ = corpus.parent(&mut rng));
        let children =
            [0, 1, 2].map(|kind| corpus.0.iter().skip(kind).step_by(3).map(|it| it.merit.children).sum::<u64>());
        assert!(children.is_sorted_by(|a, b| *a > 4 * b) && children[2] > 0, "{children:?}");
    }

    #[test]
    fn rarity_follows_the_inputs_between_finds() {
        let mut rarity = Rarity::default();
        for period in [2, 1000, 10] {
            (1..=400 * period).for_each(|number| rarity.count(number % period == 0));
            assert!((0.9..1.1).contains(&(rarity.now() / f64::from(period))), "{period}: {}", rarity.now());
        }
    }
}
