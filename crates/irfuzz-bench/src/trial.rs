//! One fuzzer's time on one target, and where its files are.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::Result;
use irfuzz_engine::output;
use irfuzz_llvm::{Emit, Instrumentation, Target, Worker};
use irfuzz_triage::files;
use serde::{Serialize, de::DeserializeOwned};
use tracing::info;

use crate::{Bench, Fuzzer};

pub struct BenchTrial<'a> {
    pub bench: &'a Bench,
    pub target: &'a Target,
    pub fuzzer: Fuzzer,
    /// Counts from 1, and is the seed of the random choices.
    pub number: u64,
}

impl BenchTrial<'_> {
    /// An output directory like any other, whatever the fuzzer.
    pub fn path(&self) -> PathBuf {
        self.bench.directory.join(self.target_name()).join(format!("{}-{}", self.fuzzer, self.number))
    }

    /// The target's part of it.
    pub fn target_path(&self) -> PathBuf {
        self.path().join("targets").join(self.target_name())
    }

    pub fn target_name(&self) -> String {
        output::directory_name(self.target)
    }

    pub fn worker(&self, instrumentation: Instrumentation) -> Result<Worker> {
        Ok(Worker::start(&self.bench.llvm, self.target, instrumentation)?)
    }

    /// Takes a measure only if the trial has none saved under this name.
    pub fn measure_once<T>(&self, name: &str, measure: impl FnOnce(&Self) -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let path = self.path().join(name).with_extension("json");
        if let Some(saved) = files::read_json(&path)? {
            return Ok(saved);
        }
        info!("measuring {name} of {self}");
        let figure = measure(self)?;
        files::write_json(&path, &figure).map(|()| figure)
    }

    /// `irfuzz fuzz` for this target and LLVM.
    pub fn command(&self, output: &Path) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("fuzz").args(self.target.llc_args()).args(&self.bench.llvm_args).arg("--output").arg(output);
        command.args((self.target.emit == Emit::Reassembled).then_some("--assemble"));
        command.arg(format!("--seed={}", self.number)).stdin(Stdio::null());
        Ok(command)
    }
}

impl fmt::Display for BenchTrial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {}, trial {}", self.fuzzer, self.target, self.number)
    }
}
