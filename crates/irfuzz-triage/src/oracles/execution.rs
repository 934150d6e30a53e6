//! Runs the compiled functions of an input, and objects if one does not do what the interpreter does.

use anyhow::Result;
use irfuzz_exec::{Effort, Executor, FunctionVerdict, Mismatch, Subject, add_stand_ins};
use irfuzz_ir::{Module, Symbol};
use irfuzz_llvm::{Limits, Llc, Llvm, OptLevel, Selector, Target};

use super::compilation;
use crate::{
    Class, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict, culprit::CulpritSearch,
    oracle::Corroboration, versions::Standing,
};

pub const ORACLE: OracleKind = OracleKind { name: "execution", usage: Usage::Flag("--execute"), start };

/// The file in which a finding keeps the program that repeats its failing run.
pub(crate) const PROGRAM: &str = "program.ll";

/// A candidate of a reduction gets this many sets of arguments, starting at the one that failed last.
const REDUCING_TRIES: u32 = 64;
/// A candidate also gets the usual fuel divided by this.
const REDUCING_FUEL_DIVISOR: u64 = 16;
/// Between them they have both byte orders, and each needs few library routines.
const OTHER_TARGETS: [&str; 3] = ["x86_64:x86-64-v2", "aarch64", "s390x:z14"];

fn start(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(ExecutionOracle {
        executor: Executor::new(llvm, target, limits)?,
        compilation: (compilation::ORACLE.start)(llvm, target, limits)?,
        llvm: llvm.clone(),
        target: target.clone(),
        verdicts: Vec::new(),
        failing_set: 0,
        with_caller: None,
        has_blamed_harness: false,
        has_stand_ins: false,
    }))
}

/// The report on a function of the module that went wrong.
pub fn report(module: &Module, mismatch: Mismatch, target: &Target, backend: &str) -> Report {
    let signature = Signature::of_wrong_code(module, &mismatch.function, target, backend);
    let message = mismatch.to_string().trim_end().into();
    Report { oracle: Some(ORACLE.name), mismatch: Some(mismatch), ..Report::new(Class::WrongCode, signature, message) }
}

struct ExecutionOracle {
    executor: Executor,
    compilation: Box<dyn Oracle>,
    llvm: Llvm,
    target: Target,
    verdicts: Vec<(Symbol, FunctionVerdict)>,
    /// The set of arguments with which the latest failing input went wrong.
    failing_set: u32,
    /// The latest input with a harness that LLVM miscompiles.
    with_caller: Option<Module>,
    /// From then on, the reducer must not be allowed to leave the failing call to the harness again.
    has_blamed_harness: bool,
    /// Whether the input needs bodies for its declared functions. If it does not, a candidate of its reduction gets
    /// none, or it could lose the function that LLVM miscompiles.
    has_stand_ins: bool,
}

