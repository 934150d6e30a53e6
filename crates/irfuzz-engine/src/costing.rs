//! What a campaign takes its work to cost, when it chooses among sources, parents and mutations.

use std::time::Duration;

use irfuzz_llvm::Trace;

/// Printing and parsing an input takes about this long.
const HANDLING_TIME: Duration = Duration::from_micros(300);
/// A usual input takes about this long in all, and this long to compile for each table entry that it reads.
const INPUT_TIME: Duration = Duration::from_millis(2);
const ENTRY_TIME: Duration = Duration::from_micros(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Costing {
    /// By the clock, which finds the most in a given time.
    Timed,
    /// By counts, which suits a run that is limited in inputs. Its choices do not depend on how busy the machine is.
    Counted,
}

impl Costing {
    /// The cost of one input, which each of its mutants will have again.
    pub(crate) fn of_input(self, trace: &Trace) -> Duration {
        HANDLING_TIME
            + match self {
                Self::Timed => trace.time,
                Self::Counted => ENTRY_TIME * trace.entries.len() as u32,
            }
    }

    /// The cost of this many inputs, which have taken `time` together.
    pub(crate) fn of_batch(self, inputs: u64, time: Duration) -> Duration {
        match self {
            Self::Timed => time,
            Self::Counted => INPUT_TIME * inputs as u32,
        }
    }
}
