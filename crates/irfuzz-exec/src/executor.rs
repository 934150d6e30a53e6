//! Finds runs for the functions of modules, and gives each function its verdict.

use std::path::Path;

use irfuzz_ir::{
    FloatKind, Module, Type,
    interpret::{Machine, Program},
};
use irfuzz_llvm::{Emit, Limits, Llvm, Target, shell_words};

use crate::{
    Basis, Effort, Error, FunctionVerdict, Mismatch, Result, Skip, Subject,
    batch::{Build, ProgramBatch},
    compilers::{Compilers, Role},
    executable::Executable,
    library::LibraryCall,
    platform::{Platform, RunnerKind},
    reference::{CallSite, Intrinsics, Pretending, Running},
    runtime::{Purpose, Runtime},
    search::has_run,
    session::Session,
};

pub struct Executor {
    pub(crate) compilers: Compilers,
    pub(crate) runtime: Runtime,
    intrinsics: Intrinsics,
}

impl Executor {
    /// The limits are LLVM's, for each object file.
    pub fn new(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        // An incomplete GlobalISel cannot select the calls and the loads of a harness.
        let mut target = Target { falls_back: true, ..target.clone() };
        if let Some(platform) = Platform::of(&target.triple) {
            target.triple = platform.linkable_triple(&target.triple);
            let needed = platform.abi.option.map(String::from);
            target.options.extend(needed.filter(|option| !target.options.contains(option)));
        }
        // A change may break even the driver.
        let runtime = match (Runtime::new(llvm, &target), llvm.baseline()) {
            (Err(Error::Unusable { .. }), Some(baseline)) => Runtime::new(&baseline, &target)?,
            (runtime, _) => runtime?,
        };
        let compilers = Compilers::new(llvm, target, limits);
        let mut executor = Self { compilers, runtime, intrinsics: Intrinsics::default() };
        executor.learn_conventions().map(|()| executor)
    }

    /// Which registers LLVM uses to pass a library routine a 16-bit float differs among targets and versions.
    fn learn_conventions(&mut self) -> Result<()> {
        let samples = irfuzz_ir::parse(include_str!("conversions.ll")).expect("it is valid");
        let subjects: Vec<_> =
            samples.split().map(|it| Subject::new(it, 1, self.machine(), Effort::thorough(&samples))).collect();
        for (kind, verdicts) in
            [FloatKind::Half, FloatKind::Half, FloatKind::BFloat].into_iter().zip(self.check(&subjects)?)
        {
            use {FunctionVerdict::*, Skip::*};
            if let [Wrong(_) | Skipped(MissingRoutine(_) | DoesNotLink(_))] = verdicts[..] {
                self.runtime.stubs.pass_as_integer(kind);
            }
        }
        Ok(())
    }

    pub fn machine(&self) -> &Machine {
        &self.runtime.machine
    }

    /// Those that the target's code must be right for. The first is the usual one.
    pub fn vscales(&self) -> &[u32] {
        &self.runtime.vscales
    }

    /// Whether the module's code could be right for one `vscale` and wrong for another.
    pub fn depends_on_vscale(&self, module: &Module) -> bool {
        let depends = |ty: &Type| ty.is_scalable() || ty.is_vector() && self.runtime.has_scalable_registers;
        module.definitions().any(|function| function.types().any(depends))
    }

    /// For the subjects that are made from now on.
    pub fn set_vscale(&mut self, vscale: u32) {
        if vscale != self.machine().vscale {
            self.runtime.set_vscale(vscale);
            self.intrinsics.rest();
        }
    }

    /// Ends its processes until they are needed again.
    pub fn rest(&mut self) {
        self.compilers.rest();
        self.runtime.helper.sleep();
        self.intrinsics.rest();
    }

    /// Like [`Subject::new`] for each module, count and effort. These subjects may call the target's intrinsics too.
    pub fn subjects(&mut self, modules: Vec<(Module, usize, Effort)>) -> Result<Vec<Subject>> {
        let sites: Vec<_> = modules.iter().flat_map(|(module, ..)| CallSite::all_in(module)).collect();
        if !sites.is_empty() {
            self.intrinsics.prepare(&sites, &mut self.runtime, self.compilers.worker(self.compilers.reference().0)?)?;
        }
        let revision = self.intrinsics.revision;
        let reference = &mut Running(&mut self.intrinsics, &self.runtime);
        let subject = |(module, count, effort)| {
            let program = Program::new(module, self.runtime.machine.clone());
            Subject { revision, ..Subject::search(program, count, effort, Some(reference)) }
        };
        Ok(modules.into_iter().map(subject).collect())
    }

    pub fn subject(&mut self, module: Module, count: usize, effort: Effort) -> Result<Subject> {
        Ok(self.subjects(vec![(module, count, effort)])?.remove(0))
    }

    /// Whether each of the first `count` definitions seems to have a run. It compiles nothing, and so must guess what
    /// the target's intrinsics give.
    pub fn may_run(&self, module: Module, count: usize, effort: Effort) -> bool {
        let reference = &mut Pretending(&self.intrinsics, self.machine());
        let mut all_run = |program: &Program| {
            program.module().definitions().take(count).all(|function| has_run(program, function, effort, reference))
        };
        let program = Program::new(module, self.machine().clone());
        all_run(&program) || program.without_narrowing_promises().is_some_and(|program| all_run(&program))
    }