impl Oracle for ExecutionOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        self.compilation.compiler()
    }

    /// The report is on the first function that goes wrong.
    fn check(&mut self, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        self.verdicts.clear();
        self.with_caller = None;
        let module = match self.compilation.check(input, limits, depth)? {
            Verdict::Passes => self.compiler().import(input, limits)?,
            other => return Ok(other),
        };
        let subject = match module {
            Ok(module) => self.subject(module, depth),
            Err(refusal) => return Ok(Verdict::Refused(refusal)),
        };
        let mut verdicts = self.executor.check(std::slice::from_ref(&subject))?.concat();
        for (function, verdict) in verdicts.iter_mut().enumerate() {
            if matches!(verdict, FunctionVerdict::Wrong(_))
                && (depth == Depth::Full || self.has_blamed_harness)
                && let Some((of_callee, with_caller)) = self.executor.blame_harness(&subject, function)?
            {
                *verdict = of_callee;
                self.with_caller.get_or_insert(with_caller);
                self.has_blamed_harness = true;
            }
        }
        self.verdicts = subject.module().definitions().map(|function| function.name.clone()).zip(verdicts).collect();

        let mut verdict = Verdict::Unchecked;
        for (_, of_function) in &self.verdicts {
            match of_function {
                FunctionVerdict::Wrong(mismatch) => {
                    self.failing_set = mismatch.set;
                    let backend = &self.compilation.compiler().backend().name;
                    return Ok(Verdict::Fails(
                        report(subject.module(), *mismatch.clone(), &self.target, backend).into(),
                    ));
                }
                FunctionVerdict::Agrees(_) => verdict = Verdict::Passes,
                FunctionVerdict::Skipped(_) => {}
            }
        }
        Ok(verdict)
    }

    /// The emulator can be wrong too, and so can the interpreter. Either would show in which other targets agree.
    fn corroborate(&mut self, input: &[u8], report: &Report, limits: Limits) -> Result<Corroboration> {
        let Some(mismatch) = &report.mismatch else { return self.compilation.corroborate(input, report, limits) };
        let mut corroboration = Corroboration {
            program_command: self.program_command(mismatch)?,
            wrong_assembly: self.compiler().assembly(input, limits)?,
            ..Corroboration::default()
        };
        self.try_others(input, limits, &mut corroboration)?;
        if let Ok(module) = self.compiler().import(input, limits)? {
            let function = module.definitions().position(|it| it.name.to_string() == mismatch.function).unwrap_or(0);
            let subject = &self.subject(module, Depth::Full);
            let Self { executor, llvm, target, .. } = self;
            corroboration.culprit = CulpritSearch { executor, subject, function, llvm, target, limits }.run()?;
        }
        Ok(corroboration)
    }

    fn own_failing_input(&self) -> Option<&Module> {
        self.with_caller.as_ref()
    }

    fn function_verdicts(&self) -> &[(Symbol, FunctionVerdict)] {
        &self.verdicts
    }
}

impl ExecutionOracle {
    /// There is none unless the program fails, and `llc` and the linker are all that it needs.
    fn program_command(&mut self, mismatch: &Mismatch) -> Result<Option<String>> {
        let version = self.compiler().backend().version;
        let Some(tools) = Llc::directory(&self.llvm, version).filter(|_| mismatch.routines.is_empty()) else {
            return Ok(None);
        };
        Ok(self.executor.reproduces(mismatch)?.then(|| self.executor.command_in(&tools, PROGRAM)))
    }

    fn try_others(&mut self, input: &[u8], limits: Limits, corroboration: &mut Corroboration) -> Result<()> {
        let with = |opt_level, selector| Target { opt_level, selector, ..self.target.clone() };
        let variants = [with(OptLevel::O2, None), with(OptLevel::O0, None), with(OptLevel::O2, Some(Selector::Global))];
        let elsewhere = OTHER_TARGETS.map(|it| it.parse().expect("it is valid"));
        let backend = self.compiler().backend().name.clone();
        for other in variants.into_iter().chain(elsewhere).filter(|other| *other != self.target) {
            let mut standing = Standing::NotApplicable;
            if let Ok(mut oracle) = start(&self.llvm, &other, limits) {
                standing = Standing::of(&oracle.check(input, limits, Depth::Screening)?);
                let compiler = oracle.compiler();
                let is_elsewhere = compiler.backend().name != backend;
                corroboration.is_shared |= is_elsewhere && standing == Standing::Fails(Class::WrongCode);
                if standing == Standing::Ok
                    && other.triple == self.target.triple
                    && corroboration.right_assembly.is_none()
                {
                    corroboration.right_assembly = compiler.assembly(input, limits)?.map(|text| (other.clone(), text));
                }
            }
            corroboration.others.insert(other.to_string(), standing.to_string());
        }
        Ok(())
    }

    fn subject(&mut self, mut module: Module, depth: Depth) -> Subject {
        let machine = self.executor.machine();
        let count = module.definitions().count();
        let mut effort = Effort::thorough(&module);
        if depth == Depth::Reducing {
            let fuel = effort.fuel / REDUCING_FUEL_DIVISOR;
            effort = Effort { first_set: self.failing_set, tries: REDUCING_TRIES, fuel, ..effort };
        } else {
            let plain = Subject::new(module.clone(), count, machine, effort);
            self.has_stand_ins = plain.needs_declared_function();
            if !self.has_stand_ins {
                return plain;
            }
        }
        if self.has_stand_ins {
            add_stand_ins(&mut module, machine);
        }
        Subject::new(module, count, machine, effort)
    }
}
