//! Csmith's programs, which clang optimises for the target. Generating and optimising count as part of its time.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use irfuzz_llvm::Worker;
use irfuzz_triage::import::{self, SeedCpu};

use super::peer::{Peer, output_of, tool};
use crate::{Bench, trial::BenchTrial};

/// Csmith's minimal runtime needs no C library for the target.
const FLAGS: [&str; 7] =
    ["-S", "-emit-llvm", "-w", "-ffreestanding", "-DCSMITH_MINIMAL", "-I/usr/include/csmith", "-o-"];

/// Csmith's runtime includes these headers, which Debian does not ship.
const HEADERS: [(&str, &str); 2] = [
    ("custom_stdint_x86.h", "#include <stdint.h>\n"),
    ("custom_limits.h", "#include <float.h>\n#include <limits.h>\n"),
];

pub struct Csmith<'a> {
    clang: Command,
    source: PathBuf,
    reader: &'a mut Worker,
}

impl<'a> Csmith<'a> {
    /// Gives the path of clang.
    pub fn prepare(bench: &Bench) -> Result<PathBuf> {
        let scratch = tempfile::tempdir()?;
        output_of(Command::new("csmith").arg("--version").current_dir(&scratch))
            .context("install csmith and libcsmith-dev")?;
        tool(bench, "clang", "clang")
    }

    pub fn start(trial: &BenchTrial, level: &str, scratch: &Path, plain: &'a mut Worker) -> Result<Self> {
        let mut clang = Command::new(Self::prepare(trial.bench)?);
        let source = scratch.join("program.c");
        clang.args(FLAGS).arg(level).arg(format!("--target={}", plain.backend().triple)).arg(&source);
        clang.args(["-Wno-implicit-function-declaration", "-idirafter"]).arg(scratch);
        HEADERS.iter().try_for_each(|(name, text)| fs::write(scratch.join(name), text))?;
        for feature in &trial.target.features {
            clang.args(["-Xclang", "-target-feature", "-Xclang", feature]);
        }
        // The vectoriser should know the CPU, and the driver's option for that differs by architecture.
        fs::write(&source, "#include \"csmith.h\"\n")?;
        let with = |option: &str| {
            let mut command = Command::new(clang.get_program());
            command.args(clang.get_args()).arg(format!("{option}={}", trial.target.cpu));
            command.arg("-Werror=unused-command-line-argument");
            output_of(&mut command).is_ok().then_some(command)
        };
        let options = if plain.backend().name == "X86" { ["-march", "-mcpu"] } else { ["-mcpu", "-march"] };
        let for_cpu = (!trial.target.cpu.is_empty()).then(|| options.into_iter().find_map(with));
        let mut clang = for_cpu.flatten().unwrap_or(clang);
        output_of(&mut clang)?;
        Ok(Self { clang, source, reader: plain })
    }
}

impl Peer for Csmith<'_> {
    fn make(&mut self, seed: u32) -> Result<Option<Vec<u8>>> {
        let mut csmith = Command::new("csmith");
        // Csmith leaves a file in its working directory.
        csmith.args(["--seed", &seed.to_string(), "-o"]).arg(&self.source).current_dir(self.source.with_file_name(""));
        let Ok(text) = output_of(&mut csmith).and_then(|_| output_of(&mut self.clang)) else { return Ok(None) };
        let module = import::bytes(self.reader, &text)?
            .and_then(|it| import::retarget(it, self.reader.backend(), SeedCpu::Remove));
        Ok(module.ok().map(|module| module.to_string().into_bytes()))
    }
}
