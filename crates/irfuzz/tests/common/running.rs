//! A campaign that runs beside its test.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use nix::{
    libc,
    sys::signal::{self, SigHandler, Signal, killpg},
    unistd::Pid,
};

use super::{IRFUZZ, Scratch, files_in};

/// The campaign prints to `log.txt`.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    pub fn start(scratch: &Scratch, words: &str) -> Self {
        Self::spawn(scratch, &mut scratch.command(IRFUZZ, words))
    }

    pub fn spawn(scratch: &Scratch, command: &mut Command) -> Self {
        let log = scratch.path("log.txt");
        let file = File::create(&log).unwrap();
        // Under `nohup` it would inherit a hang-up that is ignored.
        // SAFETY: `signal` may be called between a fork and an exec, and it installs no handler.
        unsafe { command.pre_exec(|| Ok(signal::signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?)) };
        let child = command.process_group(0).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, log }
    }

    /// Waits for what the campaign is to bring about. If it ends first, the test fails with its log.
    #[track_caller]
    pub fn run_until(&self, mut condition: impl FnMut() -> bool) {
        let mut is_met = false;
        wait_until(|| {
            is_met = condition();
            is_met || has_ended(&self.pid())
        });
        assert!(is_met, "the campaign ended:\n{}", fs::read_to_string(&self.log).unwrap());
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

    /// A signal for the process goes to one thread, and the others run on until that one gets a processor. With this,
    /// no thread returns from a system call before the signal is handled.
    pub fn signal_each_thread(&self, signal: Signal) {
        for thread in files_in(format!("/proc/{}/task", self.pid())) {
            let id: i32 = thread.file_name().unwrap().to_str().unwrap().parse().unwrap();
            // SAFETY: `tgkill` takes only numbers.
            unsafe { libc::syscall(libc::SYS_tgkill, self.pid().as_raw(), id, signal as i32) };
        }
    }

    pub fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn descendants_of(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()));
    children.flat_map(|child| [vec![child], descendants_of(child)].concat()).collect()
}

/// A zombie has ended, and only waits for the system to notice.
pub fn has_ended(process: &Pid) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z "))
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
