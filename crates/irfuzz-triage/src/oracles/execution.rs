//! Runs the compiled functions of an input, and objects if one does not do what the interpreter does.

use anyhow::Result;
use irfuzz_exec::{Basis, Effort, Executor, FunctionVerdict, Mismatch, Skip, Subject, add_stand_ins};
use irfuzz_ir::Module;
use irfuzz_llvm::{Detour, Limits, Llc, Llvm, Target};

use super::compilation;
use crate::{
    Artifacts, Class, Compiler, Depth, FunctionResult, Oracle, OracleKind, OwnCodeCompiler, Report, Signature, Usage,
    Verdict,
    culprit::{Culprit, CulpritSearch},
    diagnosis::reachable,
    machine_test::MachineTest,
    oracle::Corroboration,
    report::is_of_separate_compilation,
};

pub const ORACLE: OracleKind = OracleKind { name: "execution", usage: Usage::Flag("--execute"), start };

/// The file in which a finding keeps the program that repeats its failing run.
pub(crate) const PROGRAM: &str = "program.ll";

/// A candidate of a reduction gets this many sets of arguments, starting at the one that failed last.
const REDUCING_TRIES: u32 = 64;
/// A candidate also gets the usual fuel divided by this.
const REDUCING_FUEL_DIVISOR: u64 = 16;
/// A program with its harnesses gets this many times as long to compile as one input.
const PROGRAM_TIME_FACTOR: u32 = 16;

fn start(llvm: &Llvm, target: &Target, limits: Limits, _: &Artifacts) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(ExecutionOracle::start(llvm, target, limits)?))
}

/// The report on a function of the module that went wrong.
pub fn report(module: &Module, mismatch: Mismatch, target: &Target, backend: &str) -> Report {
    let signature = Signature::of_wrong_code(module, &mismatch.function, target, backend);
    let caveat = mismatch.caveat.as_ref().map(|caveat| format!("perhaps   {caveat}"));
    let message = format!("{mismatch}{}", caveat.unwrap_or_default()).trim_end().into();
    Report { oracle: Some(ORACLE.name), mismatch: Some(mismatch), ..Report::new(Class::WrongCode, signature, message) }
}

/// The module with no definitions but one and those that it refers to. The oracle reports one function of its input, so
/// each of several that go wrong needs an input of its own.
pub fn with_callees(module: &Module, name: &str) -> Module {
    let kept = reachable(module, name);
    let mut part = module.clone();
    for function in part.functions.iter_mut().filter(|function| function.is_definition()) {
        if kept.iter().all(|it| it.name != function.name) {
            *function = function.declaration();
        }
    }
    part
}

#[derive(Clone, Copy)]
struct RunSetup {
    vscale: u32,
    /// Whether callers and callees are compiled apart.
    is_apart: bool,
}

struct ExecutionOracle {
    executor: Executor,
    compilation: Box<dyn Oracle>,
    llvm: Llvm,
    target: Target,
    /// The most that LLVM gets for a program.
    limits: Limits,
    own_code: OwnCodeCompiler,
    results: Vec<FunctionResult>,
    /// The set of arguments with which the latest failing input went wrong.
    failing_set: u32,
    /// How that input was run. A candidate of its reduction is run in no other way.
    failing_setup: Option<RunSetup>,
    /// Whether LLVM has miscompiled a harness. From then on, the reducer must not be allowed to leave the failing call to the harness again.
    has_blamed_harness: bool,
    /// Whether the input needs bodies for its declared functions. If it does not, a candidate of its reduction gets
    /// none, or it could lose the function that LLVM miscompiles.
    has_stand_ins: bool,
}

