//! Runs inputs that compile, many to a program, and records those that go wrong.

use std::{rc::Rc, sync::Arc, time::Instant};

use anyhow::Result;
use irfuzz_exec::{Effort, Error, Executor, FunctionVerdict, Precompiled, Skip, Subject, steer};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Llvm};
use irfuzz_patterns::PatternId;
use irfuzz_triage::{BaselineOutcome, BaselineVerdict, OwnCodeCompiler, Provenance, applicable, oracles::execution};
use rustc_hash::FxHashMap;
use tracing::warn;

use crate::{
    Shared,
    focus::Fix,
    recorder::{Recorded, Recorder, Sighting},
    stats::Executed,
    sweep::{CellCheck, SweptCell},
};

/// For an input that selects a pattern which has not been checked. A wrong instruction may agree on most values.
pub const CLOSE_LOOK: Effort = Effort { first_set: 0, tries: 64, runs: 24, fuel: 4000 };
pub const USUAL_LOOK: Effort = Effort { tries: 24, runs: 6, ..CLOSE_LOOK };

/// If more functions than this go wrong, and they are most of a program, then the fault is likely in every call.
/// Only the smallest is then urgent.
const MOST_UNRELATED: usize = 32;
/// The inputs have been compiled in good time already, so their harnesses get the time limit divided by this.
const HARNESS_TIME_DIVISOR: u32 = 4;
/// In one program of this many, callers and callees are compiled apart. Only inputs with no object can be, so the
/// second period is for programs in which most have one.
const APART_PERIODS: [usize; 2] = [8, 2];

pub struct WrongCodeCheck {
    shared: Arc<Shared>,
    pub executor: Executor,
    /// Runs all that goes wrong as one program, which is far quicker than asking the baseline about each input.
    baseline_executor: Option<Executor>,
    recorder: Recorder,
    own_code: OwnCodeCompiler,
    programs: usize,
    /// How many inputs with each difference from the baseline's code have gone wrong here alone.
    pub regressions: FxHashMap<u64, u32>,
}

pub struct Submission {
    pub module: Rc<Module>,
    /// The input's code, if that came with its coverage.
    pub precompiled: Option<Precompiled>,
    /// The patterns that it selects, if they had not been checked.
    pub unchecked: Vec<PatternId>,
    /// How its code differs from the baseline's.
    pub difference: Option<u64>,
    pub fix: Option<Fix>,
    pub cell: Option<SweptCell>,
    pub provenance: Provenance,
    pub effort: Effort,
}

impl Submission {
    pub fn new(module: &Rc<Module>, effort: Effort) -> Self {
        Self {
            module: Rc::clone(module),
            precompiled: None,
            unchecked: Vec::new(),
            difference: None,
            fix: None,
            cell: None,
            provenance: Provenance::Generated,
            effort,
        }
    }
}

/// An input of which some function went wrong.
struct WrongInput {
    submission: Submission,
    subject: Subject,
    verdicts: Vec<FunctionVerdict>,
}

