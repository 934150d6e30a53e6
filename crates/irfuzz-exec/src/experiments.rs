//! Runs one function again under other conditions, to find out where its wrong code comes from.

use irfuzz_ir::Module;
use irfuzz_llvm::{Detour, Emit, Limits, Outcome};

use crate::{
    Executor, FunctionVerdict, Result, Skip, Subject,
    compilers::{Role, first_line},
    harness::add_harness,
    inspection, link_failure,
    separation::{Callees, separate},
    session::LinkedFunction,
};

impl Executor {
    /// Has the tested compiler take these detours from now on. The driver and the references stay as they are.
    pub fn take_detours(&mut self, detours: &[Detour]) -> Result<()> {
        self.compilers.worker(Role::Tested).map(|worker| worker.detours = detours.into())
    }

    /// LLVM's limits for each object file from now on.
    pub fn set_limits(&mut self, limits: Limits) {
        self.compilers.set_limits(limits);
    }

    /// Gives the tested compiler a process that has nothing left over from other inputs.
    pub fn renew(&mut self) -> Result<()> {
        Ok(self.compilers.worker(Role::Tested)?.renew()?)
    }

    /// Compiles a subject and the harness of one of its functions, with more of LLVM's options. Gives the output, and
    /// what LLVM printed.
    pub fn emit_with(
        &mut self,
        subject: &Subject,
        function: usize,
        emit: Emit,
        options: &[String],
    ) -> Result<Option<(Vec<u8>, String)>> {
        let worker = self.compilers.worker(Role::Tested)?;
        let module = Module { syntax: worker.backend().syntax, ..subject.harnessed(&[function]) };
        let outcome = worker.emit_with_options(module.to_string().as_bytes(), emit, options)?;
        Ok(if let Outcome::Done(output) = outcome { Some(output) } else { None })
    }

    /// The verdict on one function when LLVM has more options.
    pub fn check_with(&mut self, subject: &Subject, function: usize, options: &[String]) -> Result<FunctionVerdict> {
        match self.emit_with(subject, function, Emit::Object, options)? {
            Some((object, _)) => self.run_objects(subject, function, &[object]),
            None => Ok(FunctionVerdict::Skipped(Skip::DoesNotCompile(options.join(" ")))),
        }
    }

    /// Finds out whether a function goes wrong only because LLVM miscompiles the harness that calls it. The two are
    /// compiled apart, each for the target and at another level, and the fault must follow the harness.
    ///
    /// If it does, this gives the verdict on the function itself, and the module with that caller in it.
    pub fn blame_harness(&mut self, subject: &Subject, function: usize) -> Result<Option<(FunctionVerdict, Module)>> {
        let halves = separate(subject.harnessed(&[function]), 1, Callees::Stay);
        let mut check = |roles: [Role; 2]| self.check_modules(subject, function, roles.into_iter().zip(halves.clone()));
        let of_callee = check([Role::Tested, Role::OtherLevel])?;
        if !of_callee.agrees() || !matches!(check([Role::OtherLevel, Role::Tested])?, FunctionVerdict::Wrong(_)) {
            return Ok(None);
        }
        Ok(Some((of_callee, self.with_caller(subject, function))))
    }

    /// The subject's module, with the harness of one of its functions in it as an ordinary `@caller`.
    pub fn with_caller(&self, subject: &Subject, function: usize) -> Module {
        let mut module = subject.module().clone();
        let name = module.fresh_symbol("caller");
        add_harness(&mut module, subject.function(function), name, self.machine());
        module
    }

    pub(crate) fn check_alone(&mut self, subject: &Subject, function: usize, role: Role) -> Result<FunctionVerdict> {
        self.check_modules(subject, function, [(role, subject.harnessed(&[function]))])
    }

    fn check_modules(
        &mut self,
        subject: &Subject,
        function: usize,
        modules: impl IntoIterator<Item = (Role, Module)>,
    ) -> Result<FunctionVerdict> {
        match self.compilers.objects(modules)? {
            Ok(objects) => self.run_objects(subject, function, &objects),
            Err(complaint) => Ok(FunctionVerdict::Skipped(Skip::DoesNotCompile(first_line(&complaint)))),
        }
    }

    fn run_objects(&mut self, subject: &Subject, function: usize, objects: &[Vec<u8>]) -> Result<FunctionVerdict> {
        let setting = self.runtime.setting_of(subject.module(), subject.machine().vscale)?;
        self.with_setting(&setting, |Self { runtime, .. }| {
            match runtime.link_for_test(&objects.iter().map(Vec::as_slice).collect::<Vec<_>>(), &[subject.module()])? {
                Ok(linked) => {
                    let function = LinkedFunction { subject, number: function, prefix: "", shared_harness: None };
                    Ok(inspection::check(runtime, &linked, &[function])?.remove(0))
                }
                Err(complaint) => Ok(link_failure::verdict(subject, function, complaint)),
            }
        })
    }
}
