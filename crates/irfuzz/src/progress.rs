//! The progress line. A terminal gets one line that is rewritten, and a log gets a new line now and then.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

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
    is_terminal: bool,
    pub pace: Pace,
}

impl Progress {
    pub fn new() -> Self {
        let is_terminal = io::stderr().is_terminal();
        Self { is_terminal, pace: Pace::every(Duration::from_millis(if is_terminal { 250 } else { 5000 })) }
    }

    pub fn show(&self, line: &str) {
        // Wrapping is switched off, since only the last row of a wrapped line could be rewritten.
        self.print(&if self.is_terminal { format!("\x1b[?7l{line}\x1b[?7h") } else { format!("{line}\n") });
    }

    /// Prints a line that stays.
    pub fn note(&self, line: &str) {
        self.print(&format!("{line}\n"));
    }

    pub fn clear(&self) {
        self.print("");
    }

    /// A campaign goes on even if no one is listening any more.
    fn print(&self, text: &str) {
        let _ = write!(io::stderr(), "{}{text}", if self.is_terminal { "\r\x1b[K" } else { "" });
    }
}
