//! The inputs that earned coverage, and the choice of which to mutate next.

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use rand::{Rng, RngExt};

/// How many entries are drawn for each one that is chosen.
const RIVALS: usize = 16;
/// Beyond this many, a new entry takes the place of a spent one, so that memory stays bounded. The files all stay.
const MOST_ENTRIES: usize = 25_000;
/// A parent that reached new table entries gets this many times the children, since they reach more entries too.
const APPEAL: u128 = 8;

/// What is known of a parent.
pub struct Merit {
    /// The time to compile it, which each child takes again.
    pub cost: Duration,
    pub found_entries: bool,
}

struct Entry {
    module: Rc<Module>,
    merit: Merit,
    mutated: u128,
}

impl Entry {
    /// Grows with the compile time that the entry has had, and that it would take.
    fn wear(&self) -> u128 {
        (self.mutated + 2) * self.merit.cost.as_micros().pow(2) / if self.merit.found_entries { APPEAL } else { 1 }
    }
}

#[derive(Default)]
pub struct Corpus(Vec<Entry>);

impl Corpus {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn rivals(&self, rng: &mut impl Rng) -> impl Iterator<Item = usize> {
        (0..RIVALS.min(self.len())).map(|_| rng.random_range(0..self.len()))
    }

    /// Reading a module's text back clears out the remains of deleted instructions, which would pile up.
    pub fn add_parent(&mut self, module: &Rc<Module>, merit: Merit, rng: &mut impl Rng) -> Result<()> {
        let has_remains = module.functions.iter().any(|it| it.value_count() > it.size() + it.params.len());
        let module = if has_remains { Rc::new(irfuzz_ir::parse(&module.to_string())?) } else { Rc::clone(module) };
        if self.len() >= MOST_ENTRIES {
            let spent = self.rivals(rng).max_by_key(|&n| self.0[n].wear());
            spent.into_iter().for_each(|n| _ = self.0.swap_remove(n));
        }
        self.0.push(Entry { module, merit, mutated: 0 });
        Ok(())
    }

    /// Favours the entries that have had the least compile time: quick ones, and new ones.
    pub fn parent(&mut self, rng: &mut impl Rng) -> Option<Module> {
        let chosen = self.rivals(rng).min_by_key(|&n| self.0[n].wear())?;
        self.0[chosen].mutated += 1;
        Some(Module::clone(&self.0[chosen].module))
    }

    pub fn any(&self, rng: &mut impl Rng) -> Option<&Rc<Module>> {
        self.0.get(rng.random_range(0..self.len().max(1))).map(|entry| &entry.module)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn quick_parents_and_finders_of_entries_have_more_children() {
        let (mut corpus, mut rng) = (Corpus::default(), rand_pcg::Pcg64Mcg::seed_from_u64(1));
        for (milliseconds, found_entries) in [(1, true), (1, false), (3, false)].repeat(20) {
            let merit = Merit { cost: Duration::from_millis(milliseconds), found_entries };
            corpus.add_parent(&Rc::default(), merit, &mut rng).unwrap();
        }
        (0..20_000).for_each(|_| _ = corpus.parent(&mut rng));
        let children = [0, 1, 2].map(|kind| corpus.0.iter().skip(kind).step_by(3).map(|it| it.mutated).sum::<u128>());
        assert!(children.is_sorted_by(|a, b| *a > 4 * b) && children[2] > 0, "{children:?}");
    }
}
