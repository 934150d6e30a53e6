//! Real time: when a run is over, and when its status is due.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Says when a run is over. It starts when the first target is ready.
pub struct Countdown {
    pub time: Option<Duration>,
    stop: Arc<AtomicBool>,
    started: OnceLock<Instant>,
}

impl Countdown {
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

/// Such as `1m 30s`.
pub fn whole_seconds(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}
