//! What a batch can be given to.

use std::time::Duration;

use anyhow::Result;
use irfuzz_llvm::{Backend, Capability, Clock, Compilation, Coverage, Emit, Limits, Outcome, Worker};
use irfuzz_triage::{Depth, Oracle, Verdict};

/// In a batch, each function gets the time limit divided by this. A slower one gets the full limit alone.
pub const BATCH_TIME_DIVISOR: u32 = 12;

pub trait BatchCompiler {
    /// Whether it can take more than one input at a time.
    fn takes_batches(&self) -> bool {
        true
    }

    /// `text` is a module that was linked from this many inputs.
    fn compile(&mut self, text: &str, inputs: usize) -> Result<BatchResult>;
}

pub struct BatchResult {
    pub verdict: Verdict,
    pub coverage: Coverage,
    /// The assembly or the object, if the compiler gives one.
    pub output: Vec<u8>,
}

impl From<Verdict> for BatchResult {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, coverage: Coverage::default(), output: Vec::new() }
    }
}

/// A compiler that reports coverage: an instrumented worker, or a fake in a test.
pub trait InstrumentedCompiler {
    fn backend(&self) -> &Backend;

    /// The time limit is for each function.
    fn run(&mut self, input: &[u8], emit: Emit, limits: Limits) -> Result<Compilation<Vec<u8>>>;

    /// Ends its processes until it is next run. It then reports all coverage afresh.
    fn sleep(&mut self) {}
}

impl InstrumentedCompiler for Worker {
    fn backend(&self) -> &Backend {
        Worker::backend(self)
    }

    fn run(&mut self, input: &[u8], emit: Emit, limits: Limits) -> Result<Compilation<Vec<u8>>> {
        self.limits = limits;
        Ok(self.compile_to(input, emit)?)
    }

    fn sleep(&mut self) {
        Worker::sleep(self);
    }
}

/// Compiles a batch once, for its coverage and its output.
pub struct CoverageMeter {
    pub compiler: Box<dyn InstrumentedCompiler>,
    pub emit: Emit,
    pub limits: Limits,
    /// On the work clock a batch gets the full limits, since many inputs take about as long as a short limit, and would
    /// break it in one run and not in the next.
    pub clock: Clock,
    /// Spent on single inputs that would have been too slow for a batch.
    pub slow_time: Duration,
    /// How many inputs have compiled.
    pub passed: u64,
}

impl CoverageMeter {
    pub fn new(compiler: impl InstrumentedCompiler + 'static, emit: Emit, limits: Limits) -> Self {
        Self { compiler: Box::new(compiler), emit, limits, clock: Clock::Wall, slow_time: Duration::ZERO, passed: 0 }
    }

    /// Compiles a module that is no batch, under the full limits.
    pub fn compile_whole(&mut self, input: &[u8], emit: Emit) -> Result<Compilation<Vec<u8>>> {
        self.compiler.run(input, emit, self.limits)
    }
}

impl BatchCompiler for CoverageMeter {
    fn takes_batches(&self) -> bool {
        self.compiler.backend().has(Capability::Batches)
    }

    fn compile(&mut self, text: &str, inputs: usize) -> Result<BatchResult> {
        let short = Limits { time: self.limits.time / BATCH_TIME_DIVISOR, ..self.limits };
        let limits = if inputs > 1 && self.clock == Clock::Wall { short } else { self.limits };
        let started = self.clock.now();
        let Compilation { outcome, coverage } = self.compiler.run(text.as_bytes(), self.emit, limits)?;
        if inputs == 1 && self.clock.since(started) > short.time {
            self.slow_time += self.clock.since(started);
        }
        let verdict = Verdict::of_outcome(&outcome, 0);
        let Outcome::Done(output) = outcome else { return Ok(BatchResult { coverage, ..verdict.into() }) };
        self.passed += inputs as u64;
        Ok(BatchResult { verdict, coverage, output })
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

    fn compile(&mut self, text: &str, _: usize) -> Result<BatchResult> {
        Ok(self.oracle.check(text.as_bytes(), self.limits, Depth::Screening)?.into())
    }
}

#[cfg(test)]
impl InstrumentedCompiler for irfuzz_triage::fake::FakeCompiler {
    fn backend(&self) -> &Backend {
        irfuzz_triage::Compiler::backend(self)
    }

    fn run(&mut self, input: &[u8], _: Emit, limits: Limits) -> Result<Compilation<Vec<u8>>> {
        let Compilation { outcome, coverage } = irfuzz_triage::Compiler::compile(self, input, limits)?;
        Ok(Compilation { outcome: outcome.map(|()| Vec::new()), coverage })
    }
}
