//! The inputs that have reached the focus, and the choice of which to mutate next.

use std::{collections::hash_map::Entry, rc::Rc};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_patterns::PatternId;
use rand::{Rng, RngExt};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::packed::PackedModule;

/// How many leads are drawn for each one that is chosen.
const TOURNAMENT_SIZE: usize = 8;
/// A lead is rare until this many inputs have reached it.
const RARE_HITS: u32 = 16;
/// The latest input is kept only if it has at most this many instructions more than twice the smallest.
const LATEST_SLACK: usize = 16;

/// What an input has reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LeadKind {
    Block(u32),
    Pattern(PatternId),
    /// Other code than the baseline's. Holds a hash of the mnemonics that only one of them has.
    Difference(u64),
}

struct Lead {
    weight: f32,
    /// How many inputs have reached it, and how often it has been chosen.
    hits: u32,
    picks: u32,
    /// The first is the user's seed, if one reaches it.
    first: Rc<Module>,
    smallest: (usize, Rc<Module>),
    latest: Rc<Module>,
}

#[derive(Default)]
pub struct Leads {
    places: FxHashMap<LeadKind, usize>,
    all: Vec<Lead>,
}

/// What a checkpoint keeps of each lead: its weight, its hits, and its smallest input.
#[derive(Serialize, Deserialize)]
pub struct SavedLeads(Vec<(LeadKind, f32, u32, PackedModule)>);

impl SavedLeads {
    pub fn restore(self) -> Result<Leads> {
        let mut leads = Leads::default();
        let mut modules = FxHashMap::default();
        for (kind, weight, hits, packed) in self.0 {
            if !modules.contains_key(&packed) {
                modules.insert(packed.clone(), Rc::new(packed.unpack()?));
            }
            leads.add(&modules[&packed], [(kind, weight)]);
            leads.all.last_mut().expect("it has just been added").hits = hits;
        }
        Ok(leads)
    }
}

impl Leads {
    pub fn save(&self) -> SavedLeads {
        let mut places = Vec::from_iter(&self.places);
        places.sort_by_key(|&(_, place)| place);
        let mut packed = FxHashMap::default();
        let saved = places.into_iter().map(|(&kind, &place)| {
            let Lead { weight, hits, smallest: (_, module), .. } = &self.all[place];
            (kind, *weight, *hits, packed.entry(Rc::as_ptr(module)).or_insert_with(|| PackedModule::of(module)).clone())
        });
        SavedLeads(saved.collect())
    }

    /// Each comes with its weight. Says whether one of them is rare.
    pub fn add(&mut self, module: &Rc<Module>, reached: impl IntoIterator<Item = (LeadKind, f32)>) -> bool {
        let size = module.size();
        let mut has_rare = false;
        for (kind, weight) in reached {
            let place = match self.places.entry(kind) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    let [first, smallest, latest] = [module; 3].map(Rc::clone);
                    self.all.push(Lead { weight, hits: 0, picks: 0, first, smallest: (size, smallest), latest });
                    *entry.insert(self.all.len() - 1)
                }
            };
            let lead = &mut self.all[place];
            lead.hits += 1;
            has_rare |= lead.hits <= RARE_HITS;
            if size < lead.smallest.0 {
                lead.smallest = (size, Rc::clone(module));
            } else if size <= 2 * lead.smallest.0 + LATEST_SLACK {
                lead.latest = Rc::clone(module);
            }
        }
        has_rare
    }

    /// Favours the leads that few inputs reach, since what has not been reached lies next to those.
    pub fn parent(&mut self, rng: &mut impl Rng) -> Option<&Module> {
        let expense = |lead: &Lead| (lead.hits + lead.picks) as f32 / lead.weight;
        let drawn = (0..TOURNAMENT_SIZE.min(self.all.len())).map(|_| rng.random_range(0..self.all.len()));
        let chosen = drawn.min_by(|&a, &b| expense(&self.all[a]).total_cmp(&expense(&self.all[b])))?;
        let lead = &mut self.all[chosen];
        lead.picks += 1;
        Some([&lead.first, &lead.smallest.1, &lead.latest][rng.random_range(0..3)])
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn what_few_inputs_reach_is_mutated_most() {
        let module = |name: &str| Rc::new(irfuzz_ir::parse(&format!("declare void @{name}()")).unwrap());
        let mut leads = Leads::default();
        for block in 0..8 {
            let is_rare: Vec<_> =
                (0..500).map(|_| leads.add(&module("common"), [(LeadKind::Block(block), 1.0)])).collect();
            assert!(is_rare[0] && !is_rare[499]);
        }
        leads.add(&module("rare"), [(LeadKind::Block(8), 1.0)]);
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let rare = (0..100).filter(|_| leads.parent(&mut rng).unwrap().functions[0].name.as_str() == "rare").count();
        assert!(rare > 40, "{rare}");
    }
}
