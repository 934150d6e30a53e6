//! LLVM's FuzzMutate. A mutant that covers a new block or table entry becomes a parent.

use std::{
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Compilation, Outcome, Worker};

use super::peer::{Peer, build, encoded_seeds, output_of, receive, send, tool};
use crate::{Bench, trial::BenchTrial};

pub struct FuzzMutate {
    mutator: Child,
    /// As bitcode. Nothing at all is an empty module.
    parents: Vec<Vec<u8>>,
}

impl FuzzMutate {
    /// Gives the path of the program that mutates.
    pub fn prepare(bench: &Bench) -> Result<PathBuf> {
        let mut config = Command::new(tool(bench, "llvm-config", "llvm")?);
        let flags = output_of(config.args(["--cxxflags", "--ldflags", "--libs", "--system-libs", "fuzzmutate"]))?;
        let mut flags: Vec<_> = String::from_utf8_lossy(&flags).split_whitespace().map(String::from).collect();
        flags.push(format!("-Wl,-rpath,{}", bench.llvm.prefix().join("lib").display()));
        build(bench, include_str!("fuzzmutate.cpp"), &flags)
    }

    pub fn start(trial: &BenchTrial, plain: &mut Worker) -> Result<Self> {
        let parents = [vec![Vec::new()], encoded_seeds(trial.bench, plain)?].concat();
        let mut command = Command::new(Self::prepare(trial.bench)?);
        Ok(Self {
            mutator: command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?,
            parents,
        })
    }
}

impl Peer for FuzzMutate {
    fn make(&mut self, seed: u32) -> Result<Option<Vec<u8>>> {
        let Child { stdin: Some(requests), stdout: Some(answers), .. } = &mut self.mutator else {
            unreachable!("both were piped")
        };
        let parent = &self.parents[seed as usize % self.parents.len()];
        let asked = requests.write_all(&seed.to_ne_bytes()).and_then(|()| send(requests, parent));
        let mutant = asked.and_then(|()| receive(answers)).ok().context("FuzzMutate's process has ended")?;
        Ok(Some(mutant).filter(|mutant| !mutant.is_empty()))
    }

    fn learn(&mut self, input: &[u8], run: &Compilation, is_new: bool) -> Result<()> {
        self.parents.extend((is_new && matches!(run.outcome, Outcome::Done(()))).then(|| input.into()));
        Ok(())
    }
}

impl Drop for FuzzMutate {
    /// The mutator's process ends when its input does.
    fn drop(&mut self) {
        let _ = self.mutator.wait();
    }
}
