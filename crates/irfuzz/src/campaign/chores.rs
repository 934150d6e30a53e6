//! What a campaign does besides fuzzing, within a share of its time: it examines findings, and puts inputs that
//! compiled before further *oracles*. A release build has no assertions, so much goes unnoticed without those.

use std::{
    collections::VecDeque,
    rc::Rc,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, SetupError, Target, Worker, WorkerError};

use super::Campaign;
use crate::triage::Diagnosis;

/// A hang is confirmed with so many times the limit of a mutant.
const HANG_FACTOR: u32 = 10;
/// The longest that one reduction may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// What is spent at the end on the findings that are still waiting.
const GRACE: Duration = Duration::from_secs(5);
const AUDIT_BATCH: usize = 16;
const LONGEST_BACKLOG: usize = 100_000;

pub struct Chores {
    llvm: Llvm,
    /// Of the campaign's time. A third of it is for the oracles.
    share: f64,
    examining: Duration,
    auditing: Duration,
    /// Started at the first audit.
    oracles: Option<Vec<(Target, Worker)>>,
    backlog: VecDeque<Rc<Module>>,
}

impl Chores {
    pub fn new(llvm: Llvm, share: f64) -> Self {
        Self {
            llvm,
            share,
            examining: Duration::ZERO,
            auditing: Duration::ZERO,
            oracles: None,
            backlog: VecDeque::new(),
        }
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

    /// Those that the target does not use already, and that the backend has: not all can write or read objects.
    fn start_oracles(&self, target: &Target, limits: Limits) -> Result<Vec<(Target, Worker)>> {
        let with_output = |emit| Target { emit, verify_machine_code: false, ..target.clone() };
        let mut oracles = Vec::new();
        for oracle in [
            Target { verify_machine_code: true, ..target.clone() },
            with_output(Emit::Object),
            with_output(Emit::Reassembled),
        ] {
            match (oracle != *target).then(|| Worker::start(&self.llvm, &oracle, Instrumentation::Off)) {
                None | Some(Err(WorkerError::Setup(SetupError::Unusable { .. } | SetupError::NoGlobalIsel { .. }))) => {
                }
                Some(worker) => oracles.push((oracle, worker?)),
            }
        }
        oracles.iter_mut().for_each(|(_, worker)| worker.limits = limits);
        Ok(oracles)
    }
}

impl Campaign {
    pub(super) fn do_chores(&mut self) -> Result<()> {
        let third = self.started.elapsed().mul_f64(self.chores.share / 3.0);
        while !self.is_over() && self.examine_one((2 * third).saturating_sub(self.chores.examining))? {}
        if self.chores.auditing < third && !self.chores.backlog.is_empty() {
            let started = Instant::now();
            self.audit()?;
            self.chores.auditing += started.elapsed();
        }
        Ok(())
    }

    pub(super) fn finish_chores(&mut self) -> Result<()> {
        let (started, has_time) = (Instant::now(), self.chores.share > 0.0);
        while has_time
            && !self.budget.interrupted.load(Ordering::Relaxed)
            && self.examine_one(GRACE.saturating_sub(started.elapsed()))?
        {}
        Ok(())
    }

    /// Says whether there was one that could be begun with this much time in hand.
    fn examine_one(&mut self, credit: Duration) -> Result<bool> {
        let limits = Limits { time: self.limits.time * HANG_FACTOR, ..self.limits };
        let next = self
            .findings
            .next_waiting()
            .filter(|(_, class)| credit > if class.is_runaway() { limits.time } else { Duration::ZERO });
        let Some((id, _)) = next else { return Ok(false) };
        let started = Instant::now();
        self.findings.examine(&id, &self.chores.llvm, limits, PATIENCE)?;
        self.chores.examining += started.elapsed();
        Ok(true)
    }

    /// The reducer finds which function of a batch an oracle objects to.
    fn audit(&mut self) -> Result<()> {
        let chores = &mut self.chores;
        let count = chores.backlog.iter().take(AUDIT_BATCH).take_while(|module| module.is_linkable()).count().max(1);
        let modules: Vec<_> = chores.backlog.drain(..count).collect();
        let text = Module::link(modules.iter().map(Rc::as_ref)).to_string();
        if chores.oracles.is_none() {
            chores.oracles = Some(chores.start_oracles(&self.target, self.limits)?);
        }
        for (target, worker) in chores.oracles.iter_mut().flatten() {
            // The verifier is slow, so a limit that it breaks says nothing.
            if let Outcome::Failed(failure) = worker.compile(text.as_bytes())?.outcome
                && !Diagnosis::of(&failure).class.is_runaway()
            {
                self.findings.record(text.as_bytes(), &failure, target)?;
            }
        }
        self.stats.audited += count as u64;
        Ok(())
    }
}
