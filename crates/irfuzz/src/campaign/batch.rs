//! Compiles many inputs as one module, and takes it apart again when it fails or covers something new.

use std::{mem, rc::Rc, time::Instant};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Capability, Coverage, Ending, Failure, Limits, Outcome, Run, Trace};
use irfuzz_mutate::{Aim, Choice, Verdict};
use rand::RngExt;

use super::{Campaign, Feedback};
use crate::{coverage::Gain, store, view};

/// Without feedback, this share of the inputs become parents.
const BLIND_SHARE: f64 = 0.02;

/// This share of the inputs that cover nothing new go to the further oracles too.
const AUDITED_SHARE: f64 = 0.05;

/// In a batch, a function gets this part of the time that makes it a hang.
const HASTE: u32 = 12;
/// At most this share of the time goes to finding out whether a slow function finishes. One that hangs will recur.
const SLOW_SHARE: f64 = 0.04;

pub struct Input {
    pub module: Module,
    pub origin: Origin,
}

pub enum Origin {
    Mutated(Vec<Choice>),
    Aimed(Aim),
    Offered { may_need_other_cpu: bool },
}

impl Input {
    fn is_excused(&self, entries: &[u32]) -> bool {
        match &self.origin {
            Origin::Mutated(_) => false,
            Origin::Aimed(aim) => aim.excuses_failure(entries),
            Origin::Offered { may_need_other_cpu } => *may_need_other_cpu,
        }
    }
}

/// Joins the traces of the functions of each module, in a module that was linked from them.
pub fn traces_of<'a>(modules: impl Iterator<Item = &'a Module>, coverage: &mut Coverage) -> Vec<Trace> {
    let mut functions = mem::take(&mut coverage.functions).into_iter();
    let join = |mut all: Trace, next: Trace| {
        all.blocks.extend(next.blocks);
        all.entries.extend(next.entries);
        all.time += next.time;
        all
    };
    modules
        .map(|module| functions.by_ref().take(module.definitions().count()).reduce(join).unwrap_or_default())
        .collect()
}

