//! A campaign that runs beside its test.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{self, SigHandler, Signal, killpg},
    unistd::Pid,
};

use super::{IRFUZZ, Scratch};

/// The campaign prints to `log.txt`.
pub struct Running(Child);

impl Running {
    pub fn start(scratch: &Scratch, words: &str) -> Self {
        Self::spawn(scratch, &mut scratch.command(IRFUZZ, words))
    }

    pub fn spawn(scratch: &Scratch, command: &mut Command) -> Self {
        let log = File::create(scratch.path("log.txt")).unwrap();
        // Under `nohup` it would inherit a hang-up that is ignored.
        // SAFETY: `signal` may be called between a fork and an exec, and it installs no handler.
        unsafe { command.pre_exec(|| Ok(signal::signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?)) };
        Self(command.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    /// The campaign's workers, and their children.
    pub fn descendants(&self) -> Vec<Pid> {
        descendants_of(self.pid())
    }

    /// Signals it as a terminal does, and waits for it.
    pub fn end(self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn signal(&self, signal: Signal) {
        killpg(self.pid(), signal).unwrap();
    }

    pub fn wait(mut self) -> ExitStatus {
        self.0.wait().unwrap()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn descendants_of(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()));
    children.flat_map(|child| [vec![child], descendants_of(child)].concat()).collect()
}

/// The limit only keeps a broken build from hanging the tests.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(180), "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}
