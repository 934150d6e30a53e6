//! The ways in which a program stops before it has answered, and which of them are the compiler's fault.

use std::{fmt, os::unix::process::ExitStatusExt, process::ExitStatus};

use crate::Skip;

/// What QEMU prints when the fault is its own.
const EMULATOR_FAILURES: [&str; 4] = ["Assertion", "ERROR:", "QEMU internal", "fatal"];
/// These signals come from the system or the user, and never from an instruction.
const FROM_OUTSIDE: [i32; 5] = [libc::SIGKILL, libc::SIGXCPU, libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// Holds what the program printed.
    Ended(ExitStatus, String),
    OutOfTime,
    /// The call has changed a callee-saved register, or the frame of its caller.
    ClobberedCaller,
    /// Holds the instruction's address, if the system has told it.
    IllegalInstruction(Option<u64>),
    /// The code has run into something that is there to stop it.
    Trapped(String),
    MissingRoutine(String),
    /// An exception has met this, which irfuzz cannot unwind.
    CannotUnwind(String),
    /// The program never took a request, for this reason.
    DidNotStart(String),
}

impl Stop {
    /// Why it shows nothing about the code.
    pub fn skip(&self) -> Option<Skip> {
        match self {
            Self::MissingRoutine(name) => Some(Skip::MissingRoutine(name.clone())),
            Self::CannotUnwind(_) => Some(Skip::Unsupported(self.to_string())),
            Self::DidNotStart(_) => Some(Skip::Aborted(self.to_string())),
            Self::Ended(status, _) if status.signal().is_some_and(|it| FROM_OUTSIDE.contains(&it)) => {
                Some(Skip::Aborted(self.to_string()))
            }
            _ => None,
        }
    }

    /// Whether QEMU itself has failed. Wrong code can make it do so too.
    pub fn is_emulator_crash(&self) -> bool {
        let Self::Ended(status, printed) = self else { return false };
        status.signal() == Some(libc::SIGABRT) || EMULATOR_FAILURES.iter().any(|it| printed.contains(it))
    }

    /// The signal that the program's own code got.
    pub fn signal(&self) -> Option<i32> {
        match self {
            Self::Ended(status, _) if !self.is_emulator_crash() => status.signal(),
            _ => None,
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ended(status, printed) => match printed.lines().next_back().filter(|_| self.signal().is_none()) {
                Some(line) => f.write_str(line),
                None => f.write_str(status.to_string().trim_end_matches(" (core dumped)")),
            },
            Self::OutOfTime => f.write_str("an endless loop"),
            Self::ClobberedCaller => f.write_str("a return with a callee-saved register or its caller's frame changed"),
            Self::IllegalInstruction(_) => f.write_str("an illegal instruction"),
            Self::Trapped(cause) | Self::DidNotStart(cause) => f.write_str(cause),
            Self::CannotUnwind(what) => write!(f, "an exception through {what}"),
            Self::MissingRoutine(name) => write!(f, "a call of `{name}`"),
        }
    }
}
