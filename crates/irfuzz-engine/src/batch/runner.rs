//! The batch runner. It gives one outcome at a time, so that its caller can count each input as it is settled.

use std::{borrow::Borrow, mem};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Coverage, Trace};
use irfuzz_triage::{Report, Signature, Verdict};

use super::{BatchCompiler, BatchResult};

pub enum BatchOutcome<T> {
    /// These inputs compiled as one module, whose text this is. `overhead` is the work on that module as a whole.
    Passed { inputs: Vec<(T, Trace)>, overhead: Trace, text: String, output: Vec<u8> },
    /// This input fails, is not valid IR, or could not be judged.
    Failed { input: T, trace: Trace, text: String, verdict: Verdict },
    /// No input fails in this way alone, so the whole batch is the reproducer. Its inputs have had their own outcomes.
    FailedTogether { text: String, verdict: Verdict },
    /// LLVM had selected this input's instructions before the batch failed, and a second try was not wanted.
    NotRetried { input: T, trace: Trace },
    /// This input was a suspect, and was not wanted enough to be compiled alone.
    Dropped { input: T, text: String, report: Box<Report> },
}

/// Lets a caller skip compilations that would tell it nothing new.
pub trait Shortcuts<T> {
    /// Whether an input that reached this much before its batch failed must be compiled again.
    fn needs_retry(&self, _trace: &Trace) -> bool {
        true
    }

    /// `report` is on the batch, and `text` is the suspect alone.
    fn on_suspect(&self, _suspect: &T, _trace: &Trace, _text: &str, _report: &Report) -> SuspectAction {
        SuspectAction::CompileAlone
    }
}

pub enum SuspectAction {
    CompileAlone,
    /// Take the batch's failure for the suspect's own.
    Blame,
    Drop,
}

pub struct NoShortcuts;

impl<T> Shortcuts<T> for NoShortcuts {}

pub struct BatchRunner<T> {
    /// The last is done first.
    tasks: Vec<Task<T>>,
    /// For each failure that has been given as an outcome, its signature, or nothing if it has no report.
    failures: Vec<Option<Signature>>,
}

enum Task<T> {
    Compile(Vec<T>),
    Suspect {
        input: T,
        trace: Trace,
        report: Box<Report>,
    },
    /// Reports a failed batch as a whole, unless its parts have explained it.
    Conclude {
        text: String,
        verdict: Verdict,
        evidence: Explanation,
    },
    Give(BatchOutcome<T>),
}

/// What would explain a failed batch.
enum Explanation {
    /// A failure with the batch's signature.
    SameFailure,
    /// That, or any failure of its suspect. The suspect is settled last, so this notes the count of failures before it.
    Suspect { failures_before: usize },
}

impl<T: Borrow<Module>> BatchRunner<T> {
    /// Inputs that can be linked are compiled together, in the order of their first ones.
    pub fn new(inputs: impl IntoIterator<Item = T>, compiler: &impl BatchCompiler) -> Self {
        let mut batches: Vec<(_, Vec<T>)> = Vec::new();
        for input in inputs {
            let group = input.borrow().link_group().filter(|_| compiler.takes_batches());
            match batches.iter_mut().find(|(other, _)| group.is_some() && *other == group) {
                Some((_, batch)) => batch.push(input),
                None => batches.push((group, vec![input])),
            }
        }
        Self { tasks: batches.into_iter().rev().map(|(_, batch)| Task::Compile(batch)).collect(), failures: Vec::new() }
    }

    /// The next outcome, or `None` once every input is settled.
    pub fn next(
        &mut self,
        compiler: &mut impl BatchCompiler,
        shortcuts: &impl Shortcuts<T>,
    ) -> Result<Option<BatchOutcome<T>>> {
        while let Some(task) = self.tasks.pop() {
            let outcome = match task {
                Task::Compile(inputs) if inputs.is_empty() => None,
                Task::Compile(inputs) => self.compile(inputs, compiler, shortcuts)?,
                Task::Suspect { input, trace, report } => self.isolate(input, trace, report, shortcuts),
                Task::Conclude { text, verdict, evidence } => {
                    (!self.is_explained(&verdict, &evidence)).then_some(BatchOutcome::FailedTogether { text, verdict })
                }
                Task::Give(outcome) => Some(outcome),
            };
            if let Some(BatchOutcome::Failed { verdict, .. } | BatchOutcome::FailedTogether { verdict, .. }) = &outcome
            {
                self.failures.push(signature_of(verdict));
            }
            if outcome.is_some() {
                return Ok(outcome);
            }
        }
        Ok(None)
    }

