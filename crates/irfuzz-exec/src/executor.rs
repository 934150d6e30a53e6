//! Finds runs for the functions of modules, and gives each function its verdict.

use std::{collections::BTreeMap, path::Path};

use irfuzz_ir::{
    Function, Module,
    interpret::{Machine, Program},
};
use irfuzz_llvm::{Emit, Target, shell_words};

use crate::{
    Effort, FunctionVerdict, Mismatch, Result, Subject,
    batch::{Build, ProgramBatch},
    compilers::{Compilers, Role},
    executable::Executable,
    harness::cpu_attributes,
    platform::RunnerKind,
    reference::{CallSite, Intrinsics, Pretending, Running},
    runtime::{Purpose, Runtime},
    search::has_run,
    session::Session,
    setting::RunSetting,
    shared_harnesses::SharedHarnesses,
};

pub struct Executor {
    pub(crate) compilers: Compilers,
    pub(crate) runtime: Runtime,
    pub(crate) intrinsics: Intrinsics,
    pub(crate) harnesses: SharedHarnesses,
    /// Whether the target's objects can be linked without further options.
    pub(crate) links_as_it_is: bool,
    driver_failure: Option<String>,
}

impl Executor {
    pub(crate) fn with(compilers: Compilers, runtime: Runtime, driver_failure: Option<String>) -> Self {
        Self {
            compilers,
            runtime,
            intrinsics: Intrinsics::default(),
            harnesses: SharedHarnesses::default(),
            links_as_it_is: false,
            driver_failure,
        }
    }

    /// What goes wrong with the driver as the tested LLVM compiles it, if the baseline's works and is used in its
    /// place.
    pub fn driver_failure(&self) -> Option<&str> {
        self.driver_failure.as_deref()
    }

    /// The module of the driver, which is the input that a [`driver_failure`](Self::driver_failure) is about.
    pub fn driver(&self) -> Module {
        Module { data_layout: self.machine().layout.clone(), ..self.runtime.driver() }
    }

    pub fn machine(&self) -> &Machine {
        &self.runtime.machine
    }

    /// The values of `vscale` that the target's code must be right for. The first is the usual one.
    pub fn vscales(&self) -> &[u32] {
        &self.runtime.vscales
    }

    /// Whether the module's code could be right for one `vscale` and wrong for another.
    pub fn depends_on_vscale(&self, module: &Module) -> bool {
        let depends = |function: &Function| {
            // Even vectors of a fixed length may then lie in scalable registers.
            let may_scale = function.attributes.has("vscale_range")
                || self.runtime.platform.is_riscv()
                    && (self.runtime.cpus.target.has("zve32x") || cpu_attributes(function).next().is_some());
            function.types().any(|ty| ty.is_scalable() || ty.is_vector() && may_scale)
        };
        module.definitions().any(depends)
    }

    /// For the subjects that are made from now on. A module that rules it out gets one of its own in its place.
    pub fn set_vscale(&mut self, vscale: u32) {
        self.apply(&RunSetting { vscale, ..self.runtime.setting() });
    }

    fn apply(&mut self, setting: &RunSetting) {
        if *setting != self.runtime.setting() {
            self.runtime.apply(setting);
            self.intrinsics.rest();
        }
    }

    pub(crate) fn with_setting<T>(&mut self, setting: &RunSetting, work: impl FnOnce(&mut Self) -> T) -> T {
        let usual = self.runtime.setting();
        self.apply(setting);
        let result = work(self);
        self.apply(&usual);
        result
    }

