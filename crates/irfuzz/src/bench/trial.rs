//! Gives one fuzzer its time on one target.

use std::{
    env, fmt,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use irfuzz_llvm::{Emit, Instrumentation, Limits, Outcome, Target, Worker};
use nix::{
    sys::wait::{Id, WaitPidFlag, waitid},
    unistd::Pid,
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Bench, Fuzzer, Score, fuzzer::Kind, peers::Peer, score::Effort};
use crate::{
    cli::MUTANT_TIME,
    coverage::Covered,
    findings::{Docket, Sighting},
    seeds,
    stats::Stats,
    store::{self, Directory},
};

const SCORE: &str = "score.json";

pub struct Trial<'a> {
    pub bench: &'a Bench,
    pub target: &'a Target,
    pub fuzzer: Fuzzer,
    /// Counts from 1, and is the seed of the random choices.
    pub number: u64,
}

impl Trial<'_> {
    /// An output directory like any other, whatever the fuzzer.
    pub fn path(&self) -> PathBuf {
        self.bench.directory.join(self.target_name()).join(format!("{}-{}", self.fuzzer, self.number))
    }

    /// The target's part of it.
    pub fn target_path(&self) -> PathBuf {
        self.path().join("targets").join(self.target_name())
    }

    fn target_name(&self) -> String {
        store::directory_name(self.target)
    }

    /// There is none until the trial is over.
    pub fn score(&self) -> Result<Option<Score>> {
        store::read_json(&self.path().join(SCORE))
    }

    pub fn worker(&self, instrumentation: Instrumentation) -> Result<Worker> {
        Ok(Worker::start(&self.bench.llvm, self.target, instrumentation)?)
    }

    /// A trial that was cut short starts afresh, once nothing is writing to it.
    pub fn run(&self) -> Result<()> {
        Directory::create(&self.path())?.claim(&self.target_name())?;
        store::remove_directory(&self.path())?;
        let (directory, scratch) = (Directory::create(&self.path())?, tempfile::tempdir()?);
        let mut plain = self.worker(Instrumentation::Off)?;
        let effort = match self.fuzzer.start(self, scratch.path(), &mut plain)? {
            Kind::Own(options) => self.run_irfuzz(options)?,
            Kind::Peer(peer) => self.run_peer(peer, &directory)?,
        };
        store::write_json(&self.path().join(SCORE), &Score::take(self, &directory, effort)?)
    }

    /// `irfuzz fuzz` for this target and LLVM.
    pub fn command(&self, output: &Path) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("fuzz").args(self.target.llc_args()).args(&self.bench.llvm_args).arg("--output").arg(output);
        command.args((self.target.emit == Emit::Reassembled).then_some("--assemble"));
        command.arg(format!("--seed={}", self.number)).stdin(Stdio::null());
        Ok(command)
    }

    fn run_irfuzz(&self, options: &[&str]) -> Result<Effort> {
        let (mut command, log_path) = (self.command(&self.path())?, self.path().join("log.txt"));
        command.args(options).arg(format!("--time={}ms", self.bench.time.as_millis()));
        self.bench.seeds.iter().for_each(|path| _ = command.arg("--input").arg(path));
        let (log, started) = (File::create(&log_path)?, Instant::now());
        let mut child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        let llvm_share = share_of_children(child.id());
        ensure!(child.wait()?.success(), "irfuzz failed; see {}", log_path.display());
        ensure!(started.elapsed() >= self.bench.time, "irfuzz was stopped early");
        let stats = Stats::load(&self.target_path())?.context("irfuzz saved no figures")?;
        Ok(Effort { runs: stats.runs, llvm_share })
    }

    /// Every peer is fed through the same worker as irfuzz, and keeps what covers something new.
    fn run_peer(&self, mut peer: Box<dyn Peer + '_>, directory: &Directory) -> Result<Effort> {
        let (store, docket) =
            (directory.claim(&self.target_name())?, Docket::open(directory.findings(), self.bench.version)?);
        let mut worker = self.worker(Instrumentation::On)?;
        worker.limits = Limits { time: MUTANT_TIME, ..worker.limits };
        let (mut covered, mut rng) = (Covered::new(worker.backend(), None), Pcg64Mcg::seed_from_u64(self.number));
        let (started, mut runs) = (Instant::now(), 0);
        while started.elapsed() < self.bench.time {
            let Some(input) = peer.make(rng.random())? else { continue };
            let (run, mut is_new) = (worker.compile(&input)?, false);
            runs += 1;
            match &run.outcome {
                // A failure of the bitcode reader is no bug of a backend.
                Outcome::Failed(_) if run.coverage.last_function.is_none() && !is_valid(&mut worker, &input)? => {}
                Outcome::Failed(failure) => {
                    docket.record(Sighting::new(&input, failure, self.target, worker.backend()))?
                }
                _ => run.coverage.traces().for_each(|trace| is_new |= covered.add(trace).is_any()),
            }
            if is_new {
                let extension = if seeds::is_bitcode(&input) { "bc" } else { "ll" };
                store::write(&store.corpus().join(store::short_hash(&input)).with_extension(extension), &input)?;
            }
            peer.learn(&input, &run, is_new)?;
        }
        docket.flush().map(|()| Effort { runs, llvm_share: None })
    }
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {}, trial {}", self.fuzzer, self.target, self.number)
    }
}

fn is_valid(worker: &mut Worker, input: &[u8]) -> Result<bool> {
    Ok(matches!(worker.verify(input)?, Outcome::Done(())))
}

/// Waits for a process to end, and gives the share of all its processor time that its descendants had.
fn share_of_children(pid: u32) -> Option<f64> {
    waitid(Id::Pid(Pid::from_raw(pid as i32)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).ok()?;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // After the name: its user and system time, and then those of its children.
    let times: Vec<f64> = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4).flat_map(str::parse).collect();
    Some(times.get(2..)?.iter().sum::<f64>() / times.iter().sum::<f64>())
}
