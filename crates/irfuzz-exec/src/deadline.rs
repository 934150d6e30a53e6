//! Tells a program that hangs from one that a busy machine keeps waiting.

use std::{fs, path::Path, time::Duration};

/// How often a program that has not answered is looked at.
pub const LOOK_PERIOD: Duration = Duration::from_millis(100);
/// The unit of the times in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Counts the time in which a thread runs or sleeps, and not that in which it waits for a processor or a disk.
pub struct Deadline {
    left: Duration,
    /// The thread's processor time at the last look.
    used: Option<Duration>,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { left: limit, used: None }
    }

    /// To be called after each [`LOOK_PERIOD`], with the thread's directory in `/proc`. If that cannot be read, all of
    /// the time counts.
    pub fn has_passed(&mut self, thread: &Path) -> bool {
        let spent = match fs::read_to_string(thread.join("stat")).ok().as_deref().and_then(time_if_awake) {
            Some(used) => used.saturating_sub(self.used.replace(used).unwrap_or(used)),
            None => LOOK_PERIOD,
        };
        self.left = self.left.saturating_sub(spent);
        self.left.is_zero()
    }
}

/// After the name, `stat` has the state, ten other fields, and the ticks in user and in kernel mode.
fn time_if_awake(stat: &str) -> Option<Duration> {
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let ticks = fields.get(11)?.parse::<u32>().ok()? + fields.get(12)?.parse::<u32>().ok()?;
    ["R", "D"].contains(&fields[0]).then(|| CLOCK_TICK * ticks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_does_not_get_to_run_spends_none_of_its_time() {
        let mut deadline = Deadline::after(2 * LOOK_PERIOD);
        assert!((0..10).all(|_| !deadline.has_passed(Path::new("/proc/thread-self"))));
        assert_eq!([(); 2].map(|()| deadline.has_passed(Path::new("/proc/none"))), [false, true]);
    }
}