    /// Does the work once for all the items that have the same setting. It gives a result for each, in their order.
    pub(crate) fn by_setting<I, T>(
        &mut self,
        items: Vec<(RunSetting, I)>,
        mut work: impl FnMut(&mut Self, Vec<I>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut pending: Vec<_> = items.into_iter().enumerate().collect();
        let mut results = BTreeMap::new();
        while let Some(setting) = pending.first().map(|(_, (setting, _))| setting.clone()) {
            let alike = pending.extract_if(.., |(_, (other, _))| *other == setting);
            let (places, items): (Vec<_>, Vec<_>) = alike.map(|(place, (_, item))| (place, item)).unzip();
            results.extend(places.into_iter().zip(self.with_setting(&setting, |this| work(this, items))?));
        }
        Ok(results.into_values().collect())
    }

    /// Ends its processes until they are needed again.
    pub fn rest(&mut self) {
        self.compilers.rest();
        self.runtime.helper.sleep();
        self.intrinsics.rest();
    }

    /// Like [`Subject::new`] for each module, count and effort. These subjects may call the target's intrinsics too.
    pub fn subjects(&mut self, modules: Vec<(Module, usize, Effort)>) -> Result<Vec<Subject>> {
        let vscale = self.machine().vscale;
        let mut set = Vec::new();
        for item in modules {
            let vscale = self.runtime.vscale_for(&item.0, vscale)?;
            set.push((self.runtime.setting_of(&item.0, vscale)?, item));
        }
        self.by_setting(set, Self::search)
    }

    fn search(&mut self, modules: Vec<(Module, usize, Effort)>) -> Result<Vec<Subject>> {
        let sites: Vec<_> = modules.iter().flat_map(|(module, ..)| CallSite::all_in(module)).collect();
        if !sites.is_empty() {
            self.intrinsics.prepare(&sites, &mut self.runtime, self.compilers.worker(self.compilers.reference().0)?)?;
        }
        let revision = self.intrinsics.revision;
        let reference = &mut Running(&mut self.intrinsics, &self.runtime);
        let subject = |(module, count, effort)| {
            let program = Program::new(module, self.runtime.machine.clone());
            let mut subject = Subject::search(program, count, effort, Some(reference));
            subject.revision = revision;
            subject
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

    /// For each subject, a verdict on each function that it checks.
    pub fn check(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>> {
        self.check_built(subjects, Build::Together)
    }

    /// Like `check`, but each function is called by code from another level and selector, and calls such code.
    pub fn check_apart(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>> {
        self.check_built(subjects, Build::Apart)
    }

    pub(crate) fn settings_of<'a>(&mut self, subjects: impl Iterator<Item = &'a Subject>) -> Result<Vec<RunSetting>> {
        subjects.map(|subject| self.runtime.setting_of(subject.module(), subject.machine().vscale)).collect()
    }

    fn check_built(&mut self, subjects: &[Subject], build: Build) -> Result<Vec<Vec<FunctionVerdict>>> {
        let settings = self.settings_of(subjects.iter())?;
        self.by_setting(settings.into_iter().zip(subjects).collect(), |this, alike| this.check_alike(&alike, build))
    }

    fn check_alike(&mut self, subjects: &[&Subject], build: Build) -> Result<Vec<Vec<FunctionVerdict>>> {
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

    /// Whether a mismatch's reproducer fails too, as a program that a command could run. That command then has the
    /// reproducer's CPU.
    pub fn reproduces(&mut self, mismatch: &Mismatch) -> Result<bool> {
        let reproducer = mismatch.reproducer.as_deref().filter(|_| self.runtime.platform.runner != RunnerKind::Wasmi);
        let Some(mut module) = reproducer.and_then(|it| irfuzz_ir::parse(it).ok()) else {
            return Ok(false);
        };
        let vscale = self.runtime.vscale_for(&module, mismatch.vscale.unwrap_or(self.vscales()[0]))?;
        let setting = self.runtime.setting_of(&module, vscale)?;
        self.apply(&setting);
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
    pub fn command(&self, file: &str) -> String {
        self.command_in(Path::new(""), file)
    }

    /// Like `command`, with the `llc` of this directory.
    pub fn command_in(&self, directory: &Path, file: &str) -> String {
        let llc = shell_words(&[directory.join("llc")]);
        let options = shell_words(&Target { emit: Emit::Object, ..self.compilers.target.clone() }.llc_args());
        format!("{llc} {options} {file} -o program.o && {}", self.runtime.tools.link_and_run_command())
    }
}
