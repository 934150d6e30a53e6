//! Gives the examination of findings its part of `--triage-share`, and more when a finding cannot wait.

use std::time::Duration;

use anyhow::Result;
use irfuzz_llvm::Llvm;
use irfuzz_triage::Class;

use super::Stage;
use crate::{Shared, examinations::Queue, scheduler::Scheduler, state::State, weights::share};

/// Near the end of a run, findings are examined whatever their share, so that few are left when the time is up. That
/// last stretch is this part of the run's time so far, up to a limit.
const CATCH_UP_SHARE: f64 = 0.15;
const LONGEST_CATCH_UP: Duration = Duration::from_secs(180);
/// If the pending findings need all the time that is left, they get nearly all of it: this many slices in each step. The time
/// left must be less than this many times the run's time so far.
const SLICES_WHEN_BEHIND: usize = 25;
const LONGEST_SPRINT: u32 = 2;
/// The findings are taken to need this many times their predicted time. The quick ones are examined first, and more keep coming.
const BACKLOG_MARGIN: u32 = 2;

/// Holds the account of the samples that get only spare time.
#[derive(Default)]
pub struct FindingExaminer(Scheduler<Queue>);

/// Works on a hang that has begun, or that must begin if it is to be settled in this run.
struct HangExaminer;

pub fn start(_: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    Ok((state.shared.options.triage_share > 0.0).then(|| Box::new(FindingExaminer::default()) as _))
}

pub fn start_hangs(_: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    Ok((state.shared.options.triage_share > 0.0).then(|| Box::new(HangExaminer) as _))
}

fn is_quick(class: &Class) -> bool {
    !class.is_runaway()
}

fn is_ending(State { shared, .. }: &State) -> bool {
    shared.countdown.left() < shared.countdown.elapsed().mul_f64(CATCH_UP_SHARE).min(LONGEST_CATCH_UP)
}

fn is_behind(State { shared, .. }: &State) -> bool {
    let needed = BACKLOG_MARGIN * shared.examinations.backlog(&shared.findings);
    shared.countdown.left() < needed.min(LONGEST_SPRINT * shared.countdown.elapsed())
}

impl Stage for FindingExaminer {
    fn share(&self, state: &State) -> f64 {
        let cannot_wait = is_ending(state) || is_behind(state) || state.shared.findings.awaits_first_regression();
        let part =
            if state.shared.findings.pending(is_quick) > 0 { share::PENDING_PART } else { share::EXAMINATION_PART };
        if cannot_wait { share::UNLIMITED } else { state.shared.options.triage_share * part }
    }

    fn step(&mut self, state: &mut State) -> Result<bool> {
        for _ in 1..SLICES_WHEN_BEHIND {
            if is_behind(state) && !state.shared.countdown.is_stopped() {
                let Shared { findings, examinations, countdown, .. } = &*state.shared;
                examinations.run_urgent_slice(findings, countdown.left())?;
                examinations.run_slice(findings, false)?;
            }
        }
        let Shared { options, findings, examinations, .. } = &*state.shared;
        let has_spare =
            !findings.awaits_first_regression() && (is_ending(state) || self.0.is_due(Queue::Spare, state.elapsed));
        let started = options.clock.now();
        let queue = examinations.run_slice(findings, has_spare)?;
        if queue == Some(Queue::Spare) {
            self.0.charge(Queue::Spare, options.clock.since(started), options.triage_share * share::SPARE_PART);
        }
        Ok(queue.is_some())
    }
}

impl Stage for HangExaminer {
    fn share(&self, _: &State) -> f64 {
        share::UNLIMITED
    }

    fn step(&mut self, State { shared, .. }: &mut State) -> Result<bool> {
        shared.examinations.run_urgent_slice(&shared.findings, shared.countdown.left())
    }
}
