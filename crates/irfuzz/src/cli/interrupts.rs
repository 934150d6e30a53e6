//! The signals that end a campaign after its current batch.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use procfs::process::Process;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag,
};

/// A shell adds the number of a signal to this, for the status of a process that the signal has ended.
const SIGNAL_STATUS: u8 = 128;

#[derive(Default)]
pub struct Interrupts {
    pub stop: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Interrupts {
    /// A second Ctrl-C ends the process at once. Under `nohup`, a hang-up stays ignored.
    pub fn catch() -> io::Result<Self> {
        let interrupts = Self::default();
        let ignored = Process::myself().and_then(|process| process.status()).map_or(0, |status| status.sigign);
        let hang_up = Some(SIGHUP).filter(|signal| ignored & (1 << (signal - 1)) == 0);
        flag::register_conditional_default(SIGINT, Arc::clone(&interrupts.stop))?;
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            flag::register_usize(signal, Arc::clone(&interrupts.signal), signal as usize)?;
            flag::register(signal, Arc::clone(&interrupts.stop))?;
        }
        Ok(interrupts)
    }

    /// The exit status that stands for the latest signal, if there has been one.
    pub fn status(&self) -> Option<u8> {
        Some(self.signal.load(Ordering::Relaxed) as u8)
            .filter(|&signal| signal != 0)
            .map(|signal| SIGNAL_STATUS + signal)
    }
}