impl Oracle for ExecutionOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        self.compilation.compiler()
    }

    /// The report is on the function that is most surely wrong. An input passes only if each of its functions does.
    fn check(&mut self, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        let setup = self.failing_setup.filter(|_| depth == Depth::Reducing);
        Ok(match self.check_functions(input, limits, depth, setup)? {
            Verdict::Passes => verdict_on(&self.results),
            verdict => verdict,
        })
    }

    fn check_for(&mut self, report: &Report, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        let Some(mismatch) = &report.mismatch else { return self.check(input, limits, depth) };
        let vscales = self.executor.vscales();
        let vscale = mismatch.vscale.filter(|it| vscales.contains(it)).unwrap_or(vscales[0]);
        let setup = RunSetup { vscale, is_apart: is_of_separate_compilation(mismatch) };
        let compiled = self.check_functions(input, limits, depth, Some(setup))?;
        let result = self.results.iter().find(|result| result.name.to_string() == mismatch.function);
        Ok(match compiled {
            Verdict::Passes => verdict_on(result.map_or(&self.results[..], std::slice::from_ref)),
            verdict => verdict,
        })
    }

    /// All the variants run in one program, in the way in which the input has gone wrong.
    fn fails_each(&mut self, _: &Report, variants: &[&Module], limits: Limits) -> Result<Vec<Option<bool>>> {
        self.limit_programs(limits);
        let setup = self.failing_setup.unwrap_or(RunSetup { vscale: self.executor.vscales()[0], is_apart: false });
        self.executor.set_vscale(setup.vscale);
        let prepared = variants.iter().map(|&variant| self.prepared_for_reducing(variant.clone())).collect();
        let subjects = self.executor.subjects(prepared)?;
        let check = if setup.is_apart { Executor::check_apart } else { Executor::check };
        let fails = |verdicts: Vec<FunctionVerdict>| match verdicts.iter().all(FunctionVerdict::agrees) {
            true => Some(false),
            false => verdicts
                .iter()
                .any(|it| matches!(it, FunctionVerdict::Wrong(it) if it.caveat.is_none()))
                .then_some(true),
        };
        Ok(check(&mut self.executor, &subjects)?.into_iter().map(fails).collect())
    }

    fn take_detours(&mut self, detours: &[Detour]) -> Result<()> {
        self.compilation.take_detours(detours)?;
        Ok(self.executor.take_detours(detours)?)
    }

    fn renew(&mut self) -> Result<()> {
        (self.failing_set, self.failing_setup, self.has_blamed_harness, self.has_stand_ins) = Default::default();
        self.compilation.renew()?;
        Ok(self.executor.renew()?)
    }

    fn corroborate(&mut self, input: &[u8], report: &Report, limits: Limits) -> Result<Corroboration> {
        let Some(mismatch) = &report.mismatch else { return self.compilation.corroborate(input, report, limits) };
        self.limit_programs(limits);
        let mut corroboration = Corroboration {
            program_command: self.program_command(mismatch)?,
            wrong_assembly: self.compiler().assembly(input, limits)?,
            ..Corroboration::default()
        };
        if let Basis::SeparateCompilation { other } = &mismatch.basis {
            let evidence =
                format!("The code is right if one compiler makes all of it, and wrong beside that of {other}.");
            return Ok(Corroboration { culprit: Some(Culprit::new("call lowering", evidence)), ..corroboration });
        }
        if let Ok(module) = self.compiler().import(input, limits)? {
            let function = module.definitions().position(|it| it.name.to_string() == mismatch.function).unwrap_or(0);
            self.executor.set_vscale(mismatch.vscale.unwrap_or(self.executor.vscales()[0]));
            let subject = &self.subject(module, Depth::Full)?.narrowed_to(mismatch.set);
            corroboration.culprit = CulpritSearch { executor: &mut self.executor, subject, function }.run()?;
        }
        if let Some(culprit) = &corroboration.culprit
            && let Some(llc) = Llc::beside(&self.llvm, self.compilation.compiler().backend())
        {
            corroboration.machine_test =
                MachineTest { llc: &llc, target: &self.target, limits }.of(input, &culprit.pass, report)?;
        }
        Ok(corroboration)
    }

    fn function_results(&self) -> &[FunctionResult] {
        &self.results
    }
}

