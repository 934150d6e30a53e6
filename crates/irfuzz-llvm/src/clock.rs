//! The clocks by which a campaign shares out its time.

use std::{
    cell::Cell,
    sync::LazyLock,
    time::{Duration, Instant},
};

use crate::Trace;

/// Printing and parsing an input takes about this long.
const HANDLING_TIME: Duration = Duration::from_micros(300);
/// Compiling a function takes about this long for each table entry that it reads.
const ENTRY_TIME: Duration = Duration::from_micros(3);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

thread_local! {
    static WORK: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Real time, by which a campaign finds the most.
    Wall,
    /// The sum of what the calling thread has been [charged](Self::charge). The same work gives the same readings on
    /// any machine, so a campaign on this clock repeats exactly.
    Work,
}

impl Clock {
    pub fn now(self) -> Duration {
        match self {
            Self::Wall => START.elapsed(),
            Self::Work => WORK.get(),
        }
    }

    pub fn since(self, earlier: Duration) -> Duration {
        self.now().saturating_sub(earlier)
    }

    /// Advances the calling thread's work clock. Whatever has another process do something charges the time that such
    /// a thing usually takes.
    pub fn charge(estimate: Duration) {
        WORK.set(WORK.get().saturating_add(estimate));
    }

    /// The time that the input with this trace takes, and that each of its mutants will take again.
    pub fn cost_of(self, trace: &Trace) -> Duration {
        HANDLING_TIME
            + match self {
                Self::Wall => trace.time,
                Self::Work => ENTRY_TIME * trace.entries.len() as u32,
            }
    }
}
