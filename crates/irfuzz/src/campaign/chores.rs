//! What a campaign does besides fuzzing, within a share of its time: it examines findings, and puts inputs that
//! compiled before further *oracles*. A release build has no assertions, so much goes unnoticed without those.

use std::{
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Outcome, Target, Worker, WorkerError};

use super::{Campaign, Common};
use crate::{
    findings::Sighting,
    triage::{Class, Diagnosis},
};

/// A hang is confirmed with so many times the limit of a mutant.
const HANG_FACTOR: u32 = 10;
/// The longest that one reduction may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// What is spent at the end on the findings that are still waiting.
const GRACE: Duration = Duration::from_secs(5);
const AUDIT_BATCH: usize = 16;
const LONGEST_BACKLOG: usize = 10_000;

#[derive(Default)]
pub struct Chores {
    examining: Duration,
    auditing: Duration,
    /// Found at the first audit.
    oracles: Option<Oracles>,
    backlog: VecDeque<Rc<Module>>,
}

/// Those that the target does not use already, and that the backend has.
struct Oracles {
    /// The machine verifier is an option of a whole process.
    verifier: Option<Worker>,
    outputs: Vec<Emit>,
}

impl Chores {
    pub fn worker(&mut self) -> Option<&mut Worker> {
        self.oracles.as_mut()?.verifier.as_mut()
    }

    /// Puts an input in line for the oracles. One with new coverage goes before the others.
    pub fn submit(&mut self, module: &Rc<Module>, is_new: bool) {
        if is_new {
            self.backlog.push_front(Rc::clone(module))
        } else {
            self.backlog.push_back(Rc::clone(module))
        }
        self.backlog.truncate(LONGEST_BACKLOG);
    }
}

/// Spends a little more time on the findings that are still waiting.
pub fn finish_examinations(common: &Common) -> Result<()> {
    let (started, has_time) = (Instant::now(), common.options.triage_share > 0.0);
    while has_time && !common.clock.is_stopped() && examine_one(common, GRACE.saturating_sub(started.elapsed()))? {}
    Ok(())
}

/// Says whether there was one that could be begun with this much time in hand.
fn examine_one(common: &Common, credit: Duration) -> Result<bool> {
    let short = common.options.mutant_limits;
    let limits = Limits { time: short.time * HANG_FACTOR, ..short };
    // Without `--execute` there may be no emulator.
    let allows = |class: Class| {
        if class == Class::WrongCode { common.options.execute } else { !class.is_runaway() || credit > limits.time }
    };
    Ok(!credit.is_zero() && common.findings.examine_next(&common.llvm, limits, Some(PATIENCE), allows)?)
}

impl Campaign<'_> {
    /// A third of the share is for the oracles.
    pub(super) fn do_chores(&mut self) -> Result<()> {
        let (third, clock) = (self.elapsed().mul_f64(self.common.options.triage_share / 3.0), &self.common.clock);
        while !clock.is_over() {
            let started = Instant::now();
            if !examine_one(self.common, (2 * third).saturating_sub(self.chores.examining).min(clock.left()))? {
                break;
            }
            self.chores.examining += started.elapsed();
        }
        if self.chores.auditing < third && !self.chores.backlog.is_empty() {
            let started = Instant::now();
            self.audit()?;
            self.chores.auditing += started.elapsed();
        }
        Ok(())
    }

    fn with_verifier(&self) -> Target {
        Target { verify_machine_code: true, ..self.post.target.clone() }
    }

    fn find_oracles(&mut self) -> Result<Oracles> {
        let start = || Worker::start(&self.common.llvm, &self.with_verifier(), Instrumentation::Off);
        let verifier = match (!self.post.target.verify_machine_code).then(start) {
            Some(Err(WorkerError::Setup(_))) => None,
            started => started.transpose()?,
        };
        let mut outputs = Vec::new();
        for emit in [Emit::Object, Emit::Reassembled] {
            outputs.extend((emit != self.post.target.emit && self.plain.can_emit(emit)?).then_some(emit));
        }
        Ok(Oracles { verifier, outputs })
    }

    /// The reducer finds which function of a batch an oracle objects to.
    fn audit(&mut self) -> Result<()> {
        let backlog = &mut self.chores.backlog;
        let count = backlog.iter().take(AUDIT_BATCH).take_while(|module| module.is_linkable()).count().max(1);
        let modules: Vec<_> = backlog.drain(..count).collect();
        let text = Module::link(modules.iter().map(Rc::as_ref)).to_string();
        let mut oracles = self.chores.oracles.take().map_or_else(|| self.find_oracles(), Ok)?;
        let Common { options, findings, .. } = self.common;
        let consult = |worker: &mut Worker, target: Target| {
            let usual_limits = std::mem::replace(&mut worker.limits, options.mutant_limits);
            let outcome = worker.compile_to(text.as_bytes(), target.emit)?.outcome;
            worker.limits = usual_limits;
            match outcome {
                // The verifier is slow, so a limit that it breaks says nothing.
                Outcome::Failed(failure) if !Diagnosis::of(&failure).class.is_runaway() => {
                    findings.record(Sighting::new(text.as_bytes(), &failure, &target, worker.backend()))
                }
                _ => Ok(()),
            }
        };
        oracles.verifier.iter_mut().try_for_each(|worker| consult(worker, self.with_verifier()))?;
        oracles
            .outputs
            .iter()
            .try_for_each(|&emit| consult(&mut self.plain, Target { emit, ..self.post.target.clone() }))?;
        self.chores.oracles = Some(oracles);
        self.stats.audited += count as u64;
        Ok(())
    }
}
