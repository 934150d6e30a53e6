//! Looks into a mismatch: what it rests on, and what evidence there is that the fault is not the tested compiler's.

use crate::{
    Basis, Caveat, Executor, FunctionVerdict, Mismatch, Result, Subject, batch::Build, compilers::Role,
    library::LibraryCall, reference::CallSite,
};

impl Executor {
    /// The verdict is another than `Wrong` only if the expected values came from a wrapper that turns out to be unfit.
    pub(crate) fn review(
        &mut self,
        subject: &Subject,
        function: usize,
        mut mismatch: Box<Mismatch>,
        build: Build,
    ) -> Result<FunctionVerdict> {
        let sites: Vec<_> = CallSite::all_in(subject.module()).collect();
        if build == Build::Apart {
            if let FunctionVerdict::Wrong(alone) = self.check_alone(subject, function, Role::Tested)? {
                return self.review(subject, function, alone, Build::Together);
            }
            let other = self.compilers.target_of(Role::OtherSelector).to_string();
            if !self.check_alone(subject, function, Role::OtherSelector)?.agrees() {
                mismatch.caveat = Some(Caveat::OtherCompilation(other.clone()));
            }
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
        if let Some(evidence) = self.unfit_runtime(subject, &mismatch) {
            mismatch.caveat = Some(Caveat::UnfitRuntime(evidence));
        }
        if mismatch.caveat.is_none() {
            let evidence = |mnemonic| Caveat::EmulatorFault(format!("it is known to run `{mnemonic}` wrongly"));
            mismatch.caveat = self.faulty_instruction(subject, function)?.map(evidence);
        }
        Ok(FunctionVerdict::Wrong(mismatch))
    }

    /// The driver and the stubs are compiled for the target, and know nothing of what one module asks for.
    fn unfit_runtime(&self, subject: &Subject, mismatch: &Mismatch) -> Option<String> {
        if subject.needs_erlang() {
            return Some("its prologues look for the limit of the stack in Erlang's runtime".into());
        }
        let is_served = |name: &&String| LibraryCall::named(name, self.runtime.platform.abi, self.machine()).is_some();
        let routine = match subject.has_own_integer_abi() {
            true => mismatch.routines.first(),
            false => mismatch.routines.iter().find(is_served).filter(|_| subject.has_own_float_abi()),
        };
        routine.map(|name| format!("it calls `{name}` by another convention than the target's"))
    }

    /// An instruction in the subject's code that the emulator is known to run wrongly. It is no evidence if the code of
    /// another level has it too, and is right.
    fn faulty_instruction(&mut self, subject: &Subject, function: usize) -> Result<Option<String>> {
        if self.runtime.tools.faults.is_empty() {
            return Ok(None);
        }
        let assembly = self.compilers.assembly(Role::Tested, subject.harnessed(&[function]))?;
        let mut suspects = self.runtime.tools.faults.all_in(&assembly);
        if !suspects.is_empty() && self.check_alone(subject, function, Role::OtherLevel)?.agrees() {
            let other = self.compilers.assembly(Role::OtherLevel, subject.harnessed(&[function]))?;
            let cleared = self.runtime.tools.faults.all_in(&other);
            suspects.retain(|mnemonic| !cleared.contains(mnemonic));
        }
        Ok(suspects.first().map(|&it| it.into()))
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
}
