//! The forked process in which LLVM runs, and the watch that its parent keeps on its time and memory.

use std::{
    ffi::{c_int, c_void},
    fs::File,
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    ptr, thread,
    time::Duration,
};

use irfuzz_probe::Unwinder;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
    sys::{
        prctl,
        signal::{Signal, kill},
        wait::{WaitStatus, waitpid},
    },
    time::ClockId,
    unistd::{self, ForkResult, Pid},
};
use procfs::process::{Process, StatM};

use super::exceptions::without_unwinding;
use crate::{
    Ending, FailureLog, Limits, Outcome,
    protocol::{Answer, Channel, Job, Request},
    transcript::Transcript,
};

/// Milliseconds between looks at a busy child.
const TICK: u8 = 20;
/// A child that uses no processor time is given up after this many times its limit.
const IDLE_FACTOR: u32 = 20;
/// A child that has grown by this much is replaced, so that what LLVM leaks is not blamed on a later input.
const BLOAT: u64 = 96 << 20;
/// How often the stack of a child that broke a limit is sampled, a millisecond apart.
const SAMPLES: u32 = 60;

pub struct Child {
    pid: Pid,
    reaped: bool,
    channel: Channel,
    transcript: Transcript,
    process: Process,
    at_birth: Footprint,
    /// What LLVM printed during the last job that it finished.
    pub warnings: String,
}

impl Child {
    pub fn fork(mut work: impl FnMut(&Job) -> Outcome<Answer>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let transcript = Transcript::new()?;
        // SAFETY: a worker has only one thread, so the child finds no lock held.
        match unsafe { unistd::fork() }? {
            ForkResult::Parent { child: pid } => {
                let process = Process::new(pid.as_raw()).map_err(io::Error::other)?;
                let at_birth = Footprint::of(&process);
                let channel = Channel(ours);
                Ok(Self { pid, reaped: false, channel, transcript, process, at_birth, warnings: String::new() })
            }
            ForkResult::Child => {
                drop(ours);
                let mut parent = Channel(theirs);
                let mut serve = || -> io::Result<()> {
                    prepare_to_crash(&transcript)?;
                    loop {
                        let job = parent.receive()?;
                        parent.send(&work(&job))?;
                    }
                };
                without_unwinding(&mut || _ = serve());
                exit_at_once(0)
            }
        }
    }

    /// After a failure the child is gone. Its time starts afresh whenever `progress` changes.
    pub fn run(&mut self, request: &Request, progress: impl Fn() -> usize) -> io::Result<Outcome<Answer>> {
        let mut exceeded = None;
        if self.channel.send(&request.job).is_ok() {
            exceeded = self.watch(request.limits, progress)?;
            if exceeded.is_none()
                && let Ok(outcome) = self.channel.receive()
            {
                self.warnings = self.transcript.take_all()?;
                return Ok(outcome);
            }
        }
        // Many detours lead into an endless loop, and no one asks where.
        if exceeded.is_some() && !matches!(request.job, Job::CompileWithDetours(..)) {
            self.stop()?;
        }
        let died = self.reap()?;
        // A trial may print a long list, all of which is needed.
        let message =
            if matches!(request.job, Job::Trial) { self.transcript.take_all() } else { self.transcript.take() }?;
        Ok(Outcome::Failed(FailureLog {
            ending: exceeded.unwrap_or(died),
            message,
            stacks: Vec::new(),
            backend: String::new(),
        }))
    }

