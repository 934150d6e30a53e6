//! What a batch can be given to.

use std::time::{Duration, Instant};

use anyhow::Result;
use irfuzz_llvm::{Capability, Compilation, Coverage, Limits, Outcome};
use irfuzz_triage::{Compiler, Depth, Oracle, Verdict};

/// In a batch, each function gets the time limit divided by this. A slower one gets the full limit alone.
pub const BATCH_TIME_DIVISOR: u32 = 12;

pub trait BatchCompiler {
    /// Whether it can take more than one input at a time.
    fn takes_batches(&self) -> bool {
        true
    }

    /// `text` is a module that was linked from this many inputs.
    fn compile(&mut self, text: &str, inputs: usize) -> Result<(Verdict, Coverage)>;
}

/// Compiles once, for coverage. An instrumented worker applies the time limit to each function.
pub struct Direct<C> {
    pub compiler: C,
    pub limits: Limits,
    /// Spent on single inputs that would have been too slow for a batch.
    pub slow_time: Duration,
    /// How many inputs have compiled.
    pub passed: u64,
}

impl<C> Direct<C> {
    pub fn new(compiler: C, limits: Limits) -> Self {
        Self { compiler, limits, slow_time: Duration::ZERO, passed: 0 }
    }
}

impl<C: Compiler> BatchCompiler for Direct<C> {
    fn takes_batches(&self) -> bool {
        self.compiler.backend().has(Capability::Batches)
    }

    fn compile(&mut self, text: &str, inputs: usize) -> Result<(Verdict, Coverage)> {
        let in_batch = Limits { time: self.limits.time / BATCH_TIME_DIVISOR, ..self.limits };
        let started = Instant::now();
        let Compilation { outcome, coverage } =
            self.compiler.compile(text.as_bytes(), if inputs > 1 { in_batch } else { self.limits })?;
        if inputs == 1 && started.elapsed() > in_batch.time {
            self.slow_time += started.elapsed();
        }
        if matches!(outcome, Outcome::Done(())) {
            self.passed += inputs as u64;
        }
        Ok((Verdict::of_outcome(&outcome, 0), coverage))
    }
}

/// Asks an oracle, which measures no coverage.
pub struct ThroughOracle {
    pub oracle: Box<dyn Oracle>,
    pub limits: Limits,
}

impl BatchCompiler for ThroughOracle {
    fn takes_batches(&self) -> bool {
        self.oracle.takes_batches()
    }

    fn compile(&mut self, text: &str, _: usize) -> Result<(Verdict, Coverage)> {
        Ok((self.oracle.check(text.as_bytes(), self.limits, Depth::Screening)?, Coverage::default()))
    }
}
