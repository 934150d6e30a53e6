//! Finds a module that selects one pattern.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_engine::setup::Setup;
use irfuzz_ir::Module;
use irfuzz_llvm::{Compilation, Outcome, Worker};
use irfuzz_mutate::{Candidate, InputResult, OperationSet};
use irfuzz_patterns::{Catalogue, PatternId};
use irfuzz_triage::import;

use crate::measure::SelectedBy;

/// A new example is looked for with this many inputs, which take about 20 seconds.
const MOST_TRIES: u64 = 8000;
/// One try in this many is aimed at the pattern. The others find the recipes that the pattern may need.
const PATTERN_PERIOD: u64 = 4;

/// The module is one that has just been seen to select the pattern: the function of `source` alone, or else the
/// whole of its file, or else a new one.
pub fn find(
    setup: &mut Setup,
    worker: &mut Worker,
    catalogue: &Rc<Catalogue>,
    id: PatternId,
    source: Option<&SelectedBy>,
) -> Result<Option<Module>> {
    let leaf = catalogue.table().leaf(id);
    if let Some(source) = source
        && let Ok(whole) = import::file(&mut setup.plain, &source.path)?
    {
        let part = source.definition.and_then(|number| whole.split().nth(number));
        for module in part.into_iter().chain([whole]) {
            if entries_read(worker.compile(module.to_string().as_bytes())?)
                .is_some_and(|entries| entries.contains(&leaf))
            {
                return Ok(Some(module));
            }
        }
    }

    let mut mutator = setup.mutator(OperationSet::All)?;
    let mut generator = setup.directed_generator(&mut mutator, worker, Some(Rc::clone(catalogue)))?;
    generator.focus_on(id);
    for seed in 0..MOST_TRIES {
        let at_pattern = (seed.is_multiple_of(PATTERN_PERIOD)).then(|| generator.at_pattern(&mutator, seed)).flatten();
        let Some(Candidate { module, aim }) = at_pattern.or_else(|| generator.at_operation(&mutator, seed)) else {
            continue;
        };
        match entries_read(worker.compile(module.to_string().as_bytes())?) {
            Some(entries) if entries.contains(&leaf) => return Ok(Some(module)),
            Some(entries) => {
                generator.observe(&mutator, &Rc::new(module), &entries);
                generator.learn(aim, InputResult::NothingNew, &entries);
            }
            None => generator.learn(aim, InputResult::Failed, &[]),
        }
    }
    Ok(None)
}

/// The table entries that a compilation read, if it succeeded.
pub(crate) fn entries_read<T>(Compilation { outcome, coverage }: Compilation<T>) -> Option<Vec<u32>> {
    matches!(outcome, Outcome::Done(_)).then(|| coverage.traces().flat_map(|trace| &trace.entries).copied().collect())
}
