//! Starts an [`Executor`]: finds a driver that works, and learns how the target calls library routines.

use irfuzz_ir::{FloatKind, Module};
use irfuzz_llvm::{Limits, Llvm, Target};

use crate::{
    Effort, Error, Executor, FunctionVerdict, Result, Subject, compilers::Compilers, platform::Platform,
    runtime::Runtime,
};

impl Executor {
    /// The limits are LLVM's, for each object file. `llvm` may itself be the baseline of another.
    pub fn new(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        let (given, target) = (target, linkable(target));
        let links_as_it_is = (&given.triple, &given.options) == (&target.triple, &target.options);
        let (runtime, driver_failure) = working_runtime(llvm, &target)?;
        let mut executor = Self::with(Compilers::new(llvm, target, limits), runtime, driver_failure);
        executor.links_as_it_is = links_as_it_is;
        let undecided = executor.learn_conventions()?;
        if let Some(baseline) = llvm.baseline().filter(|_| !undecided.is_empty())
            && let Some(baseline) = if_usable(Self::new(&baseline, &executor.compilers.target, limits))?
        {
            for kind in undecided {
                executor.runtime.stubs.pass_as_integer(kind, baseline.runtime.stubs.passes_as_integer(kind));
            }
        }
        Ok(executor)
    }

    /// Which registers LLVM uses to pass a library routine a 16-bit float differs among targets and versions.
    ///
    /// Gives the formats for which neither way does better, though a conversion goes wrong. LLVM miscompiles those, and
    /// they stay as an ordinary call passes them.
    fn learn_conventions(&mut self) -> Result<Vec<FloatKind>> {
        let samples = irfuzz_ir::parse(include_str!("conversions.ll")).expect("it is valid");
        let subject = |it: Module| Subject::new(it, 1, self.machine(), Effort::thorough(&samples));
        let subjects: Vec<_> = samples.split().map(subject).collect();
        let as_floats = self.check(&subjects)?.concat();
        let agreeing = |verdicts: &[FunctionVerdict]| verdicts.iter().filter(|it| it.agrees()).count();
        let mut undecided = Vec::new();
        for (kind, places) in [(FloatKind::Half, 0..2), (FloatKind::BFloat, 2..3)] {
            let as_floats = &as_floats[places.clone()];
            if agreeing(as_floats) == as_floats.len() {
                continue;
            }
            self.runtime.stubs.pass_as_integer(kind, true);
            let as_integers = self.check(&subjects[places])?.concat();
            self.runtime.stubs.pass_as_integer(kind, agreeing(&as_integers) > agreeing(as_floats));
            let is_wrong = as_floats.iter().chain(&as_integers).any(|it| matches!(it, FunctionVerdict::Wrong(_)));
            if is_wrong && agreeing(&as_integers) == agreeing(as_floats) {
                undecided.push(kind);
            }
        }
        Ok(undecided)
    }
}

/// Gives nothing if the LLVM cannot run code for the target. Any other error is trouble with the set-up.
fn if_usable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Unusable { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// The target as it must be for its code to be linked with a harness.
fn linkable(target: &Target) -> Target {
    // An incomplete GlobalISel cannot select the calls and the loads of a harness.
    let mut target = Target { falls_back: true, ..target.clone() };
    if let Some(platform) = Platform::of(&target.triple) {
        target.triple = platform.linkable_triple(&target.triple);
        let needed = platform.abi.option.map(String::from);
        target.options.extend(needed.filter(|option| !target.options.contains(option)));
    }
    target
}

/// A change may break even the driver. If the baseline's does better, this gives that one, and what is wrong with the
/// other.
fn working_runtime(llvm: &Llvm, target: &Target) -> Result<(Runtime, Option<String>)> {
    let own = Runtime::new(llvm, target);
    let failure = match &own {
        Ok(runtime) => runtime.guard_failure.clone(),
        Err(Error::Unusable { cause, .. }) => Some(cause.clone()),
        Err(_) => None,
    };
    let Some(baseline) = llvm.baseline().filter(|_| failure.is_some()) else { return Ok((own?, None)) };
    match if_usable(Runtime::new(&baseline, target))? {
        Some(runtime) if own.is_err() || runtime.guard_failure.is_none() => Ok((runtime, failure)),
        _ => Ok((own?, None)),
    }
}
