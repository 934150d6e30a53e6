//! Runs the inputs that compile, many to a program, and steers the campaign towards those that have one right result.

use std::{
    collections::HashMap,
    mem,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_exec::{ARGUMENT_SETS, Effort, Error, Executor, FunctionVerdict, Skip, Subject, steer};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Llvm};
use irfuzz_patterns::PatternId;
use irfuzz_triage::{
    BaselineOutcome, BaselineVerdict, Depth, Oracle, Provenance, applicable,
    oracles::{compilation, execution},
};
use rand::{Rng, RngExt};
use tracing::warn;

use super::comparison::{CodeDifference, Fix};
use crate::{
    Shared,
    checking::CLOSE_LOOK,
    costing::Costing,
    recorder::{Recorded, Recorder, Sighting},
    sources::{Generation, Input, Lesson, Source},
    stats::Executed,
    sweep::{Stage, SweptCell},
};

/// The least and the most inputs that make a program. Linking and starting it, and the one that answers for its
/// intrinsics, costs as much as compiling fifty of them.
const PROGRAM_SIZES: [usize; 2] = [48, 480];
/// Within those, a program is sized to take this long. Each function that goes wrong costs several new processes.
const PROGRAM_TIME: Duration = Duration::from_secs(2);
/// Fewer inputs make one if they have waited this long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A program also takes inputs that have been waiting, such as a resumed corpus, up to this many times its size.
const BACKLOG_FACTOR: usize = 2;
/// This many inputs are made in search of one that can be run. The last is compiled whatever it is.
const ATTEMPTS: usize = 12;
/// If more functions than this go wrong, and they are most of a program, then the fault is likely in every call.
/// Only the smallest is then urgent.
const MOST_UNRELATED: usize = 32;
/// The inputs have been compiled in good time already, so their harnesses get the time limit divided by this.
const HARNESS_TIME_DIVISOR: u32 = 4;

/// Once this many regressions have had one difference in code, only one in so many more with that difference is run.
const ENOUGH_REGRESSIONS: u32 = 4;
const REPEAT_PERIOD: u32 = 64;

/// In one program of this many, callers and callees are compiled apart.
const APART_PERIOD: usize = 8;

const EFFORT: Effort = Effort { tries: 24, runs: 6, ..CLOSE_LOOK };
/// A seed is often the test of the very change that is being checked.
const SEED_EFFORT: Effort = Effort { tries: 256, runs: 128, ..CLOSE_LOOK };
/// Making another input is quicker than looking far for arguments on which this one is well defined.
const FIRST_LOOK: Effort = Effort { tries: 6, runs: 1, ..EFFORT };

pub struct Execution {
    shared: Arc<Shared>,
    executor: Executor,
    /// Runs all that goes wrong as one program, which is far quicker than asking the judge about each input.
    baseline_executor: Option<Executor>,
    recorder: Recorder,
    llvm: Llvm,
    /// Compiles the modules on whose harness LLVM has failed. It is started when there is one.
    object_writer: Option<Box<dyn Oracle>>,
    last_run: Instant,
    /// The first set of arguments for the inputs that are being made.
    first_set: u32,
    /// The newest are the last.
    waiting: Vec<Submission>,
    /// They take turns with the others.
    seeds: Vec<Submission>,
    programs: usize,
    program_size: usize,
    /// How many inputs with each difference from the baseline's code have gone wrong here alone, or were passed over.
    regressions: HashMap<u64, u32>,
    counts: Executed,
    /// The patterns that have been checked since these were last taken.
    pub checked: Vec<PatternId>,
}

struct Submission {
    module: Rc<Module>,
    /// The patterns that it selects, if they had not been checked.
    unchecked: Vec<PatternId>,
    /// How its code differs from the baseline's.
    difference: Option<u64>,
    fix: Option<Fix>,
    cell: Option<SweptCell>,
    provenance: Provenance,
    effort: Effort,
}

/// An input of which some function went wrong.
struct WrongInput {
    submission: Submission,
    subject: Subject,
    verdicts: Vec<FunctionVerdict>,
}

