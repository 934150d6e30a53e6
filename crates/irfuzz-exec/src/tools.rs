//! Finds and runs the linker and the emulator.

use std::{
    collections::HashMap,
    env,
    ffi::OsStr,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use irfuzz_llvm::{GuardedDirectory, shell_words};
use object::{Object, ObjectSymbol};
use which::which;

use crate::{
    Error, Result,
    faults::Faults,
    platform::{Platform, START},
    sandbox,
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

pub fn has_linker() -> bool {
    LINKER.is_some()
}

pub struct Tools {
    /// irfuzz itself.
    host: PathBuf,
    linker: &'static Path,
    emulator: Option<PathBuf>,
    pub faults: Faults,
    pub cpu: String,
}

impl Tools {
    pub fn find(platform: &Platform, host: &Path) -> Result<Self> {
        let find =
            |name: String| which(&name).or_else(|_| which(format!("{name}-static"))).or(Err(Error::NoEmulator(name)));
        let emulator = platform.emulator.map(|name| find(format!("qemu-{name}"))).transpose()?;
        let banner =
            emulator.as_ref().map(|it| Command::new(it).arg("--version").process_group(0).output()).transpose()?;
        let faults =
            platform.emulator.zip(banner).map(|(name, it)| Faults::of(name, &String::from_utf8_lossy(&it.stdout)));
        let linker = LINKER.as_deref().ok_or(Error::NoLinker)?;
        Ok(Self { host: host.into(), linker, emulator, faults: faults.unwrap_or_default(), cpu: String::new() })
    }

    fn linker_options(&self) -> Vec<&str> {
        let flavour = if self.linker.ends_with("rust-lld") { &["-flavor", "gnu"][..] } else { &[] };
        [flavour, &["-static", "--threads=1", "-e", START]].concat()
    }

    /// A line for a shell that links `program.o` and runs it.
    pub fn link_and_run_command(&self) -> String {
        let linker = shell_words(&[which(self.linker).unwrap_or(self.linker.into())]);
        let run = shell_words(&self.run_words(Path::new("./program")));
        format!("{linker} {} program.o -o program && {run}", self.linker_options().join(" "))
    }

    /// The inner error is the linker's complaint.
    pub fn link(
        &self,
        directory: &GuardedDirectory,
        objects: &[PathBuf],
        program: &Path,
    ) -> io::Result<Result<(), String>> {
        let output =
            directory.command(self.linker).args(self.linker_options()).arg("-o").arg(program).args(objects).output();
        let output =
            output.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.linker.display())))?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let complaint =
            || printed.lines().find_map(|line| line.split_once("error: ")).map_or(&*printed, |it| it.1).into();
        Ok(if output.status.success() { Ok(()) } else { Err(complaint()) })
    }

    pub fn command(&self, program: &Path) -> Command {
        sandbox::command(&self.host, &self.run_words(program))
    }

    fn run_words<'a>(&'a self, program: &'a Path) -> Vec<&'a OsStr> {
        let emulation = self.emulator.iter().flat_map(|it| [it.as_os_str(), OsStr::new("-cpu"), self.cpu.as_ref()]);
        emulation.chain([program.as_os_str()]).collect()
    }
}

/// The address of each symbol that an object or a program defines, and the names of those that it needs.
pub fn symbols(file: &[u8]) -> (HashMap<String, u64>, Vec<String>) {
    let mut defined = HashMap::new();
    let mut needed = Vec::new();
    for symbol in object::File::parse(file).iter().flat_map(|file| file.symbols()) {
        match symbol.name() {
            Ok("") | Err(_) => {}
            Ok(name) if symbol.is_undefined() => needed.push(name.into()),
            Ok(name) => _ = defined.insert(name.into(), symbol.address()),
        }
    }
    (defined, needed)
}
