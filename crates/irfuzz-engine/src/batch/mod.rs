//! Compiles many inputs as one module, and takes the batch apart when it fails.
//!
//! Setting up LLVM's passes costs more than compiling a small function, which is why inputs are batched. When a batch
//! fails, the input that LLVM was working on is the *suspect*. It is compiled alone, and the others are compiled again
//! without it. A batch with no suspect is halved. So each input gets its own outcome, whatever the others do.

mod compilers;
mod runner;
#[cfg(test)]
mod tests;

pub use self::{
    compilers::{BATCH_TIME_DIVISOR, BatchCompiler, BatchResult, CoverageMeter, InstrumentedCompiler, ThroughOracle},
    runner::{BatchOutcome, BatchRunner, NoShortcuts, Shortcuts, SuspectAction, traces_of},
};