impl Execution {
    /// There is none if the run neither executes nor has a baseline, or if it cannot run code for this target.
    pub fn start(shared: &Arc<Shared>, llvm: &Llvm, recorder: Recorder) -> Result<Option<Self>> {
        let target = recorder.target();
        let limits = shared.options.mutant_limits;
        let limits = Limits { time: limits.time / HARNESS_TIME_DIVISOR, ..limits };
        let start = |llvm: &Llvm| Executor::new(llvm, target, limits);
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
        let mut execution = Self {
            baseline_executor: baseline_executor.filter(|it| it.machine().layout == executor.machine().layout),
            shared: Arc::clone(shared),
            executor,
            recorder,
            llvm: llvm.clone(),
            object_writer: None,
            last_run: Instant::now(),
            seeds: Vec::new(),
            first_set: 0,
            waiting: Vec::new(),
            programs: 0,
            program_size: PROGRAM_SIZES[0],
            regressions: HashMap::new(),
            counts: Executed::default(),
            checked: Vec::new(),
        };
        if let Some(cause) = execution.executor.driver_failure() {
            let target = execution.recorder.target();
            shared.note_trouble(format!("only the baseline compiles irfuzz's driver rightly for {target}: {cause}"));
            execution.compile_own_code(&execution.executor.driver())?;
        }
        Ok(Some(execution))
    }

    /// An input with no well-defined run is discarded and counts as a failure, so that less of its kind is made.
    pub fn next_runnable(&mut self, source: &mut dyn Source, generation: &mut Generation) -> Result<Option<Input>> {
        for _ in 1..ATTEMPTS {
            match source.next(generation)? {
                Some(input) if !self.may_run(&input.module) => {
                    self.counts.discarded += 1;
                    input.origin.learn(&Lesson::FAILED, generation);
                }
                input => return Ok(input),
            }
        }
        source.next(generation)
    }

    fn may_run(&self, module: &Module) -> bool {
        let effort = Effort { first_set: self.first_set, ..FIRST_LOOK };
        self.executor.may_run(steer(module.clone(), self.executor.machine()), module.definitions().count(), effort)
    }

    pub fn vary_arguments(&mut self, rng: &mut impl Rng) {
        self.first_set = rng.random_range(0..ARGUMENT_SETS);
    }

    fn submission(&self, module: &Rc<Module>, unchecked: Vec<PatternId>, effort: Effort) -> Submission {
        Submission {
            module: Rc::clone(module),
            unchecked,
            difference: None,
            fix: None,
            cell: None,
            provenance: Provenance::Generated,
            effort: Effort { first_set: self.first_set, ..effort },
        }
    }

    pub fn submit(&mut self, module: &Rc<Module>, unchecked: Vec<PatternId>, cell: Option<SweptCell>) {
        let effort = if unchecked.is_empty() { EFFORT } else { CLOSE_LOOK };
        self.waiting.push(Submission { cell, ..self.submission(module, unchecked, effort) });
    }

    pub fn submit_seed(&mut self, module: &Rc<Module>, unchecked: Vec<PatternId>) {
        self.seeds.push(Submission { provenance: Provenance::Seed, ..self.submission(module, unchecked, SEED_EFFORT) });
    }

    pub fn has_seeds(&self) -> bool {
        !self.seeds.is_empty()
    }

    /// The inputs that have not been run, the oldest first, each with its unchecked patterns.
    pub fn waiting(&self) -> impl Iterator<Item = (&Rc<Module>, &[PatternId])> {
        self.waiting.iter().chain(&self.seeds).map(|it| (&it.module, &it.unchecked[..]))
    }

    pub fn submit_lead(&mut self, CodeDifference { module, kind, fix }: CodeDifference) {
        let count = kind.and_then(|kind| self.regressions.get_mut(&kind));
        if let Some(count) = count.filter(|count| **count >= ENOUGH_REGRESSIONS) {
            *count += 1;
            if !count.is_multiple_of(REPEAT_PERIOD) {
                return;
            }
        }
        self.waiting.push(Submission { difference: kind, fix, ..self.submission(&module, Vec::new(), CLOSE_LOOK) });
    }

    /// Whether enough inputs are waiting for a program.
    pub fn is_due(&self) -> bool {
        let has_waited = self.shared.options.costing == Costing::Timed && self.last_run.elapsed() > LONGEST_WAIT;
        let count = self.waiting.len() + self.seeds.len();
        count >= self.program_size || count > 0 && has_waited
    }

    /// Runs the newest inputs as one program, and records what goes wrong. Gives the counts since the last call.
    pub fn run(&mut self) -> Result<Executed> {
        self.run_newest(BACKLOG_FACTOR * self.program_size)
    }