    /// For each subject, a verdict on each function that it checks. The subjects must have one `vscale`.
    pub fn check(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>> {
        self.check_built(subjects, Build::Together)
    }

    /// Like `check`, but each function is called by code from another level and selector, and calls such code.
    pub fn check_apart(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>> {
        self.check_built(subjects, Build::Apart)
    }

    fn check_built(&mut self, subjects: &[Subject], build: Build) -> Result<Vec<Vec<FunctionVerdict>>> {
        subjects.first().into_iter().for_each(|subject| self.set_vscale(subject.machine().vscale));
        let mut verdicts = ProgramBatch::new(&mut self.compilers, &mut self.runtime, subjects, build).check()?;
        for (subject, verdicts) in subjects.iter().zip(&mut verdicts) {
            for (function, verdict) in verdicts.iter_mut().enumerate() {
                if let FunctionVerdict::Wrong(mismatch) = verdict {
                    *verdict = self.review(subject, function, mismatch.clone(), build)?;
                }
            }
        }
        Ok(verdicts)
    }

    /// Says what a mismatch rests on, unless the fault turns out not to be the tested compiler's.
    fn review(
        &mut self,
        subject: &Subject,
        function: usize,
        mut mismatch: Box<Mismatch>,
        build: Build,
    ) -> Result<FunctionVerdict> {
        if let Some(skip) = self.unfit_runtime(subject, &mismatch) {
            return Ok(FunctionVerdict::Skipped(skip));
        }
        let sites: Vec<_> = CallSite::all_in(subject.module()).collect();
        if build == Build::Apart {
            match self.check_alone(subject, function, Role::Tested)? {
                FunctionVerdict::Wrong(mismatch) => return self.review(subject, function, mismatch, Build::Together),
                FunctionVerdict::Agrees(_) if self.check_alone(subject, function, Role::OtherSelector)?.agrees() => {}
                verdict => return Ok(verdict),
            }
            let other = self.compilers.target_of(Role::OtherSelector).to_string();
            mismatch.basis = Basis::SeparateCompilation { other };
            // One compilation of it would be right.
            mismatch.reproducer = None;
        } else if !sites.is_empty() {
            let (role, other) = self.compilers.reference();
            self.intrinsics.verify(&sites, &mut self.runtime, self.compilers.worker(role)?)?;
            if subject.revision != self.intrinsics.revision {
                return self.check_afresh(subject, function);
            }
            mismatch.basis = Basis::Disagreement { other };
        }
        mismatch.vscale = self.depends_on_vscale(subject.module()).then_some(subject.machine().vscale);
        Ok(match self.faulty_instruction(subject, function)? {
            Some(mnemonic) => {
                FunctionVerdict::Skipped(Skip::EmulatorFault(format!("it is known to run `{mnemonic}` wrongly")))
            }
            None => FunctionVerdict::Wrong(mismatch),
        })
    }

    /// The driver and the stubs are compiled for the target, and know nothing of what one module asks for.
    fn unfit_runtime(&self, subject: &Subject, mismatch: &Mismatch) -> Option<Skip> {
        if subject.needs_erlang() {
            return Some(Skip::Unsupported("the stack checks of Erlang's runtime".into()));
        }
        let is_served = |name: &&String| LibraryCall::named(name, self.runtime.platform.abi, self.machine()).is_some();
        let routine = match subject.has_own_integer_abi() {
            true => mismatch.routines.first(),
            false => mismatch.routines.iter().find(is_served).filter(|_| subject.has_own_float_abi()),
        };
        routine.cloned().map(Skip::MissingRoutine)
    }

    /// Looks for the function's runs again, with the wrappers as they are now.
    fn check_afresh(&mut self, subject: &Subject, function: usize) -> Result<FunctionVerdict> {
        let subject = self.subject(subject.module().clone(), function + 1, subject.effort)?;
        if let Err(skip) = &subject.runs[function] {
            return Ok(FunctionVerdict::Skipped(skip.clone()));
        }
        match self.check_alone(&subject, function, Role::Tested)? {
            FunctionVerdict::Wrong(mismatch) => self.review(&subject, function, mismatch, Build::Together),
            verdict => Ok(verdict),
        }
    }

    /// Whether a mismatch's reproducer fails too, as a program that a command could run.
    pub fn reproduces(&mut self, mismatch: &Mismatch) -> Result<bool> {
        let reproducer = mismatch.reproducer.as_deref().filter(|_| self.runtime.platform.runner != RunnerKind::Wasmi);
        let Some(mut module) = reproducer.and_then(|it| irfuzz_ir::parse(it).ok()) else {
            return Ok(false);
        };
        self.set_vscale(mismatch.vscale.unwrap_or(self.vscales()[0]));
        // The driver has the entry point.
        let mut start = Module::default();
        self.runtime.platform.add_start(&mut start, "main");
        module.entities.retain(|entity| start.entities.iter().all(|it| it.line != entity.line));
        let Ok(objects) = self.compilers.objects([(Role::Tested, module)])? else { return Ok(false) };
        let Ok(linked) = self.runtime.link(&[&objects[0]], Purpose::Test)? else { return Ok(false) };
        Session::new(Executable { runtime: &self.runtime, linked: &linked }).main_fails(mismatch.steps)
    }

    /// A line for a shell that builds and runs a reproducer with the `llc` on the path. It cannot link one that needs
    /// library routines.
    pub fn command(&self, _: &Mismatch, file: &str) -> String {
        self.command_in(Path::new(""), file)
    }

    /// Like `command`, with the `llc` of this directory.
    pub fn command_in(&self, directory: &Path, file: &str) -> String {
        let llc = shell_words(&[directory.join("llc")]);
        let options = shell_words(&Target { emit: Emit::Object, ..self.compilers.target.clone() }.llc_args());
        format!("{llc} {options} {file} -o program.o && {}", self.runtime.tools.link_and_run_command())
    }
}
