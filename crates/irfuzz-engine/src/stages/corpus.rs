//! Writes what covers something new to the corpus, and exchanges it with the target's other jobs.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::Llvm;

use super::{Arrival, CompiledBatch, Stage};
use crate::{
    batch::{BatchOutcome, BatchRunner, NoShortcuts},
    state::State,
    weights::share,
};

/// A batch is saved whole if at least one in this many of its inputs covered something new. That saves
/// compiling them again.
const WHOLE_BATCH_RATIO: usize = 3;

pub struct CorpusWriter;

pub fn start(_: &Llvm, _: &mut State) -> Result<Option<Box<dyn Stage>>> {
    Ok(Some(Box::new(CorpusWriter)))
}

impl Stage for CorpusWriter {
    fn see(&mut self, batch: &CompiledBatch, state: &mut State) -> Result<()> {
        if batch.arrival == Arrival::Replayed {
            return Ok(());
        }
        let finds = Vec::from_iter(batch.inputs.iter().filter(|input| input.is_new));
        // If the work on the whole module reached something new, any of the inputs may be the cause.
        let is_whole = batch.new_overhead.is_some() || WHOLE_BATCH_RATIO * finds.len() >= batch.inputs.len();
        if is_whole || !save_apart(finds.iter().map(|find| find.as_compiled()), state)? {
            state.job.directory.add_to_corpus(batch.text)?;
        }
        let job = &state.job;
        finds.iter().for_each(|find| job.sync.send(job.rank, Some(&find.module), &find.trace));
        batch.new_overhead.iter().for_each(|overhead| job.sync.send(job.rank, None, overhead));
        Ok(())
    }

    fn share(&self, _: &State) -> f64 {
        share::UNLIMITED
    }

    fn step(&mut self, state: &mut State) -> Result<bool> {
        state.receive_from_other_jobs();
        Ok(false)
    }
}

/// Every file of the corpus must compile, and one function can hide a failure in the next. So finds are saved without
/// the rest of their batch only if they compile in that way too. Says whether they all do.
fn save_apart<'a>(finds: impl Iterator<Item = &'a Module>, state: &mut State) -> Result<bool> {
    let mut all_compile = true;
    let mut runner = BatchRunner::new(finds, &state.meter);
    while let Some(outcome) = runner.next(&mut state.meter, &NoShortcuts)? {
        match outcome {
            BatchOutcome::Passed { inputs, overhead, text, .. } => {
                inputs.iter().map(|(_, trace)| trace).chain([&overhead]).for_each(|it| _ = state.covered.add(it));
                state.job.directory.add_to_corpus(&text)?;
            }
            BatchOutcome::Failed { text, verdict, .. } | BatchOutcome::FailedTogether { text, verdict } => {
                all_compile = false;
                state.record(&text, verdict)?;
            }
            BatchOutcome::NotRetried { .. } | BatchOutcome::Dropped { .. } => unreachable!("there are no shortcuts"),
        }
    }
    Ok(all_compile)
}
