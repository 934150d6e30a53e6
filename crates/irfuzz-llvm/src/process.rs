//! Starts a worker's process, and exchanges messages with it.

use std::{
    cell::Cell,
    env, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::personality::{self, Persona},
};
use serde::de::DeserializeOwned;

use crate::{
    Clock, Llvm, SetupError, job,
    protocol::{Channel, Greeting, WORKER_ARGUMENT},
};

/// Milliseconds between looks at whether a pause is due.
const PAUSE_TICK: u8 = 20;

/// A heap in huge pages is quicker to fork, and memory that is kept need not be faulted in again for each module.
const MALLOC_TUNING: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=67108864:glibc.malloc.mmap_threshold=33554432";

/// What the work clock is charged for the start of a worker, for a message to it, and for each byte of the message.
const START_TIME: Duration = Duration::from_millis(30);
const MESSAGE_TIME: Duration = Duration::from_micros(700);
const BYTE_TIME: Duration = Duration::from_nanos(1200);

thread_local! {
    /// How many workers the thread has started.
    static STARTS: Cell<u64> = const { Cell::new(0) };
}

/// Turns off the random addresses of the processes that the calling thread starts from now on, since LLVM hashes
/// addresses. Says whether the system allows that, which a container may not.
pub fn fix_addresses() -> bool {
    personality::get().and_then(|persona| personality::set(persona | Persona::ADDR_NO_RANDOMIZE)).is_ok()
}

#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("cannot start a worker process: {0}")]
    Start(io::Error),
    #[error("the worker process ended unexpectedly ({0})")]
    Lost(String),
    #[error("LLVM failed to describe itself: {0}")]
    Query(String),
    #[error("{} was replaced or removed while irfuzz was using it; start again once it is built", .0.display())]
    Changed(PathBuf),
}

impl WorkerError {
    /// Whether LLVM has turned the target down.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Setup(error) if error.is_refusal())
    }
}

impl Llvm {
    /// Fails if it or its baseline is no longer the build that was found. Results would then be of another LLVM.
    pub fn check_unchanged(&self) -> Result<(), WorkerError> {
        self.changed_library().map_or(Ok(()), |path| Err(WorkerError::Changed(path.into())))?;
        self.baseline().iter().try_for_each(Self::check_unchanged)
    }
}

pub struct WorkerProcess {
    child: Child,
    channel: Channel,
}

impl WorkerProcess {
    pub fn start<T: DeserializeOwned>(llvm: &Llvm, greeting: &Greeting) -> Result<(Self, T), WorkerError> {
        let (ours, theirs) = UnixStream::pair().map_err(WorkerError::Start)?;
        fix_addresses();
        Clock::charge(START_TIME);
        // In a process group of its own, the worker does not see the Ctrl-C that is meant for the campaign.
        let child = Command::new(llvm.worker_program())
            .arg0("irfuzz")
            .arg(WORKER_ARGUMENT)
            .env("GLIBC_TUNABLES", env::var_os("GLIBC_TUNABLES").unwrap_or(MALLOC_TUNING.into()))
            .envs(llvm.sanitizer.iter().flat_map(|sanitizer| sanitizer.worker_environment()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(WorkerError::Start)?;
        let mut process = Self { child, channel: Channel(ours) };
        let answer = process.ask::<Result<T, SetupError>>(&(STARTS.replace(STARTS.get() + 1), greeting));
        llvm.check_unchanged()?;
        Ok((process, answer??))
    }

    pub fn ask<T: DeserializeOwned>(&mut self, message: &impl serde::Serialize) -> Result<T, WorkerError> {
        self.exchange(message).map_err(|error| {
            let _ = self.child.kill();
            WorkerError::Lost(self.child.wait().map_or_else(|_| error.to_string(), |status| status.to_string()))
        })
    }

    fn exchange<T: DeserializeOwned>(&mut self, message: &impl serde::Serialize) -> io::Result<T> {
        let length = self.channel.send(message)?;
        loop {
            job::pause_if_due(self.child.id());
            let mut channel = [PollFd::new(self.channel.as_fd(), PollFlags::POLLIN)];
            if poll(&mut channel, PAUSE_TICK).is_ok_and(|ready| ready > 0) {
                Clock::charge(MESSAGE_TIME + BYTE_TIME * length as u32);
                return self.channel.receive();
            }
        }
    }
}

impl Drop for WorkerProcess {
    /// Hanging up makes the worker end its own child and wait for it, so that nothing is left behind.
    fn drop(&mut self) {
        let _ = self.channel.0.shutdown(std::net::Shutdown::Both);
        let _ = self.child.wait();
    }
}
