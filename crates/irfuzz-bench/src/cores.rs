//! Gives each trial a core of its own.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use irfuzz_engine::countdown::whole_seconds;
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};
use tracing::{dispatcher, info};

use crate::trial::BenchTrial;

/// Each job has a core to itself, with all the processes that it starts. After an error no further trial is begun.
pub fn run_on_cores(trials: &[BenchTrial], jobs: usize) -> Result<()> {
    let cores = cores()?;
    let count = trials.len();
    let started = Instant::now();
    ensure!(jobs <= cores.len(), "each job needs a core of its own, and there are {}", cores.len());
    let begun = AtomicUsize::new(0);
    let work = |core| {
        pin_to(core)?;
        loop {
            let place = begun.fetch_add(1, Relaxed);
            let Some(trial) = trials.get(place) else { return Ok(()) };
            info!("{}: {} of {count}: {trial}", whole_seconds(started.elapsed()), place + 1);
            trial.run().with_context(|| trial.to_string()).inspect_err(|_| begun.store(count, Relaxed))?;
        }
    };
    let log = &dispatcher::get_default(Clone::clone);
    thread::scope(|scope| {
        let jobs: Vec<_> = cores[..jobs]
            .iter()
            .map(|&core| scope.spawn(move || dispatcher::with_default(log, || work(core))))
            .collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("a job has no bug"))
    })
}

/// Does some work on the first core, while this thread waits.
pub fn on_one_core<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let log = dispatcher::get_default(Clone::clone);
    let pinned = || pin_to(cores()?[0]).and_then(|()| dispatcher::with_default(&log, work));
    thread::scope(|scope| scope.spawn(pinned).join().expect("the work has no bug"))
}

/// The cores that this process may use.
fn cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect())
}

/// Binds this thread, and whatever it starts.
fn pin_to(core: usize) -> Result<()> {
    let mut only = CpuSet::new();
    only.set(core)?;
    Ok(sched_setaffinity(Pid::from_raw(0), &only)?)
}