    fn compile(
        &mut self,
        mut inputs: Vec<T>,
        compiler: &mut impl BatchCompiler,
        shortcuts: &impl Shortcuts<T>,
    ) -> Result<Option<BatchOutcome<T>>> {
        let linked = Module::link(inputs.iter().map(T::borrow));
        let text = linked.to_string();
        let BatchResult { verdict, mut coverage, output } = compiler.compile(&text, inputs.len())?;
        let mut traces = traces_of(inputs.iter().map(T::borrow), &mut coverage);
        if matches!(verdict, Verdict::Passes) {
            let inputs = inputs.into_iter().zip(traces).collect();
            return Ok(Some(BatchOutcome::Passed { inputs, overhead: coverage.module, text, output }));
        }
        if inputs.len() == 1 {
            return Ok(Some(BatchOutcome::Failed { input: inputs.remove(0), trace: traces.remove(0), text, verdict }));
        }

        let suspect = verdict.report().and_then(|report| {
            let named = || linked.definitions().position(|it| Some(it.name.as_str()) == report.ir_function.as_deref());
            Some((owner(&inputs, coverage.last_function.or_else(named)?)?, report.clone().into()))
        });
        self.tasks.push(Task::Conclude { text, verdict, evidence: Explanation::SameFailure });
        let Some((position, report)) = suspect else {
            let second_half = inputs.split_off(inputs.len() / 2);
            self.tasks.extend([second_half, inputs].map(Task::Compile));
            return Ok(None);
        };

        // The inputs that LLVM has not seen go first, so that another failure does not waste the work on the others.
        let mut again = inputs.split_off(position + 1);
        self.tasks.push(Task::Suspect { input: inputs.remove(position), trace: traces.remove(position), report });
        let mut settled = Vec::new();
        for (input, trace) in inputs.into_iter().zip(traces) {
            if shortcuts.needs_retry(&trace) {
                again.push(input);
            } else {
                settled.push(Task::Give(BatchOutcome::NotRetried { input, trace }));
            }
        }
        self.tasks.push(Task::Compile(again));
        self.tasks.extend(settled);
        Ok(None)
    }

    fn isolate(
        &mut self,
        input: T,
        trace: Trace,
        report: Box<Report>,
        shortcuts: &impl Shortcuts<T>,
    ) -> Option<BatchOutcome<T>> {
        if let Some(Task::Conclude { evidence, .. }) = self.tasks.last_mut() {
            *evidence = Explanation::Suspect { failures_before: self.failures.len() };
        }
        let text = input.borrow().to_string();
        match shortcuts.on_suspect(&input, &trace, &text, &report) {
            SuspectAction::Blame => Some(BatchOutcome::Failed { input, trace, text, verdict: Verdict::Fails(report) }),
            SuspectAction::Drop => Some(BatchOutcome::Dropped { input, text, report }),
            SuspectAction::CompileAlone => {
                self.tasks.push(Task::Compile(vec![input]));
                None
            }
        }
    }

    /// A batch that broke a limit needs no explanation, since its inputs may each be fast enough.
    fn is_explained(&self, verdict: &Verdict, evidence: &Explanation) -> bool {
        verdict.report().is_some_and(|report| report.class.is_runaway())
            || self.failures.contains(&signature_of(verdict))
            || matches!(evidence, Explanation::Suspect { failures_before } if self.failures.len() > *failures_before)
    }
}

fn signature_of(verdict: &Verdict) -> Option<Signature> {
    verdict.report().map(|report| report.signature.clone())
}

/// The position of the input that has this definition of the linked module.
fn owner(inputs: &[impl Borrow<Module>], definition: usize) -> Option<usize> {
    let owners = inputs.iter().enumerate().flat_map(|(at, input)| input.borrow().definitions().map(move |_| at));
    owners.into_iter().nth(definition)
}

/// Takes the traces of the functions out of a linked module's coverage, and joins those of each of its parts.
pub fn traces_of<'a>(parts: impl Iterator<Item = &'a Module>, coverage: &mut Coverage) -> Vec<Trace> {
    let mut functions = mem::take(&mut coverage.functions).into_iter();
    let join = |mut all: Trace, next: Trace| {
        all.blocks.extend(next.blocks);
        all.entries.extend(next.entries);
        all.time += next.time;
        all
    };
    parts.map(|part| functions.by_ref().take(part.definitions().count()).reduce(join).unwrap_or_default()).collect()
}
