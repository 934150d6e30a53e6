//! Gives one fuzzer its time on one target.

use std::{fs::File, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use irfuzz_engine::{coverage::Covered, options::MUTANT_TIME, output::OutputDirectory, stats::Stats};
use irfuzz_llvm::{Instrumentation, Limits, Outcome, Worker};
use irfuzz_triage::{Circumstance, Failure, FindingStore, LlvmToolchain, Report, classify, files, import};
use nix::{
    sys::wait::{Id, WaitPidFlag, waitid},
    unistd::Pid,
};
use procfs::process::Process;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    Bench, Fuzzer,
    failure_times::FailureTimes,
    peers::{Afl, Csmith, FuzzMutate, Peer, Stress},
    score::{Score, TrialEffort},
    trial::BenchTrial,
};

/// How a fuzzer is run.
enum Launch<'a> {
    /// As `irfuzz fuzz` with these options.
    Own(&'static [&'static str]),
    Peer(Box<dyn Peer + 'a>),
}

impl Fuzzer {
    /// Finds or builds the programs that it needs.
    pub(crate) fn prepare(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Irfuzz | Self::NoFeedback | Self::Branches | Self::Entries | Self::PaperOperations => Ok(()),
            Self::Fuzzmutate => FuzzMutate::prepare(bench).map(drop),
            Self::LlvmStress => Stress::prepare(bench).map(drop),
            Self::Afl => Afl::prepare(bench).map(drop),
            Self::CsmithO2 | Self::CsmithO3 => Csmith::prepare(bench).map(drop),
        }
        .with_context(|| format!("cannot run {self}, which --fuzzers can leave out"))
    }

    /// A peer may use the `scratch` directory, and a worker without instrumentation.
    fn start<'a>(self, trial: &BenchTrial, scratch: &Path, plain: &'a mut Worker) -> Result<Launch<'a>> {
        Ok(match self {
            Self::Irfuzz => Launch::Own(&[]),
            Self::NoFeedback => Launch::Own(&["--feedback=none"]),
            Self::Branches => Launch::Own(&["--feedback=branches"]),
            Self::Entries => Launch::Own(&["--feedback=entries"]),
            Self::PaperOperations => Launch::Own(&["--operations=paper"]),
            Self::Fuzzmutate => Launch::Peer(Box::new(FuzzMutate::start(trial, plain)?)),
            Self::LlvmStress => Launch::Peer(Box::new(Stress::prepare(trial.bench)?)),
            Self::Afl => Launch::Peer(Box::new(Afl::start(trial, scratch, plain)?)),
            Self::CsmithO2 => Launch::Peer(Box::new(Csmith::start(trial, "-O2", scratch, plain)?)),
            Self::CsmithO3 => Launch::Peer(Box::new(Csmith::start(trial, "-O3", scratch, plain)?)),
        })
    }
}

impl BenchTrial<'_> {
    /// A trial that was cut short starts afresh, once nothing is writing to it.
    pub fn run(&self) -> Result<()> {
        OutputDirectory::create(&self.path())?.claim(&self.target_name())?;
        files::remove_directory(&self.path())?;
        let directory = OutputDirectory::create(&self.path())?;
        let scratch = tempfile::tempdir()?;
        let mut plain = self.worker(Instrumentation::Off)?;
        let launch = self.fuzzer.start(self, scratch.path(), &mut plain)?;
        let (times, effort) = FailureTimes::during(&directory.findings(), || match launch {
            Launch::Own(options) => self.run_irfuzz(options),
            Launch::Peer(peer) => self.run_peer(peer, &directory),
        });
        Score::take(self, &directory, effort?, &times)?.save(self)
    }

    fn run_irfuzz(&self, options: &[&str]) -> Result<TrialEffort> {
        let mut command = self.command(&self.path())?;
        let log_path = self.path().join("log.txt");
        command.args(options).arg(format!("--time={}ms", self.bench.time.as_millis()));
        self.bench.seeds.iter().for_each(|path| _ = command.arg("--input").arg(path));
        let log = File::create(&log_path)?;
        let started = Instant::now();
        let mut child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        let llvm_share = share_of_children(child.id() as i32);
        ensure!(child.wait()?.success(), "irfuzz failed; see {}", log_path.display());
        ensure!(started.elapsed() >= self.bench.time, "irfuzz was stopped early");
        let stats = Stats::load(&self.target_path())?.context("irfuzz saved no figures")?;
        Ok(TrialEffort { runs: stats.inputs.runs, llvm_share })
    }

    /// Every peer is fed through the same worker as irfuzz, and keeps what covers something new.
    fn run_peer(&self, mut peer: Box<dyn Peer + '_>, directory: &OutputDirectory) -> Result<TrialEffort> {
        let target = directory.claim(&self.target_name())?;
        let toolchain = LlvmToolchain::new(&self.bench.llvm, self.bench.version)?;
        let findings = FindingStore::open(directory.findings(), directory.excused(), toolchain)?;
        let mut worker = self.worker(Instrumentation::On)?;
        worker.limits = Limits { time: MUTANT_TIME, ..worker.limits };
        let mut covered = Covered::new(worker.backend(), None);
        let mut rng = Pcg64Mcg::seed_from_u64(self.number);
        let started = Instant::now();
        let mut runs = 0;
        while started.elapsed() < self.bench.time {
            let Some(input) = peer.make(rng.random())? else { continue };
            let run = worker.compile(&input)?;
            let mut is_new = false;
            runs += 1;
            match &run.outcome {
                // A failure of the bitcode reader is no bug of a backend.
                Outcome::Failed(_) if run.coverage.last_function.is_none() && !is_valid(&mut worker, &input)? => {}
                Outcome::Failed(failure) => {
                    let classified = classify(Report::of_log(failure), Circumstance::Plain, &worker.backend().name);
                    findings.record(Failure::new(&input, classified, self.target, worker.backend()))?
                }
                _ => run.coverage.traces().for_each(|trace| is_new |= covered.add(trace).is_any()),
            }
            if is_new {
                let extension = if import::is_bitcode(&input) { "bc" } else { "ll" };
                files::write(&target.corpus().join(files::short_hash(&input)).with_extension(extension), &input)?;
            }
            peer.learn(&input, &run, is_new)?;
        }
        findings.flush().map(|()| TrialEffort { runs, llvm_share: None })
    }
}

fn is_valid(worker: &mut Worker, input: &[u8]) -> Result<bool> {
    Ok(matches!(worker.verify(input)?, Outcome::Done(())))
}

/// Waits for a process to end, and gives the share of all its processor time that its descendants had.
fn share_of_children(pid: i32) -> Option<f64> {
    waitid(Id::Pid(Pid::from_raw(pid)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).ok()?;
    let stat = Process::new(pid).ok()?.stat().ok()?;
    let of_children = (stat.cutime + stat.cstime) as f64;
    Some(of_children / (of_children + (stat.utime + stat.stime) as f64))
}
