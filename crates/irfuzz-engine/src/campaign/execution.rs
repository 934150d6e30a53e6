//! Runs the inputs that compile, many to a program, and steers the campaign towards those that have one right result.

use std::{
    collections::HashMap,
    mem,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_exec::{ARGUMENT_SETS, Effort, Error, Executor, FunctionVerdict, steer};
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Limits, Llvm, Target};
use irfuzz_patterns::PatternId;
use irfuzz_triage::{BaselineJudge, Failure, oracles::execution};
use rand::{Rng, RngExt};
use tracing::warn;

use crate::{
    Shared,
    checking::CLOSE_LOOK,
    costing::Costing,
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
/// If more functions than this go wrong, and they are most of a program, then the fault is in every call.
const MOST_UNRELATED: usize = 32;
/// The inputs have been compiled in good time already, so their harnesses get the time limit divided by this.
const HARNESS_TIME_DIVISOR: u32 = 4;

/// Once this many regressions have had one difference in code, only one in so many more with that difference is run.
const ENOUGH_REGRESSIONS: u32 = 4;
const REPEAT_PERIOD: u32 = 64;

/// In one program of this many, callers and callees are compiled apart.
const APART_PERIOD: usize = 8;

const EFFORT: Effort = Effort { tries: 24, runs: 6, ..CLOSE_LOOK };
/// Making another input is quicker than looking far for arguments on which this one is well defined.
const FIRST_LOOK: Effort = Effort { tries: 6, runs: 1, ..EFFORT };

pub struct Execution {
    shared: Arc<Shared>,
    executor: Executor,
    /// Runs all that goes wrong as one program, which is far quicker than asking the judge about each input.
    baseline_executor: Option<Executor>,
    baseline: BaselineJudge,
    last_run: Instant,
    target: Target,
    /// The campaign's own target, of which `target` may be a variant.
    plain_target: Target,
    backend: Backend,
    /// The first set of arguments for the inputs that are being made.
    first_set: u32,
    /// The newest are the last.
    waiting: Vec<Submission>,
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
    cell: Option<SweptCell>,
    effort: Effort,
}

impl Execution {
    /// There is none if the run neither executes nor has a baseline, or if it cannot run code for this target.
    pub fn start(
        shared: &Arc<Shared>,
        llvm: &Llvm,
        target: &Target,
        plain_target: &Target,
        backend: &Backend,
    ) -> Result<Option<Self>> {
        let limits = shared.options.mutant_limits;
        let limits = Limits { time: limits.time / HARNESS_TIME_DIVISOR, ..limits };
        let executor =
            match (shared.options.execute || llvm.baseline().is_some()).then(|| Executor::new(llvm, target, limits)) {
                Some(Err(error)) if !shared.options.execute => {
                    warn!(once = true, "wrong code is not looked for, since {error}");
                    return Ok(None);
                }
                None | Some(Err(Error::Platform(_) | Error::Unusable { .. })) => return Ok(None),
                Some(executor) => executor?,
            };
        let baseline_executor = llvm.baseline().and_then(|baseline| Executor::new(&baseline, target, limits).ok());
        Ok(Some(Self {
            baseline_executor: baseline_executor.filter(|it| it.machine().layout == executor.machine().layout),
            shared: Arc::clone(shared),
            executor,
            baseline: BaselineJudge::new(shared.findings.toolchain(), shared.options.mutant_limits, None),
            last_run: Instant::now(),
            target: target.clone(),
            plain_target: plain_target.clone(),
            backend: backend.clone(),
            first_set: 0,
            waiting: Vec::new(),
            programs: 0,
            program_size: PROGRAM_SIZES[0],
            regressions: HashMap::new(),
            counts: Executed::default(),
            checked: Vec::new(),
        }))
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

    pub fn submit(&mut self, module: &Rc<Module>, unchecked: Vec<PatternId>, cell: Option<SweptCell>) {
        let effort = Effort { first_set: self.first_set, ..if unchecked.is_empty() { EFFORT } else { CLOSE_LOOK } };
        self.waiting.push(Submission { module: Rc::clone(module), unchecked, difference: None, cell, effort });
    }

    /// The inputs that have not been run, the oldest first, each with its unchecked patterns.
    pub fn waiting(&self) -> impl Iterator<Item = (&Rc<Module>, &[PatternId])> {
        self.waiting.iter().map(|it| (&it.module, &it.unchecked[..]))
    }

    /// For an input whose code differs from the baseline's.
    pub fn submit_lead(&mut self, module: &Rc<Module>, difference: u64) {
        if let Some(count) = self.regressions.get_mut(&difference).filter(|count| **count >= ENOUGH_REGRESSIONS) {
            *count += 1;
            if !count.is_multiple_of(REPEAT_PERIOD) {
                return;
            }
        }
        let effort = Effort { first_set: self.first_set, ..CLOSE_LOOK };
        let difference = Some(difference);
        self.waiting.push(Submission {
            module: Rc::clone(module),
            unchecked: Vec::new(),
            difference,
            cell: None,
            effort,
        });
    }

    /// Whether enough inputs are waiting for a program.
    pub fn is_due(&self) -> bool {
        let has_waited = self.shared.options.costing == Costing::Timed && self.last_run.elapsed() > LONGEST_WAIT;
        self.waiting.len() >= self.program_size || !self.waiting.is_empty() && has_waited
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
        let inputs = self.waiting.split_off(self.waiting.len().saturating_sub(most));
        let count = inputs.len();
        let steered = |Submission { module, effort, .. }: &Submission| {
            (steer(Module::clone(module), self.executor.machine()), module.definitions().count(), *effort)
        };
        let subjects = self.executor.subjects(inputs.iter().map(steered).collect())?;
        self.programs += 1;
        let check = if self.programs.is_multiple_of(APART_PERIOD) { Executor::check_apart } else { Executor::check };
        let verdicts = check(&mut self.executor, &subjects)?;
        let mut wrong = Vec::new();
        for ((subject, verdicts), input) in subjects.into_iter().zip(verdicts).zip(inputs) {
            if !input.unchecked.is_empty() && subject.is_checked_by(&verdicts) {
                self.checked.extend(input.unchecked);
            }
            verdicts.iter().for_each(|verdict| self.counts.count(verdict));
            if verdicts.iter().any(|verdict| matches!(verdict, FunctionVerdict::Wrong(_))) {
                wrong.push((subject, (verdicts, input.difference, input.cell)));
            } else if verdicts.iter().any(FunctionVerdict::agrees) {
                input.cell.inspect(|cell| cell.pass(Stage::Executed));
            }
        }
        if wrong.len() > MOST_UNRELATED.max(self.counts.agreed as usize) {
            wrong.sort_by_key(|(subject, _)| subject.module().size());
            wrong.truncate(if self.baseline_executor.is_some() { MOST_UNRELATED } else { 1 });
        }
        let (subjects, verdicts): (Vec<_>, Vec<_>) = wrong.into_iter().unzip();
        let on_baseline =
            self.baseline_executor.as_mut().map(|it| check(it, &subjects)).transpose()?.unwrap_or_default();
        for (number, (subject, (verdicts, difference, cell))) in subjects.iter().zip(verdicts).enumerate() {
            let is_right_there = on_baseline.get(number).is_some_and(|all| all.iter().all(FunctionVerdict::agrees));
            if let Some(difference) = difference.filter(|_| is_right_there) {
                *self.regressions.entry(difference).or_default() += 1;
            }
            for verdict in verdicts {
                self.record(subject.module(), verdict, is_right_there, cell.as_ref())?;
            }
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

    fn record(
        &mut self,
        module: &Module,
        verdict: FunctionVerdict,
        is_right_on_baseline: bool,
        cell: Option<&SweptCell>,
    ) -> Result<()> {
        let FunctionVerdict::Wrong(mismatch) = verdict else { return Ok(()) };
        let text = module.to_string();
        let report = execution::report(module, *mismatch, &self.target, &self.backend.name);
        cell.inspect(|cell| cell.fail(&report));
        let failure =
            Failure::new(text.as_bytes(), report, &self.target, &self.backend).varied_from(&self.plain_target);
        let failure =
            if is_right_on_baseline { self.baseline.as_regression(failure) } else { self.baseline.judge(failure)? };
        self.shared.findings.record(failure)
    }

    pub fn sleep(&mut self) {
        self.executor.rest();
        self.baseline_executor.iter_mut().for_each(Executor::rest);
        self.baseline.sleep();
    }
}
