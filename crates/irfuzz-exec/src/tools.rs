//! Finds and runs the linker and the emulator.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::{net::UnixStream, process::ExitStatusExt},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use irfuzz_llvm::{GuardedDirectory, shell_words};
use rustc_hash::FxHashMap;
use which::which;

use crate::{
    Error, Result, arena,
    emulator::{Emulator, with_vscale},
    faults::Faults,
    platform::{Platform, RunnerKind, START},
    runner::{self, Runner},
    sandbox,
    symbols::Symbols,
    wasm,
};

static LINKER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let of_rust = || {
        let hosts = irfuzz_llvm::rust_sysroot()?.join("lib/rustlib").read_dir().ok()?;
        hosts.flatten().map(|host| host.path().join("bin/rust-lld")).find(|path| path.exists())
    };
    let with_version = || (16..100).rev().find_map(|major| which(format!("ld.lld-{major}")).ok());
    env::var_os("IRFUZZ_LINKER")
        .map(PathBuf::from)
        .or_else(of_rust)
        .or_else(|| which("ld.lld").ok())
        .or_else(with_version)
});

/// What a linker prints when the trouble is the system's, and not an object's.
const OF_THE_SYSTEM: [&str; 7] = [
    "cannot open",
    "failed to open",
    "failed to write",
    "No space left",
    "quota exceeded",
    "out of memory",
    "error while loading shared libraries",
];

/// Where the page of `window.ll` lies. Nothing else is near.
pub const WINDOW_ADDRESS: u64 = 0x3000_0000;

/// Whether an emulator translates one instruction at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stepping {
    Off,
    On,
}

/// A program, and the address of each of its symbols.
pub type LinkerOutput = (Vec<u8>, FxHashMap<String, u64>);

pub fn has_linker() -> bool {
    LINKER.is_some()
}

pub struct Tools {
    irfuzz: PathBuf,
    runner: RunnerKind,
    has_wide_pointers: bool,
    linker: &'static Path,
    pub emulator: Option<Emulator>,
    pub faults: Faults,
    /// One of the platform's.
    pub cpu: &'static str,
    /// One that is made for the target, and takes its place.
    pub own_cpu: Option<String>,
    pub vscale: u32,
}

impl Tools {
    pub fn find(platform: &Platform, irfuzz: &Path, has_wide_pointers: bool) -> Result<Self> {
        let qemu = if let RunnerKind::Qemu(name) = platform.runner { Some(name) } else { None };
        let emulator = qemu.map(Emulator::find).transpose()?;
        let faults = qemu.zip(emulator.as_ref()).map(|(name, it)| Faults::of(name, it.version[0]));
        let linker = LINKER.as_deref().ok_or(Error::NoLinker)?;
        Ok(Self {
            irfuzz: irfuzz.into(),
            runner: platform.runner,
            has_wide_pointers,
            linker,
            emulator,
            faults: faults.unwrap_or_default(),
            cpu: "",
            own_cpu: None,
            vscale: 1,
        })
    }

    fn linker_options(&self) -> Vec<&str> {
        if self.runner == RunnerKind::Wasmi {
            let emulation = if self.has_wide_pointers { "-mwasm64" } else { "-mwasm32" };
            return [&["-flavor", "wasm", emulation], &wasm::LINKER_OPTIONS[..]].concat();
        }
        let flavour = if self.linker.ends_with("rust-lld") { &["-flavor", "gnu"][..] } else { &[] };
        [flavour, &["-static", "--threads=1", "-e", START]].concat()
    }

    /// A line for a shell that links `program.o` and runs it.
    pub fn link_and_run_command(&self) -> String {
        let linker = shell_words(&[which(self.linker).unwrap_or(self.linker.into())]);
        let run = shell_words(&self.run_words(Path::new("./program"), Stepping::Off));
        format!("{linker} {} program.o -o program && {run}", self.linker_options().join(" "))
    }

    /// The inner error is the linker's complaint.
    pub fn link(
        &self,
        directory: &GuardedDirectory,
        objects: &[PathBuf],
        program: &Path,
    ) -> io::Result<Result<LinkerOutput, String>> {
        let map = program.with_extension("map");
        let mut command = directory.command(self.linker);
        command.args(self.linker_options()).arg("-o").arg(program).args(objects);
        if self.runner == RunnerKind::Wasmi {
            command.arg("-Map").arg(&map).arg(format!("--global-base={}", arena::OF_WEBASSEMBLY.end));
        } else {
            command.arg(format!("--section-start=.window={WINDOW_ADDRESS:#x}"));
        }
        let output = command.output();
        let output =
            output.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.linker.display())))?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            let complaint = printed.lines().find_map(|line| line.split_once("error: ")).map_or(&*printed, |it| it.1);
            // A full disk shows as `SIGBUS` where the output is mapped, and a lack of memory as `SIGKILL`.
            if OF_THE_SYSTEM.iter().any(|part| printed.contains(part))
                || matches!(output.status.signal(), Some(libc::SIGBUS | libc::SIGKILL | libc::SIGXFSZ))
            {
                return Err(io::Error::other(format!("{} ({}): {complaint}", self.linker.display(), output.status)));
            }
            return Ok(Err(complaint.into()));
        }
        let bytes = fs::read(program)?;
        let addresses = match self.runner {
            RunnerKind::Wasmi => {
                let variables = wasm::variable_addresses(&String::from_utf8_lossy(&fs::read(map)?));
                wasm::function_addresses(&bytes).map(|functions| variables.into_iter().chain(functions).collect())
            }
            _ => Ok(Symbols::of(&bytes).defined),
        };
        Ok(addresses.map(|addresses| (bytes, addresses)))
    }

    pub fn spawn(&self, program: &Path, stepping: Stepping, line: UnixStream) -> io::Result<Box<dyn Runner>> {
        match self.runner {
            RunnerKind::Wasmi => wasm::spawn(fs::read(program)?, line),
            _ => runner::spawn(sandbox::command(&self.irfuzz, &self.run_words(program, stepping)), line),
        }
    }

    fn run_words(&self, program: &Path, stepping: Stepping) -> Vec<OsString> {
        let mut words = Vec::new();
        if let Some(emulator) = &self.emulator {
            let cpu = with_vscale(self.own_cpu.as_deref().unwrap_or(self.cpu), self.vscale);
            words.extend([emulator.path.clone().into(), "-cpu".into(), cpu.into()]);
            words.extend((stepping == Stepping::On).then(|| emulator.stepping_option().into()));
        }
        words.push(program.into());
        words
    }
}