    /// Like `run`, with as many inputs as any program takes, since there may be no other.
    pub fn run_last(&mut self) -> Result<Executed> {
        self.run_newest(PROGRAM_SIZES[1])
    }

    fn run_newest(&mut self, most: usize) -> Result<Executed> {
        let started = Instant::now();
        let mut inputs = self.seeds.split_off(self.seeds.len().saturating_sub(most / 2));
        inputs.extend(self.waiting.split_off(self.waiting.len().saturating_sub(most - inputs.len())));
        let count = inputs.len();
        let steered = |Submission { module, effort, .. }: &Submission| {
            (steer(Module::clone(module), self.executor.machine()), module.definitions().count(), *effort)
        };
        let subjects = self.executor.subjects(inputs.iter().map(steered).collect())?;
        self.programs += 1;
        let has_seeds = inputs.iter().any(|input| input.provenance == Provenance::Seed);
        let is_apart = self.programs.is_multiple_of(APART_PERIOD) && !has_seeds;
        let check = if is_apart { Executor::check_apart } else { Executor::check };
        let verdicts = check(&mut self.executor, &subjects)?;
        let mut wrong = Vec::new();
        for ((subject, verdicts), mut submission) in subjects.into_iter().zip(verdicts).zip(inputs) {
            self.count(&subject, &verdicts, &mut submission)?;
            if verdicts.iter().any(|verdict| matches!(verdict, FunctionVerdict::Wrong(_))) {
                wrong.push(WrongInput { submission, subject, verdicts });
            } else {
                submission.fix.into_iter().try_for_each(|fix| fix.record(&self.shared))?;
            }
        }
        if wrong.len() > MOST_UNRELATED.max(self.counts.agreed as usize) {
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
        let vscales = self.executor.vscales();
        self.executor.set_vscale(vscales[self.programs % vscales.len()]);
        self.last_run = Instant::now();
        self.resize_programs(count, self.shared.options.costing.of_batch(count as u64, started.elapsed()));
        self.counts.seconds = started.elapsed().as_secs_f64();
        Ok(mem::take(&mut self.counts))
    }

    /// The size grows slowly, since a change may have broken most of the inputs that come next.
    fn resize_programs(&mut self, inputs: usize, time: Duration) {
        let fitting = (inputs as f64 * PROGRAM_TIME.div_duration_f64(time)) as usize;
        self.program_size = fitting.min(2 * inputs).clamp(PROGRAM_SIZES[0], PROGRAM_SIZES[1]);
    }

    fn count(&mut self, subject: &Subject, verdicts: &[FunctionVerdict], submission: &mut Submission) -> Result<()> {
        if !submission.unchecked.is_empty() && subject.is_checked_by(verdicts) {
            self.checked.append(&mut submission.unchecked);
        }
        if verdicts.iter().all(FunctionVerdict::agrees) {
            submission.cell.iter().for_each(|cell| cell.pass(Stage::Executed));
        }
        for (function, verdict) in verdicts.iter().enumerate() {
            self.counts.count(verdict);
            if let FunctionVerdict::Skipped(Skip::DoesNotCompile(_)) = verdict {
                self.compile_own_code(&self.executor.with_caller(subject, function))?;
            }
        }
        Ok(())
    }

    /// The harness and the driver are valid IR, so LLVM's failure on them is one like any other.
    fn compile_own_code(&mut self, module: &Module) -> Result<()> {
        let limits = self.shared.options.mutant_limits;
        let target = execution::harness_target(self.recorder.target());
        let writer = match &mut self.object_writer {
            Some(writer) => writer,
            none => none.insert((compilation::OBJECT.start)(&self.llvm, &target, limits)?),
        };
        let text = Module { syntax: self.recorder.backend.syntax, ..module.clone() }.to_string();
        let Some(report) = writer.check(text.as_bytes(), limits, Depth::Full)?.into_report() else { return Ok(()) };
        self.recorder.record(Sighting { target: Some(target), ..Sighting::new(text.as_bytes(), report) }).map(drop)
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

    pub fn sleep(&mut self) {
        self.executor.rest();
        self.baseline_executor.iter_mut().for_each(Executor::rest);
        self.recorder.sleep();
        self.object_writer = None;
    }
}
