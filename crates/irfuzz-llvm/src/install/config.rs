//! Asks `llvm-config` about an installation.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use regex::Regex;

pub struct Config {
    pub program: PathBuf,
    pub major: u32,
    pub library_directory: PathBuf,
}

impl Config {
    pub fn ask(program: &Path) -> Option<Self> {
        let answer = run(program, &["--version", "--libdir"])?;
        let (version, directory) = answer.split_once('\n')?;
        let major = version.split('.').next()?.parse().ok()?;
        Some(Self { program: program.into(), major, library_directory: directory.into() })
    }

    /// Every `llvm-config` and `llvm-config-N` on the path, in the path's order.
    pub fn installed() -> Vec<Self> {
        let name = Regex::new("^llvm-config").expect("it is valid");
        let mut programs = Vec::new();
        for program in which::which_re(name).into_iter().flatten().flat_map(fs::canonicalize) {
            if !programs.contains(&program) {
                programs.push(program);
            }
        }
        programs.iter().filter_map(|program| Self::ask(program)).collect()
    }

    /// The words that `llvm-config` prints for these arguments, or nothing if it fails.
    pub fn words(&self, arguments: &[&str]) -> Option<Vec<String>> {
        Some(run(&self.program, arguments)?.split_whitespace().map(String::from).collect())
    }
}

fn run(program: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}
