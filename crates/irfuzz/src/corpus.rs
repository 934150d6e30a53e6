//! The inputs that earned coverage, and the choice of which to mutate next.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::{Function, Inst, Module};
use rand::{Rng, RngExt};

/// How many entries are drawn for each one that is chosen.
const RIVALS: usize = 3;
/// Beyond this many, a new entry takes the place of a spent one, so that memory stays bounded. The files all stay.
const MOST_ENTRIES: usize = 25_000;

struct Entry {
    module: Rc<Module>,
    cost: usize,
    mutated: usize,
}

impl Entry {
    /// Grows with the compile time that the entry has had, and that it would take.
    fn wear(&self) -> usize {
        (self.mutated + 2) * (self.cost + 4).pow(2)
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
    pub fn add_parent(&mut self, module: &Rc<Module>, rng: &mut impl Rng) -> Result<()> {
        let has_remains = module.functions.iter().any(|it| it.value_count() > it.size() + it.params.len());
        let module = if has_remains { Rc::new(irfuzz_ir::parse(&module.to_string())?) } else { Rc::clone(module) };
        if self.len() >= MOST_ENTRIES {
            let spent = self.rivals(rng).max_by_key(|&n| self.0[n].wear());
            spent.into_iter().for_each(|n| _ = self.0.swap_remove(n));
        }
        self.0.push(Entry { cost: cost(&module), module, mutated: 0 });
        Ok(())
    }

    /// Favours the entries that have had the least compile time: small ones, and new ones.
    pub fn parent(&mut self, rng: &mut impl Rng) -> Option<Module> {
        let chosen = self.rivals(rng).min_by_key(|&n| self.0[n].wear())?;
        self.0[chosen].mutated += 1;
        Some(Module::clone(&self.0[chosen].module))
    }

    pub fn any(&self, rng: &mut impl Rng) -> Option<&Module> {
        self.0.get(rng.random_range(0..self.len().max(1))).map(|entry| &*entry.module)
    }
}

/// A guess at the time to compile, in instructions. A backend may have to take a long vector apart.
fn cost(module: &Module) -> usize {
    let lanes = |inst: &Inst| inst.ty.lanes().map_or(0, |lanes| lanes.count.min(1024) as usize);
    module.functions.iter().flat_map(Function::insts).map(|inst| 1 + lanes(inst) / 16).sum()
}
