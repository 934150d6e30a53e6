//! Tells where LLVM was when it died or got stuck: the running pass, and the functions on its stack.

use irfuzz_probe::demangle;
use irfuzz_probe::{ElfSymbol, Unwinder};
use rustc_hash::FxHashMap;

use super::{
    api::Api,
    internals::{Checked, stack_dump},
};
use crate::{Capability, SetupError};

pub struct Backtraces {
    api: &'static Api,
    unwinder: &'static Unwinder,
    /// In address order. Filled at the first failure.
    functions: Vec<ElfSymbol<'static>>,
    demangled: FxHashMap<&'static str, String>,
}

impl Backtraces {
    /// From now on a child that dies prints its running passes, as `llc` does, and records its stack.
    pub fn install(api: &'static Api, checked: &Checked) -> Result<Self, SetupError> {
        // SAFETY: the unwinder calls it only as the process dies.
        let printer = unsafe { stack_dump::printer(api) }.ok().filter(|_| checked.has(Capability::RunningPass));
        // SAFETY: a worker has one thread, and the printer takes no lock.
        let unwinder = unsafe { Unwinder::install(api.library(), move || printer.iter().for_each(|print| print())) }?;
        Ok(Self { api, unwinder, functions: Vec::new(), demangled: FxHashMap::default() })
    }

    /// What the last child recorded.
    pub fn take(&mut self) -> Vec<Vec<String>> {
        let stacks = self.unwinder.take();
        stacks
            .into_iter()
            .map(|stack| stack.into_iter().filter_map(|address| self.function_at(address)).collect())
            .collect()
    }

    fn function_at(&mut self, address: usize) -> Option<String> {
        if self.functions.is_empty() {
            self.functions = self.api.library().image().functions();
        }
        let after = self.functions.partition_point(|function| function.range.start <= address);
        let name = self.functions[..after].last().filter(|function| function.range.contains(&address))?.name;
        Some(self.demangled.entry(name).or_insert_with(|| demangle(name)).clone())
    }
}
