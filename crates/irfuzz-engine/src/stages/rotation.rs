//! Shows each batch to the stages of a campaign, and gives them their shares of its time.

use std::{mem, time::Duration};

use anyhow::Result;

use super::stage::{CompiledBatch, Stage};
use crate::{scheduler::Scheduler, state::State};

pub struct Stages {
    pub all: Vec<Box<dyn Stage>>,
    scheduler: Scheduler<usize>,
}

impl Stages {
    pub fn new(all: Vec<Box<dyn Stage>>) -> Self {
        Self { all, scheduler: Scheduler::default() }
    }

    pub fn show(&mut self, batch: &CompiledBatch, state: &mut State) -> Result<()> {
        self.all.iter_mut().try_for_each(|stage| stage.see(batch, state))?;
        self.show_flagged(state)
    }

    fn show_flagged(&mut self, state: &mut State) -> Result<()> {
        for mut flagged in state.focus.iter_mut().flat_map(|focus| mem::take(&mut focus.flagged)) {
            self.all.iter_mut().for_each(|stage| stage.see_flagged(&mut flagged));
            flagged.fix.into_iter().try_for_each(|fix| fix.record(state.shared.fixed.as_ref()))?;
        }
        Ok(())
    }

    /// Gives a step to each stage that has had less than its share. It gets more until they have taken `batch_time`,
    /// since it would fall behind after a slow batch.
    pub fn step(&mut self, batch_time: Duration, state: &mut State) -> Result<()> {
        for number in 0..self.all.len() {
            let started = state.elapsed;
            while self.step_if_due(number, state)? && state.elapsed - started < batch_time {}
        }
        Ok(())
    }

    fn step_if_due(&mut self, number: usize, state: &mut State) -> Result<bool> {
        let share = self.all[number].share(state);
        if share == 0.0 || share.is_finite() && !self.scheduler.is_due(number, state.elapsed) {
            return Ok(false);
        }
        let started = state.clock().now();
        let has_worked = self.all[number].step(state)?;
        let time = state.clock().since(started);
        self.scheduler.charge(number, time, share);
        state.elapsed += time;
        self.show_flagged(state).map(|()| has_worked)
    }
}
