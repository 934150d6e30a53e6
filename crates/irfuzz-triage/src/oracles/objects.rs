//! What the oracles that read object files share.

use anyhow::Result;
use irfuzz_llvm::{EMPTY, Emit, Outcome, Worker};

use crate::{Report, Verdict, oracle::Inapplicable};

pub(super) const NO_DISASSEMBLER: &str = "LLVM has no disassembler for this target";

/// The object file of an empty function. An oracle that reads objects does not apply if there is none.
pub(super) fn sample_object(worker: &mut Worker) -> Result<Vec<u8>> {
    match worker.emit(EMPTY.as_bytes(), Emit::Object)? {
        Outcome::Done(object) => Ok(object),
        _ => Err(Inapplicable("LLVM writes no object file for this target".into()).into()),
    }
}

/// The output of a step whose failure is for another oracle to report, or else the verdict of this one. `step`
/// completes "LLVM fails to".
pub(super) fn needed<T>(outcome: Outcome<T>, step: &str, added_lines: usize) -> Result<T, Verdict> {
    match outcome {
        Outcome::Done(output) => Ok(output),
        Outcome::Failed(log) => {
            Err(Verdict::Unchecked(format!("LLVM fails to {step}: {}", Report::of_log(&log).signature)))
        }
        invalid => Err(Verdict::of_outcome(&invalid, added_lines)),
    }
}
