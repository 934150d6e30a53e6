//! Catches what LLVM prints, in a file in memory that survives the process that wrote it.

use std::{
    fs::File,
    io,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::memfd::{MFdFlags, memfd_create},
    unistd::{dup2_stderr, dup2_stdout},
};

/// How much is kept from each end. The machine verifier, for one, prints a whole function before its complaint.
const KEPT: u64 = 128 << 10;

pub struct Transcript(File);

impl Transcript {
    pub fn new() -> io::Result<Self> {
        let file = memfd_create("llvm-output", MFdFlags::MFD_CLOEXEC)?;
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self(file.into()))
    }

    /// Sends this process's standard output and error here.
    pub fn capture(&self) -> io::Result<()> {
        dup2_stdout(&self.0)?;
        Ok(dup2_stderr(&self.0)?)
    }

    /// For another process to write to.
    pub fn file(&self) -> io::Result<File> {
        self.0.try_clone()
    }

    /// For another process to read from the start.
    pub fn reopen(&self) -> io::Result<File> {
        File::open(format!("/proc/self/fd/{}", self.0.as_raw_fd()))
    }

    /// Gives what was printed since the last call.
    pub fn take(&self) -> io::Result<String> {
        self.take_ends(KEPT)
    }

    /// Like `take`, with nothing left out unless LLVM is stuck printing.
    pub fn take_all(&self) -> io::Result<String> {
        self.take_ends(100 * KEPT)
    }

    fn take_ends(&self, kept: u64) -> io::Result<String> {
        let length = self.0.metadata()?.len();
        let text = match length {
            0 => return Ok(String::new()),
            _ if length <= 2 * kept => self.read(0, length)?,
            _ => format!("{}\n[…]\n{}", self.read(0, kept)?, self.read(length - kept, kept)?),
        };
        self.0.set_len(0)?;
        Ok(text)
    }

    fn read(&self, offset: u64, length: u64) -> io::Result<String> {
        let mut bytes = vec![0; length as usize];
        self.0.read_exact_at(&mut bytes, offset)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
