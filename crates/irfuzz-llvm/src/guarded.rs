//! A temporary directory that goes when this process does, even if a signal ends it.

use std::{
    ffi::OsStr,
    fs::DirBuilder,
    io,
    os::unix::{fs::DirBuilderExt, process::CommandExt},
    path::{self, Path},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

/// Waits until its standard input is closed. Then it ends the rest of its process group, and removes the directory.
const GUARD: &str = r#"trap '' TERM; read -r _; kill 0; command -p rm -rf "$0""#;

pub struct GuardedDirectory {
    directory: TempDir,
    guard: Child,
}

impl GuardedDirectory {
    pub fn new(parent: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).create(parent)?;
        let directory = tempfile::Builder::new().prefix("irfuzz-").tempdir_in(path::absolute(parent)?)?;
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).arg(directory.path()).process_group(0);
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { directory, guard })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Makes the directory again if it has been removed, as cleaners of `/tmp` do during a long campaign.
    pub fn restore(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.path())
    }

    /// A command that keeps its temporary files here and ends with the directory. It does not see the terminal's Ctrl-C.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("TMPDIR", self.path()).process_group(self.guard.id() as i32);
        command
    }
}

impl Drop for GuardedDirectory {
    fn drop(&mut self) {
        // This closes the guard's standard input first.
        let _ = self.guard.wait();
    }
}
