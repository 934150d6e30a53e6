//! Lets a caller run a long compilation in slices.

use std::{
    fmt::Debug,
    mem,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

/// Decides when LLVM's processes run. Their limits count only the time that they get.
pub trait Pause: Debug + Send + Sync {
    /// Whether the work should stop now.
    fn is_due(&self) -> bool;

    /// Returns when the work may go on. It may unwind instead, to end the work.
    fn wait(&self);
}

/// If the pause is due, stops the process group of `leader` until it is over. Gives how long that took.
pub fn honour(pause: Option<&dyn Pause>, leader: u32) -> Duration {
    struct KillOnUnwind(Pid);
    impl Drop for KillOnUnwind {
        fn drop(&mut self) {
            let _ = killpg(self.0, Signal::SIGKILL);
        }
    }

    let Some(pause) = pause.filter(|it| it.is_due()) else { return Duration::ZERO };
    let group = Pid::from_raw(leader as i32);
    let started = Instant::now();
    let guard = KillOnUnwind(group);
    // A group that has ended is noticed by whoever waits for it.
    let _ = killpg(group, Signal::SIGSTOP);
    pause.wait();
    mem::forget(guard);
    let _ = killpg(group, Signal::SIGCONT);
    started.elapsed()
}
