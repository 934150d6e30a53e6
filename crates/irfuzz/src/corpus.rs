//! The inputs that earned coverage, and the choice of which to mutate next.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::{Function, Inst, Module};
use rand::{Rng, RngExt};

/// How many entries are drawn for each one that is chosen.
const RIVALS: usize = 3;

struct Entry {
    module: Rc<Module>,
    cost: usize,
    mutated: usize,
}

#[derive(Default)]
pub struct Corpus(Vec<Entry>);

impl Corpus {
    fn len(&self) -> usize {
        self.0.len()
    }

    /// Reading a module's text back clears out the remains of deleted instructions, which would pile up.
    pub fn add_parent(&mut self, module: &Rc<Module>) -> Result<()> {
        let has_remains = module.functions.iter().any(|it| it.value_count() > it.size() + it.params.len());
        let module = if has_remains { Rc::new(irfuzz_ir::parse(&module.to_string())?) } else { Rc::clone(module) };
        self.0.push(Entry { cost: cost(&module), module, mutated: 0 });
        Ok(())
    }

    /// Favours the entries that have had the least compile time: small ones, and new ones.
    pub fn parent(&mut self, rng: &mut impl Rng) -> Option<Module> {
        let rivals = (0..RIVALS.min(self.len())).map(|_| rng.random_range(0..self.len()));
        let chosen = rivals.min_by_key(|&n| (self.0[n].mutated + 2) * (self.0[n].cost + 4).pow(2))?;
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
