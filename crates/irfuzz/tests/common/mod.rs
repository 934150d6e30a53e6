//! What the tests share. They all run the real program on a real LLVM.

mod planting;
mod running;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use irfuzz_llvm::{Instrumentation, Llvm, Worker};

pub use self::{
    planting::{plant, plant_each, replace_function, swap_strings, trap},
    running::{Running, has_ended, wait_until},
};

pub const IRFUZZ: &str = env!("CARGO_BIN_EXE_irfuzz");

/// Makes a test of each function for Rust's own LLVM, and for others that `scripts/test` installs. Those are
/// ignored unless asked for, so that `cargo test` needs nothing but Rust.
macro_rules! for_each_llvm {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn rust_llvm() {
                super::$test(None);
            }

            #[test]
            #[ignore = "needs llvm-16-dev"]
            fn llvm_16() {
                super::$test(Some("16"));
            }

            #[test]
            #[ignore = "needs scripts/install-llvms"]
            fn llvm_23() {
                super::$test(Some(&crate::common::installed("23")));
            }

            #[test]
            #[ignore = "needs scripts/install-llvms"]
            fn with_assertions() {
                super::$test(Some(&crate::common::installed("assertions")));
            }
        }
    )*};
}
pub(crate) use for_each_llvm;

/// The path of an LLVM that `scripts/install-llvms` has installed.
pub fn installed(name: &str) -> String {
    let path = format!("{}/../../target/llvms/{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&path).exists(), "run scripts/install-llvms, which installs {path}");
    path
}

pub fn llvm(which: Option<&str>) -> Llvm {
    Llvm::find(which.map(Path::new), &|_| ()).unwrap().with_worker_program(IRFUZZ)
}

pub fn worker(which: Option<&str>, target: &str, instrumentation: Instrumentation) -> Worker {
    Worker::start(&llvm(which), &target.parse().unwrap(), instrumentation).unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The path of a public bug's input.
pub fn case(name: &str) -> String {
    fixture(&format!("cases/{name}.ll")).display().to_string()
}

pub fn fixtures(directory: &str) -> Vec<PathBuf> {
    let files = files_in(fixture(directory));
    assert!(!files.is_empty());
    files
}

pub fn files_in(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// Every file under a directory, with its contents.
pub fn snapshot(directory: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    entries.map(|entry| (entry.path().into(), fs::read(entry.path()).unwrap())).collect()
}

/// A directory to run the program in.
pub struct Scratch(tempfile::TempDir);

pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs irfuzz with a script for its linker. In the script, `link` is the real one.
    pub fn run_with_linker(&self, script: &str, words: &str) -> Output {
        let sysroot = irfuzz_llvm::rust_sysroot().unwrap().display();
        let link = format!("link() {{ '{sysroot}'/lib/rustlib/*/bin/rust-lld -flavor gnu \"$@\"; }}");
        self.write("linker", format!("#!/bin/bash\n{link}\n{script}\n"));
        fs::set_permissions(self.path("linker"), fs::Permissions::from_mode(0o700)).unwrap();
        output(self.command(IRFUZZ, words).env("IRFUZZ_LINKER", self.path("linker")))
    }

    /// A scratch directory whose `out` is a copy of a fixture.
    pub fn with_output(name: &str) -> Self {
        let scratch = Self::new();
        assert!(scratch.command("cp", "-r").arg(fixture(name)).arg("out").status().unwrap().success());
        scratch
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: impl AsRef<Path>) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `words` are split at spaces.
    pub fn command(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, words: &str) -> Output {
        output(&mut self.command(IRFUZZ, words))
    }

    pub fn succeed(&self, words: &str) -> Output {
        let output = self.run(words);
        assert_eq!(output.status, Some(0), "irfuzz {words}\n{}", output.stderr);
        output
    }

    /// Gives the error.
    pub fn refuse(&self, words: &str) -> String {
        let output = self.run(words);
        assert_eq!(output.status, Some(2), "irfuzz {words}\n{}", output.stderr);
        output.stderr
    }

    pub fn names_in(&self, directory: &str) -> Vec<String> {
        files_in(self.path(directory)).iter().map(|path| path.file_name().unwrap().to_string_lossy().into()).collect()
    }

    /// The exit status too.
    pub fn repro(&self, words: &str) -> (Option<i32>, serde_json::Value) {
        let output = self.run(&format!("repro --json {words}"));
        (output.status, serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{words}: {}", output.stderr)))
    }

    /// The findings in the directory `out`.
    pub fn findings(&self, words: &str) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.succeed(&format!("findings out --json {words}")).stdout).unwrap()
    }

    pub fn cov(&self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeed(&format!("cov --json {words}")).stdout).unwrap()
    }

    /// Asserts that files read as many entries as their campaign's `stats.json` says.
    #[track_caller]
    pub fn assert_covers(&self, words: &str, stats: &serde_json::Value) {
        assert_eq!(self.cov(words)["table_read"], stats["table_read"]);
    }
}

pub fn output(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

pub fn llvm_option(which: Option<&str>) -> String {
    which.map(|which| format!("--llvm {which}")).unwrap_or_default()
}

/// Runs the RUN lines of a test, with the `llc` and `FileCheck` of one of Debian's LLVMs.
pub fn run_lit_test(test: &Path, version: u32) -> Output {
    let text = fs::read_to_string(test).unwrap();
    let runs = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix([';', '#'])?.strip_prefix(" RUN: ")));
    assert!(!runs.is_empty(), "{text}");
    let script = runs.join(" && ").replace("%%", "%").replace("%s", "\"$0\"").replace("%t", "\"$0.tmp\"");
    let path = format!("/usr/lib/llvm-{version}/bin:/usr/bin:/bin");
    output(Command::new("bash").args(["-o", "pipefail", "-c", &script]).arg(test).env("PATH", path))
}
