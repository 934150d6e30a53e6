//! Compiles some batches again, to objects, since printing assembly reaches neither the encoder nor the object writer.
//! Only where the run aims at functions.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_llvm::{Compilation, Emit, Instrumentation, Llvm, Target, Worker};
use irfuzz_triage::{Provenance, Verdict};

use super::{Arrival, CompiledBatch, Stage};
use crate::{
    batch::traces_of,
    focus::{Flag, Flagged, FocusState, Relevance},
    recorder::Sighting,
    state::State,
};

/// One batch in this many is compiled again.
const PERIOD: u64 = 12;

struct ObjectSampler {
    batches: u64,
}

pub fn start(llvm: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let aims_at_functions = state.focus.as_ref().is_some_and(FocusState::has_functions);
    let is_of_use =
        aims_at_functions && Worker::start(llvm, &state.job.target, Instrumentation::Off)?.can_emit(Emit::Object)?;
    Ok(is_of_use.then(|| Box::new(ObjectSampler { batches: 0 }) as _))
}

impl Stage for ObjectSampler {
    fn see(&mut self, batch: &CompiledBatch, state: &mut State) -> Result<()> {
        let State { focus: Some(focus), meter, covered, generation, recorder, .. } = state else { return Ok(()) };
        if batch.arrival != Arrival::Generated || batch.object.is_some() {
            return Ok(());
        }
        self.batches += 1;
        if self.batches % PERIOD != 1 {
            return Ok(());
        }
        let Compilation { outcome, mut coverage } = meter.compile_whole(batch.text.as_bytes(), Emit::Object)?;
        let failure = Verdict::of_outcome(&outcome, 0).into_report();
        coverage.traces().for_each(|trace| focus.count_entered(&trace.blocks));
        let traces = traces_of(batch.inputs.iter().map(|input| &*input.module), &mut coverage);
        for (input, mut trace) in batch.inputs.iter().zip(traces) {
            trace.blocks.retain(|&block| !covered.has_block(block) && !input.trace.blocks.contains(&block));
            trace.entries.clear();
            let is_rare = focus.follow(&input.module, &trace, false, covered, &mut generation.leads) == Relevance::Rare;
            // An old bug in one input must not hide a new one in another, so after a failure each is flagged.
            if is_rare || failure.is_some() {
                focus.flagged.push(Flagged { module: Rc::clone(&input.module), flag: Flag::Object, fix: None });
            }
        }
        let Some(report) = failure else { return Ok(()) };
        let provenance = if report.class.is_runaway() { Provenance::Unfinished } else { Provenance::Generated };
        let target = Some(Target { emit: Emit::Object, ..recorder.target().clone() });
        recorder.record(Sighting { provenance, target, ..Sighting::new(batch.text.as_bytes(), report) }).map(drop)
    }
}
