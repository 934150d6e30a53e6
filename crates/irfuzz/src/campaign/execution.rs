//! Runs the inputs that compile, and steers the campaign towards those that have one right result.

use std::{rc::Rc, time::Instant};

use anyhow::Result;
use irfuzz_exec::{ARGUMENT_SETS, Effort, Error, Executor, Subject, Verdict};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Target};
use rand::RngExt;

use super::{Campaign, Common, Input, Source};
use crate::{examiner::Incident, findings::Sighting};

/// So many inputs make a program. Linking and starting it costs as much as compiling ten of them.
const PROGRAM_SIZE: usize = 128;
/// So many inputs are made in search of one that can be run. The last is compiled whatever it is.
const ATTEMPTS: usize = 12;
/// If more functions than this go wrong, and they are most of a program, then every call does. The smallest stands for all.
const MOST_UNRELATED: usize = 32;

const EFFORT: Effort = Effort { first_set: 0, tries: 24, runs: 6, fuel: 4000 };
/// Making another input is quicker than looking far for this one's arguments.
const SCREENING: Effort = Effort { tries: 6, runs: 1, ..EFFORT };

pub struct Execution {
    executor: Executor,
    target: Target,
    /// Where the inputs that are being made start among the sets of arguments.
    first_set: u32,
    /// The newest are the last.
    waiting: Vec<(Rc<Module>, u32)>,
}

impl Execution {
    /// There is none if the run does not execute, or cannot for this target.
    pub fn for_target(common: &Common, target: &Target) -> Result<Option<Self>> {
        // These inputs have been compiled in good time already, so only a harness can hang.
        let limits = Limits { time: common.options.mutant_limits.time / 4, ..common.options.mutant_limits };
        match common.options.execute.then(|| Executor::new(&common.llvm, target, limits)) {
            None | Some(Err(Error::Platform(_) | Error::Unusable { .. })) => Ok(None),
            Some(executor) => {
                Ok(Some(Self { executor: executor?, target: target.clone(), first_set: 0, waiting: Vec::new() }))
            }
        }
    }

    pub fn submit(&mut self, module: &Rc<Module>) {
        self.waiting.push((Rc::clone(module), self.first_set));
    }

    pub fn rest(&mut self) {
        self.executor.rest();
    }

    fn subject(&self, module: &Module, effort: Effort) -> Subject {
        let machine = self.executor.machine();
        Subject::new(irfuzz_exec::steer(module.clone(), machine), module.definitions().count(), machine, effort)
    }
}

impl Campaign<'_> {
    /// An input with no well-defined run counts as a failure, so that less of its kind is made.
    pub(super) fn make_runnable(&mut self, source: Source) -> Result<Option<Input>> {
        for _ in 1..ATTEMPTS {
            let input = self.make(source)?;
            let is_runnable = |it: &Execution, module| {
                it.subject(module, Effort { first_set: it.first_set, ..SCREENING }).is_runnable()
            };
            match (&self.execution, input) {
                (Some(execution), Some(input))
                    if source != Source::Offers && !is_runnable(execution, &input.module) =>
                {
                    self.stats.execution.get_or_insert_default().discarded += 1;
                    self.learn(input.origin, irfuzz_mutate::Verdict::Failed, &[]);
                }
                (_, input) => return Ok(input),
            }
        }
        self.make(source)
    }

    pub(super) fn execute_if_due(&mut self) -> Result<()> {
        let Some(execution) = &mut self.execution else { return Ok(()) };
        execution.first_set = self.rng.random_range(0..ARGUMENT_SETS);
        if execution.waiting.len() >= PROGRAM_SIZE { self.execute_waiting() } else { Ok(()) }
    }

    /// Makes one program. A resumed corpus waits behind the new inputs.
    pub(super) fn execute_waiting(&mut self) -> Result<()> {
        let Some(mut execution) = self.execution.take() else { return Ok(()) };
        let result = self.execute(&mut execution);
        self.execution = Some(execution);
        result
    }

    pub(super) fn execute(&mut self, execution: &mut Execution) -> Result<()> {
        let (started, inputs) =
            (Instant::now(), execution.waiting.split_off(execution.waiting.len().saturating_sub(2 * PROGRAM_SIZE)));
        let subjects: Vec<_> = inputs
            .iter()
            .map(|(module, first_set)| execution.subject(module, Effort { first_set: *first_set, ..EFFORT }))
            .collect();
        let (counts, backend) = (self.stats.execution.get_or_insert_default(), self.worker.backend());
        let (mut mismatches, mut agreed) = (Vec::new(), 0);
        for (subject, verdicts) in subjects.iter().zip(execution.executor.check(&subjects)?) {
            for verdict in verdicts {
                counts.count(&verdict);
                match verdict {
                    Verdict::Wrong(mismatch) => mismatches.push((subject.module(), mismatch)),
                    Verdict::Agrees(_) => agreed += 1,
                    Verdict::Skipped(_) => {}
                }
            }
        }
        if mismatches.len() > agreed.max(MOST_UNRELATED) {
            mismatches.sort_by_key(|(module, _)| module.size());
            mismatches.truncate(1);
        }
        for (module, mismatch) in mismatches {
            let (text, target) = (module.to_string(), &execution.target);
            let incident = Incident::of_wrong_code(module, *mismatch, target, &backend.name);
            let sighting = Sighting::of(text.as_bytes(), incident, target, backend);
            let is_varied = *target != self.post.target;
            self.common.findings.record(if is_varied { sighting.varied_from(&self.post.target) } else { sighting })?;
        }
        counts.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }
}
