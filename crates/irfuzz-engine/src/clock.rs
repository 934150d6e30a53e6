//! Time: when a run is over, and how long a campaign has worked.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Says when a run is over. It starts when the first target is ready.
pub struct Clock {
    pub time: Option<Duration>,
    stop: Arc<AtomicBool>,
    started: OnceLock<Instant>,
}

impl Clock {
    pub fn new(time: Option<Duration>, stop: Arc<AtomicBool>) -> Self {
        Self { time, stop, started: OnceLock::new() }
    }

    pub fn start(&self) {
        self.started.get_or_init(Instant::now);
    }

    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.get().map_or(Duration::ZERO, Instant::elapsed)
    }

    pub fn left(&self) -> Duration {
        self.time.map_or(Duration::MAX, |time| time.saturating_sub(self.elapsed()))
    }

    pub fn is_over(&self) -> bool {
        self.is_stopped() || self.started.get().is_some() && self.left().is_zero()
    }
}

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

/// Adds up the time between each `start` and `stop`.
#[derive(Default)]
pub(crate) struct Stopwatch {
    earlier: Duration,
    started: Option<Instant>,
}

impl Stopwatch {
    pub fn start(&mut self) {
        self.started = Some(Instant::now());
    }

    pub fn stop(&mut self) {
        *self = Self { earlier: self.elapsed(), started: None };
    }

    pub fn elapsed(&self) -> Duration {
        self.earlier + self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }
}

/// Such as `1m 30s`.
pub fn whole_seconds(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}
