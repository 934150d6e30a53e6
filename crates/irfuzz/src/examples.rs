//! Finds a module that selects one pattern.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Outcome, Run, Worker};
use irfuzz_mutate::{OperationSet, Shot, Verdict};
use irfuzz_patterns::{Catalogue, PatternId};

use crate::{measure::Source, seeds::Importer, setup::Setup};

/// How long a new example is looked for.
const PATIENCE: Duration = Duration::from_secs(20);

/// The module is one that has just been seen to select the pattern: the function of `source` alone, or else the
/// whole of its file, or else a new one.
pub fn find(
    setup: &mut Setup,
    worker: &mut Worker,
    catalogue: &Rc<Catalogue>,
    id: PatternId,
    source: Option<&Source>,
) -> Result<Option<Module>> {
    let leaf = catalogue.table().leaf(id);
    if let Some(source) = source
        && let Ok(whole) = Importer(&mut setup.plain).import(&source.path)?
    {
        let part = source.definition.and_then(|number| whole.split().nth(number));
        for module in part.into_iter().chain([whole]) {
            if entries_read(worker, &module)?.is_some_and(|entries| entries.contains(&leaf)) {
                return Ok(Some(module));
            }
        }
    }

    let mut mutator = setup.mutator(OperationSet::All)?;
    let mut aimer = setup.aimer(&mut mutator, worker, Some(Rc::clone(catalogue)))?;
    aimer.focus_on(id);
    let started = Instant::now();
    for seed in (0..).take_while(|_| started.elapsed() < PATIENCE) {
        // The other shots find the recipes that the pattern may need.
        let at_pattern = (seed % 4 == 0).then(|| aimer.at_pattern(&mutator, seed)).flatten();
        let Some(Shot { module, aim }) = at_pattern.or_else(|| aimer.at_operation(&mutator, seed)) else { continue };
        match entries_read(worker, &module)? {
            Some(entries) if entries.contains(&leaf) => return Ok(Some(module)),
            Some(entries) => {
                aimer.observe(&mutator, &Rc::new(module), &entries);
                aimer.learn(aim, Verdict::NothingNew, &entries);
            }
            None => aimer.learn(aim, Verdict::Failed, &[]),
        }
    }
    Ok(None)
}

/// There are none if the module does not compile.
fn entries_read(worker: &mut Worker, module: &Module) -> Result<Option<Vec<u32>>> {
    let Run { outcome, coverage } = worker.compile(module.to_string().as_bytes())?;
    Ok(matches!(outcome, Outcome::Done(()))
        .then(|| coverage.traces().flat_map(|trace| &trace.entries).copied().collect()))
}
