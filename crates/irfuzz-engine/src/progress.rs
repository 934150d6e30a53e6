//! Logs the progress of a long task, as events with the fields `task`, `step` and `steps`. The last has no `step`.

use tracing::info;

pub struct Progress {
    task: &'static str,
    step: u64,
    steps: u64,
}

impl Progress {
    pub fn new(task: &'static str, steps: usize) -> Self {
        Self { task, step: 0, steps: steps as u64 }
    }

    /// Counts a step that is about to be taken.
    pub fn step(&mut self) {
        self.step += 1;
        info!(task = self.task, step = self.step, steps = self.steps);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        info!(task = self.task, steps = self.steps);
    }
}