    /// Waits until the child answers or dies, or else says which limit it broke.
    fn watch(&self, limits: Limits, progress: impl Fn() -> usize) -> io::Result<Option<Ending>> {
        // Ticks are counted in place of the clock, which goes on while a campaign has this process stopped.
        let mut busy_since: Option<(u32, Duration, usize)> = None;
        loop {
            match poll(&mut [PollFd::new(self.channel.as_fd(), PollFlags::POLLIN)], TICK) {
                Ok(0) | Err(Errno::EINTR) => {}
                Ok(_) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
            // Most jobs end within one tick, and are spared these system calls.
            let used = self.processor_time();
            busy_since.take_if(|(_, _, stage)| *stage != progress());
            let (ticks, used_before, _) = busy_since.get_or_insert((0, used, progress()));
            *ticks += 1;
            let waited = Duration::from_millis(TICK.into()) * *ticks;
            if self.growth().resident > limits.memory {
                return Ok(Some(Ending::OutOfMemory));
            }
            if used.saturating_sub(*used_before) > limits.time || waited / IDLE_FACTOR > limits.time {
                return Ok(Some(Ending::OutOfTime));
            }
        }
    }

    /// Has the child record where it is stuck, and abort.
    fn stop(&self) -> io::Result<()> {
        for _ in 0..SAMPLES {
            kill(self.pid, Unwinder::SAMPLE)?;
            thread::sleep(Duration::from_millis(1));
        }
        kill(self.pid, Signal::SIGABRT)?;
        // Its end of the channel closes once it has named its pass and died.
        let _ = poll(&mut [PollFd::new(self.channel.as_fd(), PollFlags::POLLIN)], 500u16);
        Ok(())
    }

    pub fn is_bloated(&self) -> bool {
        self.growth().allocated > BLOAT
    }

    fn growth(&self) -> Footprint {
        let now = Footprint::of(&self.process);
        Footprint {
            resident: now.resident.saturating_sub(self.at_birth.resident),
            allocated: now.allocated.saturating_sub(self.at_birth.allocated),
        }
    }

    fn processor_time(&self) -> Duration {
        ClockId::pid_cpu_clock_id(self.pid).and_then(ClockId::now).map(Duration::from).unwrap_or_default()
    }

    /// A child that is dying keeps its own ending. One that has only hung up is killed.
    fn reap(&mut self) -> io::Result<Ending> {
        kill(self.pid, Signal::SIGKILL)?;
        loop {
            let ending = match waitpid(self.pid, None) {
                Ok(WaitStatus::Exited(_, status)) => Ending::Exit(status),
                Ok(WaitStatus::Signaled(_, signal, _)) => Ending::Signal(signal as i32),
                Ok(_) | Err(Errno::EINTR) => continue,
                Err(error) => return Err(error.into()),
            };
            self.reaped = true;
            return Ok(ending);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            let _ = self.reap();
        }
    }
}

/// The memory of a process, in bytes.
#[derive(Default)]
struct Footprint {
    /// What it has written to. Pages of files are left out, since the kernel can drop them.
    resident: u64,
    /// What it has asked for. Unlike resident memory, this is the same in every run.
    allocated: u64,
}

impl Footprint {
    fn of(process: &Process) -> Self {
        let page = procfs::page_size();
        let in_bytes =
            |it: StatM| Self { resident: it.resident.saturating_sub(it.shared) * page, allocated: it.data * page };
        process.statm().map(in_bytes).unwrap_or_default()
    }
}

/// Makes dying quick and tidy: no core dump, no static destructors, and no life after the parent's.
fn prepare_to_crash(transcript: &Transcript) -> io::Result<()> {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn skip_other_handlers(status: c_int, _: *mut c_void) {
        exit(status)
    }
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_dumpable(false)?;
    // SAFETY: the handler ignores its argument. It is registered last, so it runs first.
    unsafe { on_exit(skip_other_handlers, ptr::null_mut()) };
    // The parent's standard input is its line to the campaign, which must notice when the parent dies.
    unistd::dup2_stdin(File::open("/dev/null")?)?;
    transcript.capture()
}

/// Says where LLVM is, and exits.
pub fn exit(status: c_int) -> ! {
    Unwinder::record_death();
    exit_at_once(status)
}

/// Exits without running LLVM's static destructors, each of which would hit breakpoints.
pub fn exit_at_once(status: c_int) -> ! {
    // SAFETY: nothing in a worker has buffered output or other work to finish.
    unsafe { libc::_exit(status) }
}

#[cfg(test)]
mod tests {
    use std::ffi::c_char;

    use super::*;

    fn failure_of(work: impl Fn()) -> FailureLog {
        let mut child = Child::fork(|_| {
            work();
            Outcome::Invalid("it returned".into())
        });
        let limits = Limits { time: Duration::from_secs(60), memory: u64::MAX };
        match child.as_mut().unwrap().run(&Request { job: Job::Trial, limits }, || 0).unwrap() {
            Outcome::Failed(failure) => failure,
            _ => panic!("the child lived"),
        }
    }

    #[test]
    fn an_exception_of_the_cpp_library_aborts_with_its_name() {
        #[link(name = "libstdc++.so.6", modifiers = "+verbatim")]
        unsafe extern "C-unwind" {
            #[link_name = "_ZSt20__throw_length_errorPKc"]
            fn throw_length_error(what: *const c_char);
        }
        // SAFETY: the argument is a C string.
        let failure = failure_of(|| unsafe { throw_length_error(c"vector::reserve".as_ptr()) });
        assert_eq!(failure.ending, Ending::Signal(libc::SIGABRT));
        assert!(failure.message.contains("std::length_error") && failure.message.contains("vector::reserve"));
    }

    #[test]
    fn a_child_that_hangs_up_and_lives_on_is_killed() {
        let failure = failure_of(|| {
            (3..1024).for_each(|descriptor| _ = unistd::close(descriptor));
            loop {
                unistd::pause();
            }
        });
        assert_eq!(failure.ending, Ending::Signal(libc::SIGKILL));
    }
}
