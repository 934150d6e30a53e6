//! What runs a linked program: the host, QEMU, or an interpreter of WebAssembly.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use crate::{sandbox, stop::Stop};

/// A runner has the program's end of the line on which the driver takes its orders.
pub trait Runner {
    /// The program has loaded itself, and may now be confined further.
    fn seal(&self) -> io::Result<()> {
        Ok(())
    }

    /// The directory in `/proc` of the thread that runs the program.
    fn thread(&self) -> PathBuf;

    /// Ends the program if it still runs, once its line is closed, and says how it stopped.
    fn end(self: Box<Self>) -> Stop;
}

/// Runs a confined command, whose standard input is the line.
pub fn spawn(mut command: Command, line: UnixStream) -> io::Result<Box<dyn Runner>> {
    Ok(Box::new(command.stdin(OwnedFd::from(line)).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?))
}

impl Runner for Child {
    fn seal(&self) -> io::Result<()> {
        sandbox::seal(self)
    }

    fn thread(&self) -> PathBuf {
        format!("/proc/{0}/task/{0}", self.id()).into()
    }

    fn end(mut self: Box<Self>) -> Stop {
        // A process that is already dying keeps its own status.
        let _ = self.kill();
        let Ok(status) = self.wait() else { return Stop::OutOfTime };
        Stop::Ended(status, self.stderr.take().and_then(|it| io::read_to_string(it).ok()).unwrap_or_default())
    }
}
