//! The features of the target's CPU and of a function's own, with all that they imply.

use std::{collections::BTreeSet, rc::Rc};

use irfuzz_ir::Function;
use irfuzz_llvm::{Target, Worker};
use rustc_hash::FxHashMap;

use crate::Result;

/// What one function is compiled for.
pub struct Cpu {
    pub name: String,
    /// The features as LLVM is given them.
    pub written: String,
    /// Only those that are written, unless it `is_exact`.
    pub enabled: BTreeSet<String>,
    /// Whether LLVM has told which features are implied.
    pub is_exact: bool,
}

impl Cpu {
    pub fn has(&self, feature: &str) -> bool {
        self.enabled.contains(feature)
    }

    fn new(name: String, written: String, all: &[String], worker: &mut Worker) -> Result<Self> {
        let told = worker.enabled_features(all, &name, &written)?;
        let is_exact = told.is_some();
        let switched_on = || written.split(',').filter_map(|it| it.strip_prefix('+')).map(String::from).collect();
        Ok(Self { enabled: told.map_or_else(switched_on, BTreeSet::from_iter), name, written, is_exact })
    }
}

/// Remembers what LLVM has said of each CPU.
pub struct Cpus {
    pub target: Rc<Cpu>,
    /// Every feature of the backend.
    all: Vec<String>,
    own: FxHashMap<[String; 2], Rc<Cpu>>,
}

impl Cpus {
    pub fn new(target: &Target, worker: &mut Worker) -> Result<Self> {
        let Target { cpu, features, .. } = target.on_host(&worker.backend().host);
        let all: Vec<_> = worker.processors()?.features.into_iter().map(|feature| feature.name).collect();
        Ok(Self { target: Cpu::new(cpu, features.join(","), &all, worker)?.into(), all, own: FxHashMap::default() })
    }

    /// As in `llc`, a function's own CPU replaces the target's, and the target's features come after its own.
    pub fn of(&mut self, function: &Function, worker: &mut Worker) -> Result<Rc<Cpu>> {
        let own =
            |key| function.attributes.iter().find(|it| it.name() == key).map(|it| it.argument().trim_matches('"'));
        let (name, features) = (own(r#""target-cpu""#), own(r#""target-features""#));
        if name.is_none() && features.is_none() {
            return Ok(Rc::clone(&self.target));
        }
        let written = format!("{},{}", features.unwrap_or_default(), self.target.written);
        let key = [name.unwrap_or(&self.target.name), written.trim_matches(',')].map(String::from);
        if !self.own.contains_key(&key) {
            let [name, written] = key.clone();
            self.own.insert(key.clone(), Cpu::new(name, written, &self.all, worker)?.into());
        }
        Ok(Rc::clone(&self.own[&key]))
    }
}