fn verdict_on(results: &[FunctionResult]) -> Verdict {
    let reports = results.iter().flat_map(|result| &result.report);
    if let Some(report) = reports.min_by_key(|report| (report.caveat().is_some(), report.with_caller.is_some())) {
        return Verdict::Fails(report.clone().into());
    }
    let skipped = results.iter().find_map(|result| match &result.verdict {
        FunctionVerdict::Skipped(reason) => Some(format!("{} is not run: {reason}", result.name)),
        _ => None,
    });
    skipped
        .or(results.is_empty().then(|| "there is no function to run".into()))
        .map_or(Verdict::Passes, Verdict::Unchecked)
}

impl ExecutionOracle {
    fn start(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        Ok(Self {
            executor: Executor::new(llvm, target, limits)?,
            compilation: (compilation::ORACLE.start)(llvm, target, limits, &Artifacts::default())?,
            llvm: llvm.clone(),
            target: target.clone(),
            limits,
            own_code: OwnCodeCompiler::new(llvm, target),
            results: Vec::new(),
            failing_set: 0,
            failing_setup: None,
            has_blamed_harness: false,
            has_stand_ins: false,
        })
    }

    /// A variant or a detour can make LLVM hang, which must not cost the full time.
    fn limit_programs(&mut self, of_input: Limits) {
        let time = of_input.time.saturating_mul(PROGRAM_TIME_FACTOR).min(self.limits.time);
        self.executor.set_limits(Limits { time, ..self.limits });
    }

    /// Fills `results` if the input compiles, which is all that the verdict is about. It is run in every setup, unless
    /// one is given.
    fn check_functions(
        &mut self,
        input: &[u8],
        limits: Limits,
        depth: Depth,
        setup: Option<RunSetup>,
    ) -> Result<Verdict> {
        self.results.clear();
        self.limit_programs(limits);
        let module = match self.compilation.check(input, limits, depth)? {
            Verdict::Passes => self.compiler().import(input, limits)?,
            other => return Ok(other),
        };
        let module = match module {
            Ok(module) => module,
            Err(refusal) => return Ok(Verdict::Refused(refusal)),
        };
        let setups = setup.map_or_else(|| self.setups(&module, depth), |setup| vec![setup]);
        let (subject, verdicts) = self.run(&module, setups, depth)?;
        for (function, verdict) in verdicts.into_iter().enumerate() {
            let result = self.result_of(&subject, function, verdict, limits, depth)?;
            self.results.push(result);
        }
        let mismatch = verdict_on(&self.results).into_report().and_then(|report| report.mismatch);
        self.failing_set = mismatch.map_or(self.failing_set, |mismatch| mismatch.set);
        Ok(Verdict::Passes)
    }

    /// LLVM can fail on the harness too, or miscompile it. That is a failure of the module with the harness in it.
    fn result_of(
        &mut self,
        subject: &Subject,
        function: usize,
        mut verdict: FunctionVerdict,
        limits: Limits,
        depth: Depth,
    ) -> Result<FunctionResult> {
        let name = subject.module().definitions().nth(function).expect("it was run").name.clone();
        let report = match &verdict {
            FunctionVerdict::Wrong(mismatch) => {
                let backend = &self.compilation.compiler().backend().name;
                let mut report = report(subject.module(), *mismatch.clone(), &self.target, backend);
                if !is_of_separate_compilation(mismatch)
                    && (depth == Depth::Full || self.has_blamed_harness)
                    && let Some((of_callee, with_caller)) = self.executor.blame_harness(subject, function)?
                {
                    verdict = of_callee;
                    report.with_caller = Some(with_caller.to_string());
                    self.has_blamed_harness = true;
                }
                Some(report)
            }
            FunctionVerdict::Skipped(Skip::DoesNotCompile(_)) if depth == Depth::Full => {
                let failure = self.own_code.failure_on(&self.executor.with_caller(subject, function), limits)?;
                failure.map(|(text, report)| Report {
                    oracle: Some(compilation::OBJECT.name),
                    with_caller: Some(text),
                    ..report
                })
            }
            _ => None,
        };
        Ok(FunctionResult { name, verdict, report })
    }

