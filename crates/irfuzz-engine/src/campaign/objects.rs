//! Compiles some batches again, to objects, since printing assembly reaches neither the encoder nor the object writer.

use anyhow::Result;
use irfuzz_llvm::{Emit, Trace, Worker};

use super::{comparison::Promise, feedback::Feedback};
use crate::{batch::traces_of, sources::Input};

/// One batch in this many is compiled again.
const PERIOD: u64 = 12;

#[derive(Default)]
pub struct ObjectSampler {
    batches: u64,
}

impl ObjectSampler {
    /// `text` is that of the inputs, which have just compiled on this worker. A failure is left to the oracles.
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
        let mut coverage = worker.compile_to(text.as_bytes(), Emit::Object)?.coverage;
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
