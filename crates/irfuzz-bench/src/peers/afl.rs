//! AFL++, mutating the bytes of bitcode.
//!
//! The LLVM is not compiled for AFL++. So `afl-fuzz` runs a stand-in, which passes each input to us and fills the
//! coverage map with what the worker saw: the new blocks, and every table entry.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use irfuzz_llvm::{Compilation, Outcome, Worker};
use rustc_hash::FxHashMap;

use super::{
    Stress,
    peer::{Peer, build, encoded_seeds, receive, send},
};
use crate::{Bench, trial::BenchTrial};

const MAP_SIZE: u32 = 1 << 18;
/// AFL++ cannot start from nothing. Without the user's seeds it gets as many as in the paper, and small ones.
const SEEDS: u32 = 92;
const SEED_SIZE: u32 = 10;
/// A trimmed input would seem to have lost its blocks, since each is reported once.
const SWITCHES: [&str; 6] =
    ["NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES", "DISABLE_TRIM", "FAST_CAL"];

pub struct Afl {
    /// Declared first, so that it closes first.
    line: UnixStream,
    _process: AflProcess,
    /// The map of each input that covered something new. AFL++ runs those again, and expects the same.
    maps: FxHashMap<Vec<u8>, Vec<u8>>,
}

struct AflProcess(Child);

impl Afl {
    /// Gives the path of the stand-in.
    pub fn prepare(bench: &Bench) -> Result<PathBuf> {
        Command::new("afl-fuzz").arg("-h").output().context("cannot run afl-fuzz; install afl++")?;
        Stress::prepare(bench)?;
        build(bench, include_str!("afl.cpp"), &["-std=c++17"])
    }

    pub fn start(trial: &BenchTrial, scratch: &Path, plain: &mut Worker) -> Result<Self> {
        let [seeds, socket, log] = ["seeds", "socket", "log"].map(|name| scratch.join(name));
        fs::create_dir(&seeds)?;
        for (number, seed) in Self::seeds(trial, plain)?.iter().enumerate() {
            fs::write(seeds.join(number.to_string()), seed)?;
        }
        let listener = UnixListener::bind(&socket)?;
        let mut command = Command::new("afl-fuzz");
        command.envs(SWITCHES.map(|switch| (format!("AFL_{switch}"), "1"))).env("AFL_MAP_SIZE", MAP_SIZE.to_string());
        // The worker keeps the time, so AFL++ must not.
        command.args(["-t", "600000", "-s", &trial.number.to_string(), "-i", "seeds", "-o", "out", "--"]);
        command.arg(Self::prepare(trial.bench)?).args(["socket", "@@"]).current_dir(scratch);
        let mut process = AflProcess(command.stdin(Stdio::null()).stdout(File::create(&log)?).spawn()?);
        listener.set_nonblocking(true)?;
        loop {
            match listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(10)),
                accepted => return Ok(Self { line: accepted?.0, _process: process, maps: FxHashMap::default() }),
            }
            ensure!(process.0.try_wait()?.is_none(), "afl-fuzz failed:\n{}", fs::read_to_string(&log)?);
        }
    }

    fn seeds(trial: &BenchTrial, plain: &mut Worker) -> Result<Vec<Vec<u8>>> {
        let mut seeds = encoded_seeds(trial.bench, plain)?;
        let stress = Stress::prepare(trial.bench)?;
        let numbers = (1..=SEEDS).map(|number| number + SEEDS * trial.number as u32);
        let wanted = if seeds.is_empty() { usize::MAX } else { 0 };
        for text in numbers.take(wanted).filter_map(|number| stress.generate(number, SEED_SIZE)) {
            if let Outcome::Done(bitcode) = plain.encode(&text)? {
                seeds.push(bitcode);
            }
        }
        Ok(seeds)
    }
}

impl Peer for Afl {
    fn make(&mut self, _: u32) -> Result<Option<Vec<u8>>> {
        loop {
            let input = receive(&mut self.line).ok().context("afl-fuzz has ended")?;
            match self.maps.get(&input) {
                Some(map) => send(&mut self.line, map)?,
                None => return Ok(Some(input)),
            }
        }
    }

    /// An input that fails gets only the slot that every input has, so AFL++ drops it.
    fn learn(&mut self, input: &[u8], run: &Compilation, is_new: bool) -> Result<()> {
        let traces = run.coverage.traces().filter(|_| !matches!(run.outcome, Outcome::Failed(_)));
        let slots = traces.flat_map(|it| it.blocks.iter().copied().chain(it.entries.iter().map(|entry| !entry)));
        let map: Vec<u8> = slots.chain([0]).flat_map(|slot| (slot % MAP_SIZE).to_ne_bytes()).collect();
        send(&mut self.line, &map)?;
        self.maps.extend(is_new.then(|| (input.into(), map)));
        Ok(())
    }
}

impl Drop for AflProcess {
    /// Once the line has closed, the stand-in ends, and `afl-fuzz` with it. That frees its shared memory.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
