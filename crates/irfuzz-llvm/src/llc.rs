//! Runs an LLVM's own tools, to see whether what a worker saw happens with them too.

use std::{
    io::{self, Read, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{self, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::sys::{
    prctl,
    resource::{Resource, setrlimit},
    signal::Signal,
};

use crate::{
    ASSEMBLING, Backend, Emit, Ending, FailureLog, Limits, Llvm, Target, Version, install::Sanitizer, job,
    transcript::Transcript,
};

/// The address space that a tool may take besides its memory limit, for its code and its stack.
const HEADROOM: u64 = 1 << 30;
/// Has glibc fill new and freed memory with junk.
const HEAP_POISON: (&str, &str) = ("MALLOC_PERTURB_", "165");

pub struct Llc {
    /// Where `llc` and `llvm-mc` are.
    directory: PathBuf,
    backend: String,
    is_sanitized: bool,
    poisons_heap: bool,
}

impl Llc {
    /// The one that was installed with an LLVM, if it has the same version.
    pub fn beside(llvm: &Llvm, backend: &Backend) -> Option<Self> {
        let directory = Self::directory(llvm, backend.version)?;
        let is_sanitized = llvm.sanitizer.is_some();
        Some(Self { directory, backend: backend.name.clone(), is_sanitized, poisons_heap: false })
    }

    /// An `llc` that is less likely to survive a read of memory that is uninitialised or freed.
    pub fn with_poisoned_heap(self) -> Self {
        Self { poisons_heap: true, ..self }
    }

    /// A shell command that starts with `llc`, changed to run it as [`Self::with_poisoned_heap`] does.
    pub fn poisoned_command(command: &str) -> String {
        format!("env {}={} {command}", HEAP_POISON.0, HEAP_POISON.1)
    }

    /// Where that `llc` is.
    pub fn directory(llvm: &Llvm, version: Version) -> Option<PathBuf> {
        let has_version = |directory: &PathBuf| {
            let output = Command::new(directory.join("llc")).arg("--version").stdin(Stdio::null()).output();
            output.is_ok_and(|it| String::from_utf8_lossy(&it.stdout).contains(&format!("version {version}")))
        };
        let places = ["bin", "lib/rustlib/x86_64-unknown-linux-gnu/bin"].map(|place| llvm.prefix().join(place));
        path::absolute(places.into_iter().find(has_version)?).ok()
    }

    /// Rust's toolchain has `llc` but no `llvm-mc`.
    pub fn has_tools_for(&self, target: &Target) -> bool {
        target.emit != Emit::Reassembled || self.directory.join("llvm-mc").exists()
    }

    /// Does what [`Target::command`] says. The failure, if there is one, has no stacks.
    pub fn run(&self, target: &Target, input: &[u8], limits: Limits) -> io::Result<Option<FailureLog>> {
        let output = Transcript::new()?;
        let failure = self.watch(self.llc(&target.llc_args(), input, &output)?, &Transcript::new()?, limits)?;
        if failure.is_some() || target.emit != Emit::Reassembled {
            return Ok(failure);
        }
        let mut assembler = Command::new(self.directory.join("llvm-mc"));
        assembler.args(target.assembler_args("/dev/null")).stdin(output.reopen()?).stdout(Stdio::null());
        let failure = self.watch(assembler, &Transcript::new()?, limits)?;
        Ok(failure.map(|failure| FailureLog { message: format!("{ASSEMBLING}\n{}", failure.message), ..failure }))
    }

    /// What `llc` writes to its standard output with these arguments, unless it fails.
    pub fn output(&self, args: &[String], input: &[u8], limits: Limits) -> io::Result<Result<Vec<u8>, FailureLog>> {
        let output = Transcript::new()?;
        let failure = self.watch(self.llc(args, input, &output)?, &Transcript::new()?, limits)?;
        let mut bytes = Vec::new();
        output.reopen()?.read_to_end(&mut bytes)?;
        Ok(failure.map_or(Ok(bytes), Err))
    }

    /// What `llc` writes to its standard error with these arguments. The result is empty if it fails.
    pub fn printed(&self, args: &[String], input: &[u8], limits: Limits) -> io::Result<String> {
        let errors = Transcript::new()?;
        self.watch(self.llc(args, input, &Transcript::new()?)?, &errors, limits)?;
        errors.take_all()
    }

    fn llc(&self, args: &[String], input: &[u8], output: &Transcript) -> io::Result<Command> {
        let source = Transcript::new()?;
        source.file()?.write_all(input)?;
        let mut llc = Command::new(self.directory.join("llc"));
        llc.args(args).args(["-o", "-"]).stdin(source.reopen()?).stdout(output.file()?);
        llc.envs(self.poisons_heap.then_some(HEAP_POISON));
        Ok(llc)
    }

    fn watch(&self, mut command: Command, errors: &Transcript, limits: Limits) -> io::Result<Option<FailureLog>> {
        let most = limits.memory + HEADROOM;
        // A sanitizer reserves terabytes of addresses, so it must apply the limit itself.
        let is_sanitized = self.is_sanitized;
        command.envs(is_sanitized.then(|| Sanitizer::tool_environment(most)));
        let confine = move || {
            setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
            if !is_sanitized {
                setrlimit(Resource::RLIMIT_AS, most, most)?;
            }
            Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
        };
        // SAFETY: it only makes system calls.
        unsafe { command.pre_exec(confine) };
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").stderr(errors.file()?).process_group(0);
        let mut child = command.spawn()?;
        let mut started = Instant::now();
        let ending = loop {
            started += job::pause_if_due(child.id());
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(None),
                Some(status) => break status.signal().map_or(Ending::Exit(status.code().unwrap_or(1)), Ending::Signal),
                None if started.elapsed() > limits.time => {
                    break child.kill().and_then(|()| child.wait()).map(|_| Ending::OutOfTime)?;
                }
                None => thread::sleep(Duration::from_millis(2)),
            }
        };
        Ok(Some(FailureLog { ending, message: errors.take()?, stacks: Vec::new(), backend: self.backend.clone() }))
    }
}
