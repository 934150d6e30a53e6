//! The progress of a long command. A terminal gets a bar, and a log gets a line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const LOG_PERIOD: Duration = Duration::from_secs(5);

/// Says yes once in each period.
pub struct Pace {
    period: Duration,
    last: Instant,
}

impl Pace {
    pub fn every(period: Duration) -> Self {
        Self { period, last: Instant::now() }
    }

    pub fn is_due(&mut self) -> bool {
        let is_due = self.last.elapsed() >= self.period;
        if is_due {
            self.last = Instant::now();
        }
        is_due
    }
}

pub struct Progress {
    bar: ProgressBar,
    pace: Pace,
}

impl Progress {
    pub fn new(task: &str, steps: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left").expect("it is valid");
        let bar = ProgressBar::new(steps as u64).with_style(style).with_message(task.to_owned());
        Self { bar: bar.with_finish(ProgressFinish::AndClear), pace: Pace::every(LOG_PERIOD) }
    }

    /// Counts a step that is about to be taken.
    pub fn step(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.pace.is_due() {
            eprintln!("{}: {} of {}", self.bar.message(), self.bar.position(), self.bar.length().unwrap_or_default());
        }
    }

    /// Prints a line that stays.
    pub fn note(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{line}"));
    }
}