    /// The usual one is first.
    fn setups(&self, module: &Module, depth: Depth) -> Vec<RunSetup> {
        let vscales = self.executor.vscales();
        let vscales = if self.executor.depends_on_vscale(module) { vscales } else { &vscales[..1] };
        let apart = (depth == Depth::Full).then_some(RunSetup { vscale: vscales[0], is_apart: true });
        vscales.iter().map(|&vscale| RunSetup { vscale, is_apart: false }).chain(apart).collect()
    }

    /// The verdicts of the first setup in which a function surely goes wrong, or else of the first in which one goes
    /// wrong with a caveat, or else those of the usual one.
    fn run(&mut self, module: &Module, setups: Vec<RunSetup>, depth: Depth) -> Result<(Subject, Vec<FunctionVerdict>)> {
        let mut usual: Option<(Subject, Vec<FunctionVerdict>)> = None;
        let mut with_caveat = None;
        for setup in setups {
            self.executor.set_vscale(setup.vscale);
            let subjects = match &usual {
                Some((subject, _)) if setup.is_apart => [subject.clone()],
                _ => [self.subject(module.clone(), depth)?],
            };
            let check = if setup.is_apart { Executor::check_apart } else { Executor::check };
            let verdicts = check(&mut self.executor, &subjects)?.concat();
            let [subject] = subjects;
            let mismatches =
                verdicts.iter().filter_map(|it| if let FunctionVerdict::Wrong(it) = it { Some(it) } else { None });
            match mismatches.map(|mismatch| mismatch.caveat.is_some()).min() {
                Some(false) => {
                    self.failing_setup = Some(setup);
                    return Ok((subject, verdicts));
                }
                Some(true) if with_caveat.is_none() => {
                    self.failing_setup = Some(setup);
                    with_caveat = Some((subject.clone(), verdicts.clone()));
                }
                _ => {}
            }
            usual.get_or_insert((subject, verdicts));
        }
        Ok(with_caveat.or(usual).expect("there is a setup"))
    }

    /// The command that builds and runs the reproducer, if that fails and needs only `llc` and the linker.
    fn program_command(&mut self, mismatch: &Mismatch) -> Result<Option<String>> {
        let version = self.compiler().backend().version;
        let Some(tools) = Llc::directory(&self.llvm, version).filter(|_| mismatch.routines.is_empty()) else {
            return Ok(None);
        };
        Ok(self.executor.reproduces(mismatch)?.then(|| self.executor.command_in(&tools, PROGRAM)))
    }

    /// With the number of functions to check, and an effort that starts where the latest input has gone wrong.
    fn prepared_for_reducing(&self, mut module: Module) -> (Module, usize, Effort) {
        let count = module.definitions().count();
        let usual = Effort::thorough(&module);
        let fuel = usual.fuel / REDUCING_FUEL_DIVISOR;
        if self.has_stand_ins {
            add_stand_ins(&mut module, self.executor.machine());
        }
        (module, count, Effort { first_set: self.failing_set, tries: REDUCING_TRIES, fuel, ..usual })
    }

    fn subject(&mut self, mut module: Module, depth: Depth) -> Result<Subject> {
        if depth == Depth::Reducing {
            let (module, count, effort) = self.prepared_for_reducing(module);
            return Ok(self.executor.subject(module, count, effort)?);
        }
        let (count, effort) = (module.definitions().count(), Effort::thorough(&module));
        let plain = self.executor.subject(module.clone(), count, effort)?;
        self.has_stand_ins = plain.needs_declared_function();
        if !self.has_stand_ins {
            return Ok(plain);
        }
        add_stand_ins(&mut module, self.executor.machine());
        Ok(self.executor.subject(module, count, effort)?)
    }
}
