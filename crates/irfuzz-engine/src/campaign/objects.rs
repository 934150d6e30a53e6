//! Compiles some batches again, to objects, since printing assembly reaches neither the encoder nor the object writer.

use anyhow::Result;
use irfuzz_llvm::{Compilation, Emit, Target, Trace, Worker};
use irfuzz_triage::{Provenance, Verdict};

use super::{comparison::Promise, feedback::Feedback};
use crate::{batch::traces_of, recorder::Sighting, sources::Input};

/// One batch in this many is compiled again.
const PERIOD: u64 = 12;

#[derive(Default)]
pub struct ObjectSampler {
    batches: u64,
}

impl ObjectSampler {
    /// `text` is that of the inputs, which have just compiled on this worker.
    pub fn sample(
        &mut self,
        inputs: &[(Input, Trace)],
        text: &str,
        worker: &mut Worker,
        feedback: &mut Feedback,
    ) -> Result<()> {
        let is_due = self.batches.is_multiple_of(PERIOD);
        self.batches += 1;
        let Some(pursuit) = feedback.pursuit.as_mut().filter(|_| is_due) else { return Ok(()) };
        let Compilation { outcome, mut coverage } = worker.compile_to(text.as_bytes(), Emit::Object)?;
        if let Some(report) = Verdict::of_outcome(&outcome, 0).into_report() {
            let provenance = if report.class.is_runaway() { Provenance::Unfinished } else { Provenance::Generated };
            let target = Some(Target { emit: Emit::Object, ..feedback.job.target.clone() });
            // An old bug in one input must not hide a new one in another, so each is screened too.
            inputs.iter().for_each(|(input, _)| feedback.screening.submit_first(&input.module));
            feedback.recorder.record(Sighting { provenance, target, ..Sighting::new(text.as_bytes(), report) })?;
        }
        coverage.traces().for_each(|trace| pursuit.count_entered(&trace.blocks));
        let traces = traces_of(inputs.iter().map(|(input, _)| &*input.module), &mut coverage);
        for ((input, first_trace), mut trace) in inputs.iter().zip(traces) {
            trace.blocks.retain(|&block| !feedback.covered.has_block(block) && !first_trace.blocks.contains(&block));
            trace.entries.clear();
            if pursuit.follow(&input.module, &trace, false, &mut feedback.generation.leads) == Promise::Rare {
                feedback.screening.submit_first(&input.module);
            }
        }
        Ok(())
    }
}