type Check = fn(&mut Executor, &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>, Error>;

impl WrongCodeCheck {
    /// Starts the check, if the run executes or has a baseline, and can run code for the recorder's target.
    pub fn start(shared: &Arc<Shared>, llvm: &Llvm, recorder: Recorder) -> Result<Option<Self>> {
        let target = recorder.target().clone();
        let limits = shared.options.limits.mutants;
        let start =
            |llvm: &Llvm| Executor::new(llvm, &target, Limits { time: limits.time / HARNESS_TIME_DIVISOR, ..limits });
        let executor = match (shared.options.execute || llvm.baseline().is_some()).then(|| start(llvm)) {
            Some(Err(
                error @ (Error::Platform(_) | Error::Unusable { .. } | Error::NoEmulator(_) | Error::NoLinker),
            )) if !shared.options.execute => {
                warn!(once = true, "wrong code is not looked for, since {error}");
                return Ok(None);
            }
            None | Some(Err(Error::Platform(_) | Error::Unusable { .. })) => return Ok(None),
            Some(executor) => executor?,
        };
        let of_baseline = llvm.baseline().map(|baseline| applicable(start(&baseline).map_err(Into::into)));
        let baseline_executor = of_baseline.transpose()?.and_then(Result::ok);
        let mut check = Self {
            baseline_executor: baseline_executor.filter(|it| it.machine().layout == executor.machine().layout),
            shared: Arc::clone(shared),
            own_code: OwnCodeCompiler::new(llvm, &target),
            programs: 0,
            regressions: FxHashMap::default(),
            executor,
            recorder,
        };
        if let Some(cause) = check.executor.driver_failure() {
            shared.note_trouble(format!("only the baseline compiles irfuzz's driver rightly for {target}: {cause}"));
            check.compile_own_code(&check.executor.driver())?;
        }
        Ok(Some(check))
    }

    /// Gives the counts, and the patterns that have now been checked.
    pub fn run(&mut self, inputs: Vec<Submission>) -> Result<(Executed, Vec<PatternId>)> {
        let started = Instant::now();
        self.programs += 1;
        let period = APART_PERIODS[usize::from(inputs.iter().any(|input| input.precompiled.is_some()))];
        let has_seeds = inputs.iter().any(|input| input.provenance == Provenance::Seed);
        let check: Check =
            if self.programs.is_multiple_of(period) && !has_seeds { Executor::check_apart } else { Executor::check };

        let (precompiled, others): (Vec<_>, Vec<_>) = inputs.into_iter().partition(|it| it.precompiled.is_some());
        let inputs = Vec::from_iter(precompiled.into_iter().chain(others));
        let steered = |Submission { module, effort, .. }: &Submission| {
            (steer(Module::clone(module), self.executor.machine()), module.definitions().count(), *effort)
        };
        let subjects = self.executor.subjects(inputs.iter().map(steered).collect())?;
        let with_code = Vec::from_iter(subjects.iter().zip(inputs.iter().map_while(|it| it.precompiled.as_ref())));
        let mut verdicts = self.executor.check_precompiled(&with_code)?;
        verdicts.extend(check(&mut self.executor, &subjects[with_code.len()..])?);

        let (mut counts, mut checked) = (Executed::default(), Vec::new());
        let mut wrong = Vec::new();
        for ((subject, verdicts), mut submission) in subjects.into_iter().zip(verdicts).zip(inputs) {
            if !submission.unchecked.is_empty() && subject.is_checked_by(&verdicts) {
                checked.append(&mut submission.unchecked);
            }
            if verdicts.iter().all(FunctionVerdict::agrees) {
                submission.cell.iter().for_each(|cell| cell.pass(CellCheck::Executed));
            }
            for (number, verdict) in verdicts.iter().enumerate() {
                counts.count(subject.function(number), verdict);
                if let FunctionVerdict::Skipped(Skip::DoesNotCompile(_)) = verdict {
                    self.compile_own_code(&self.executor.with_caller(&subject, number))?;
                }
            }
            if verdicts.iter().any(|verdict| matches!(verdict, FunctionVerdict::Wrong(_))) {
                wrong.push(WrongInput { submission, subject, verdicts });
            } else {
                submission.fix.into_iter().try_for_each(|fix| fix.record(self.shared.fixed.as_ref()))?;
            }
        }
        self.record_all(wrong, counts.agreed as usize, check)?;
        let vscales = self.executor.vscales();
        self.executor.set_vscale(vscales[self.programs % vscales.len()]);
        Ok((Executed { seconds: started.elapsed().as_secs_f64(), ..counts }, checked))
    }

    /// The harness and the driver are valid IR, so LLVM's failure on them is one like any other.
    fn compile_own_code(&mut self, module: &Module) -> Result<()> {
        let Some((text, report)) = self.own_code.failure_on(module, self.shared.options.limits.mutants)? else {
            return Ok(());
        };
        let target = Some(self.own_code.target.clone());
        self.recorder.record(Sighting { target, ..Sighting::new(text.as_bytes(), report) }).map(drop)
    }

    /// `agreed` is how many functions of the same program were right.
    fn record_all(&mut self, mut wrong: Vec<WrongInput>, agreed: usize, check: Check) -> Result<()> {
        if wrong.len() > MOST_UNRELATED.max(agreed) {
            wrong.sort_by_key(|input| input.subject.module().size());
            let generated =
                wrong.iter_mut().map(|it| &mut it.submission.provenance).filter(|it| **it != Provenance::Seed);
            generated.skip(1).for_each(|provenance| *provenance = Provenance::Bulk);
        }
        let subjects = Vec::from_iter(wrong.iter().map(|input| input.subject.clone()));
        let on_baseline =
            self.baseline_executor.as_mut().map(|it| check(it, &subjects)).transpose()?.unwrap_or_default();
        for (number, input) in wrong.into_iter().enumerate() {
            self.record(input, on_baseline.get(number).map_or(&[], Vec::as_slice))?;
        }
        Ok(())
    }

    /// `on_baseline` has the baseline's verdict on each function, or is empty if that could not be had at once.
    fn record(&mut self, input: WrongInput, on_baseline: &[FunctionVerdict]) -> Result<()> {
        let WrongInput { submission, subject, verdicts } = input;
        let module = subject.module();
        let has_several = verdicts.iter().filter(|verdict| matches!(verdict, FunctionVerdict::Wrong(_))).count() > 1;
        for (number, (function, verdict)) in module.definitions().zip(verdicts).enumerate() {
            let FunctionVerdict::Wrong(mismatch) = verdict else { continue };
            let own = has_several.then(|| execution::with_callees(module, function.name.as_str()));
            let text = own.as_ref().unwrap_or(module).to_string();
            let mut report = execution::report(module, *mismatch, self.recorder.target(), &self.recorder.backend.name);
            report.baseline = match on_baseline.get(number) {
                Some(FunctionVerdict::Agrees(_)) => Some(BaselineVerdict::PASSES),
                Some(FunctionVerdict::Wrong(_)) => {
                    Some(BaselineVerdict { outcome: BaselineOutcome::Fails, reason: None })
                }
                _ => None,
            };
            let sighting = Sighting { provenance: submission.provenance, ..Sighting::new(text.as_bytes(), report) };
            let Recorded { report, is_excused, .. } = self.recorder.record(sighting)?;
            submission.cell.iter().filter(|_| !is_excused).for_each(|cell| cell.fail(&report));
            if let Some(difference) =
                submission.difference.filter(|_| report.baseline_outcome() == Some(BaselineOutcome::Passes))
            {
                *self.regressions.entry(difference).or_default() += 1;
            }
        }
        Ok(())
    }

    /// Ends its processes until they are needed again.
    pub fn sleep(&mut self) {
        self.executor.rest();
        self.baseline_executor.iter_mut().for_each(Executor::rest);
        self.recorder.sleep();
        self.own_code.sleep();
    }
}
