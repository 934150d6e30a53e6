//! A compiler with made-up bugs, for testing the logic around a compiler.
//!
//! | Input | Result |
//! |---|---|
//! | A function with `udiv`, or one with `urem` | A fatal error that names the instruction |
//! | A function with `and`, or one with `ashr` | One fatal error for both, from code that all backends share |
//! | A function with `shl` and another with `lshr` | A fatal error, after every function has been compiled |
//! | A function with `sdiv` | A hang, which takes [`HANG_SLICES`] slices of a job to confirm |
//! | A function with `or` | A fatal error, which takes as many slices each time |
//! | A function with `srem` | Takes [`SLOW`] to compile |

use std::time::Duration;

use anyhow::Result;
use irfuzz_ir::{BinaryOp, Function, Module, Op};
use irfuzz_llvm::{
    Backend, Clock, Compilation, Coverage, Ending, FailureLog, Limits, Outcome, Processors, Target, Trace, Version, job,
};

use crate::{
    Artifacts, Circumstance, Compiler, Failure, Oracle, OracleKind, Report, Toolchain, classify, import::Refusal,
    oracles::compilation::CompilationOracle,
};

pub const VERSION: Version = Version { major: 99, minor: 0, patch: 0 };
pub const HANG_SLICES: usize = 5;
/// What the work clock is charged for each function.
pub const FUNCTION_TIME: Duration = Duration::from_millis(1);
pub const SLOW: Duration = Duration::from_secs(5);

/// A module of one function, which applies these instructions in turn.
pub fn module(instructions: &[&str]) -> Module {
    let line = |(number, name)| format!("%v{} = {name} i32 %v{number}, %b\n", number + 1);
    let body: String = instructions.iter().enumerate().map(line).collect();
    let text = format!("define i32 @f(i32 %v0, i32 %b) {{\n{body}ret i32 %v{}\n}}", instructions.len());
    irfuzz_ir::parse(&text).expect("it is valid")
}

/// The failure of an input under a limit of one second.
pub fn failure(input: &str) -> Failure<'_> {
    let mut compiler = FakeCompiler::default();
    let limits = Limits { time: Duration::from_secs(1), ..Limits::default() };
    let Ok(Compilation { outcome: Outcome::Failed(log), .. }) = compiler.compile(input.as_bytes(), limits) else {
        panic!("this compiles:\n{input}")
    };
    let classified = classify(Report::of_log(&log), Circumstance::Plain, &compiler.backend.name);
    Failure::new(input.as_bytes(), classified, &"fake".parse().expect("it is valid"), &compiler.backend)
}

pub struct FakeCompiler {
    /// Whether it says which function it failed on, as an instrumented worker does.
    pub names_suspects: bool,
    backend: Backend,
}

impl Default for FakeCompiler {
    fn default() -> Self {
        Self { names_suspects: true, backend: Backend::unknown(VERSION, "Fake", "fake") }
    }
}

impl FakeCompiler {
    fn fail(&self, ending: Ending, message: &str) -> Outcome {
        Outcome::Failed(FailureLog {
            ending,
            message: message.into(),
            stacks: Vec::new(),
            backend: self.backend.name.clone(),
        })
    }

    fn compile_function(&self, function: &Function, limits: Limits) -> Outcome {
        if let Some(op) = [BinaryOp::UDiv, BinaryOp::URem].into_iter().find(|&op| has(function, op)) {
            return self.fail(Ending::Exit(1), &format!("LLVM ERROR: cannot expand {op}\n"));
        }
        if has(function, BinaryOp::And) || has(function, BinaryOp::AShr) {
            let mut outcome = self.fail(Ending::Exit(1), "LLVM ERROR: cannot legalise this operator\n");
            if let Outcome::Failed(log) = &mut outcome {
                log.stacks.push(vec!["llvm::DAGTypeLegalizer::run".into()]);
            }
            return outcome;
        }
        if has(function, BinaryOp::Or) {
            (0..HANG_SLICES).for_each(|_| job::pause());
            return self.fail(Ending::Exit(1), "LLVM ERROR: gave up at last\n");
        }
        let hangs = has(function, BinaryOp::SDiv);
        if hangs && limits.time > SLOW {
            (1..HANG_SLICES).for_each(|_| job::pause());
        }
        if hangs || has(function, BinaryOp::SRem) && limits.time < SLOW {
            return self.fail(Ending::OutOfTime, "");
        }
        Outcome::Done(())
    }
}

fn has(function: &Function, op: BinaryOp) -> bool {
    function.insts().any(|inst| inst.op == Op::Binary(op))
}

impl Compiler for FakeCompiler {
    fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The trace of a function has one entry, which is its size.
    fn compile(&mut self, input: &[u8], limits: Limits) -> Result<Compilation> {
        let module = irfuzz_ir::parse(str::from_utf8(input)?)?;
        let mut coverage = Coverage::default();
        for (number, function) in module.definitions().enumerate() {
            Clock::charge(FUNCTION_TIME);
            coverage.functions.push(Trace { entries: vec![function.size() as u32], ..Trace::default() });
            if let outcome @ Outcome::Failed(_) = self.compile_function(function, limits) {
                coverage.last_function = self.names_suspects.then_some(number);
                return Ok(Compilation { outcome, coverage });
            }
        }
        let [left, right] = [BinaryOp::Shl, BinaryOp::LShr].map(|op| module.definitions().position(|it| has(it, op)));
        let outcome = match left.zip(right) {
            Some((left, right)) if left != right => self.fail(Ending::Exit(1), "LLVM ERROR: two shifts\n"),
            _ => Outcome::Done(()),
        };
        Ok(Compilation { outcome, coverage })
    }

    fn import(&mut self, input: &[u8], _: Limits) -> Result<Result<Module, Refusal>> {
        Ok(irfuzz_ir::parse(str::from_utf8(input)?).map_err(Refusal::NotModelled))
    }

    fn processors(&mut self) -> Result<Processors> {
        Ok(Processors::default())
    }

    fn unknown_intrinsics(&mut self, _: Vec<String>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// Every oracle that it starts compiles once with a [`FakeCompiler`].
pub struct FakeToolchain;

impl Toolchain for FakeToolchain {
    fn version(&self) -> Version {
        VERSION
    }

    fn oracle(&self, _: &OracleKind, target: &Target, _: Limits, _: &Artifacts) -> Result<Box<dyn Oracle>> {
        let compiler = Box::new(FakeCompiler::default());
        Ok(Box::new(CompilationOracle { compiler, target: target.clone(), llvm: None }))
    }
}