impl Campaign<'_> {
    pub(super) fn try_batch(&mut self, inputs: Vec<Input>) -> Result<()> {
        let can_batch = self.worker.backend().has(Capability::Batches);
        let (together, alone): (Vec<_>, Vec<_>) =
            inputs.into_iter().partition(|input| can_batch && input.module.is_linkable());
        self.compile(together)?;
        alone.into_iter().try_for_each(|input| self.compile(vec![input]).map(drop))
    }

    /// Settles each of the inputs, and says whether any of them failed.
    fn compile(&mut self, mut inputs: Vec<Input>) -> Result<bool> {
        if inputs.is_empty() {
            return Ok(false);
        }
        let text = Module::link(inputs.iter().map(|input| &input.module)).to_string();
        // The suspect of a slow batch gets the full time afterwards.
        let limits = self.common.options.mutant_limits;
        self.worker.limits = Limits { time: limits.time / if inputs.len() > 1 { HASTE } else { 1 }, ..limits };
        let Run { outcome, mut coverage } = self.worker.compile(text.as_bytes())?;
        let traces = traces_of(inputs.iter().map(|input| &input.module), &mut coverage);
        if let Outcome::Done(()) = outcome {
            return self.reap(inputs, &traces, &coverage.module, &text).map(|()| false);
        }
        if inputs.len() == 1 {
            return self.blame(inputs.remove(0), &traces[0], &outcome, &text).map(|()| true);
        }

        let mut owners =
            inputs.iter().enumerate().flat_map(|(number, input)| input.module.definitions().map(move |_| number));
        let suspect = coverage.last_function.and_then(|function| owners.nth(function));
        drop(owners);
        let has_failed = match (suspect, &outcome) {
            (Some(number), Outcome::Failed(failure)) => {
                // Those that LLVM has not seen go first, so that another failure does not waste the work on the others.
                let mut again = inputs.split_off(number + 1);
                let has_failed = self.examine(inputs.remove(number), &traces[number], failure)?;
                again.extend(
                    inputs.into_iter().zip(&traces).filter_map(|(input, trace)| self.unless_dull(input, trace)),
                );
                has_failed | self.compile(again)?
            }
            _ => {
                let rest = inputs.split_off(inputs.len() / 2);
                self.compile(inputs)? | self.compile(rest)?
            }
        };
        match outcome {
            _ if has_failed => {}
            // It takes more than one of the functions.
            Outcome::Failed(failure) if !is_over_limit(&failure) => self.record(text.as_bytes(), &failure)?,
            Outcome::Invalid(message) => self.own_up(&text, &message)?,
            _ => {}
        }
        Ok(has_failed)
    }

    /// An input that was selected before its batch failed, and reached nothing new, needs no second try.
    fn unless_dull(&mut self, input: Input, trace: &Trace) -> Option<Input> {
        if trace.entries.is_empty() || self.covered.lacks(trace) || self.common.options.feedback == Feedback::None {
            return Some(input);
        }
        self.reward(&input.origin, trace, Gain::default());
        self.learn(input.origin, Verdict::NothingNew, &trace.entries);
        None
    }

    /// The input that LLVM was working on is compiled alone, unless that could add nothing to the findings.
    fn examine(&mut self, suspect: Input, trace: &Trace, failure: &Failure) -> Result<bool> {
        if is_over_limit(failure) {
            if self.slow_time > self.elapsed().mul_f64(SLOW_SHARE) {
                self.harvest.failed += 1;
                self.learn(suspect.origin, Verdict::Failed, &[]);
                return Ok(true);
            }
            let started = Instant::now();
            return self.compile(vec![suspect]).inspect(|_| self.slow_time += started.elapsed());
        }
        let text = suspect.module.to_string();
        if suspect.is_excused(&trace.entries) || self.common.findings.knows(&self.sighting(text.as_bytes(), failure)) {
            return self.blame(suspect, trace, &Outcome::Failed(failure.clone()), &text).map(|()| true);
        }
        self.compile(vec![suspect])
    }

    fn blame(&mut self, input: Input, trace: &Trace, outcome: &Outcome, text: &str) -> Result<()> {
        match outcome {
            _ if input.is_excused(&trace.entries) => self.stats.refused += 1,
            Outcome::Failed(failure) => {
                self.stats.failures += 1;
                self.record(text.as_bytes(), failure)?;
            }
            Outcome::Invalid(message) => self.own_up(text, message)?,
            Outcome::Done(()) => {}
        }
        self.harvest.failed += 1;
        self.learn(input.origin, Verdict::Failed, &[]);
        Ok(())
    }

    /// Keeps the inputs that covered something new, in one file. That is the whole batch if a third of them did, or if
    /// the work on the module as a whole did, since there is no telling which input earned that.
    fn reap(&mut self, inputs: Vec<Input>, traces: &[Trace], whole: &Trace, text: &str) -> Result<()> {
        let (is_alone, mut earners) = (inputs.len() == 1, Vec::new());
        let (is_whole_new, feedback) = (self.covered.add(whole).is_any(), self.common.options.feedback);
        for (Input { module, origin }, trace) in inputs.into_iter().zip(traces) {
            let (module, gain) = (Rc::new(module), self.covered.add(trace));
            let is_parent = match feedback {
                Feedback::None => self.rng.random_bool(BLIND_SHARE),
                _ => feedback.sees(gain).is_any() || is_alone && is_whole_new,
            };
            self.reward(&origin, trace, gain);
            self.observe(&module, trace);
            self.execution.iter_mut().for_each(|it| it.submit(&module));
            if gain.is_any() || self.rng.random_bool(AUDITED_SHARE) {
                self.chores.submit(&module, gain.is_any());
            }
            self.learn(origin, if is_parent { Verdict::NewCoverage } else { Verdict::NothingNew }, &trace.entries);
            self.harvest.found += u64::from(is_parent);
            self.harvest.worth += gain.worth();
            if is_parent {
                self.add_parent(&module, trace, gain)?;
            }
            earners.extend(gain.is_any().then_some((module, trace)));
        }
        match earners.len() {
            count if is_whole_new || 3 * count >= traces.len() => self.save_to_corpus(text)?,
            0 => {}
            _ => self.save_part(&Module::link(earners.iter().map(|(module, _)| module.as_ref())).to_string(), text)?,
        }
        earners.iter().for_each(|(module, trace)| self.tell_twins(Some(module), trace));
        if is_whole_new {
            self.tell_twins(None, whole);
        }
        Ok(())
    }

    /// One function can hide a failure in the next, and every file of the corpus must compile.
    fn save_part(&mut self, part: &str, whole: &str) -> Result<()> {
        let Run { outcome, coverage } = self.worker.compile(part.as_bytes())?;
        match outcome {
            Outcome::Done(()) => {
                coverage.traces().for_each(|trace| _ = self.covered.add(trace));
                return self.save_to_corpus(part);
            }
            Outcome::Failed(failure) if !is_over_limit(&failure) => self.record(part.as_bytes(), &failure)?,
            _ => {}
        }
        self.save_to_corpus(whole)
    }

    /// A mutant must be valid, so one that is not is our bug and not LLVM's. The first is saved for a report.
    fn own_up(&mut self, text: &str, message: &str) -> Result<()> {
        self.stats.invalid += 1;
        if self.stats.invalid == 1 {
            let path = self.post.store.path().join("invalid.ll");
            store::write(&path, text)?;
            let cause = message.lines().next().unwrap_or_default();
            view::note(&format!("warning: LLVM rejects {}, which is a bug in irfuzz: {cause}", path.display()));
        }
        Ok(())
    }
}

fn is_over_limit(failure: &Failure) -> bool {
    matches!(failure.ending, Ending::OutOfTime | Ending::OutOfMemory)
}
