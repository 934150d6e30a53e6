//! Times the parts of a campaign, on the inputs that a trial of irfuzz kept.

use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use irfuzz_engine::stats;
use irfuzz_ir::Module;
use irfuzz_llvm::{Instrumentation, Llc, Worker};
use serde::{Deserialize, Serialize};

use crate::{
    score::{self, Score},
    trial::BenchTrial,
};

/// This many functions are timed, from all over the corpus.
const SAMPLE: usize = 256;
const BATCH: usize = 64;
/// Each batch is compiled this many times, and the quickest counts.
const ROUNDS: usize = 7;

/// The contents of `speed.json`.
#[derive(Serialize, Deserialize)]
pub struct Speed {
    /// From starting `irfuzz fuzz` to its end after one input.
    pub start_seconds: f64,
    pub llvm_share: Option<f64>,
    /// What warm instrumentation adds to the time of compiling, as a part of it.
    pub instrumentation: f64,
    /// In batches, with instrumentation.
    pub functions_a_second: f64,
    /// With a process for each. This is `None` if this LLVM has no `llc`.
    pub llc_functions_a_second: Option<f64>,
    /// The inputs a second in the second minute and in the last, of a trial that has three.
    pub early_and_late: Option<[f64; 2]>,
}

impl Speed {
    pub fn of(trial: &BenchTrial) -> Result<Self> {
        trial.measure_once("speed", Self::measure)
    }

    fn measure(trial: &BenchTrial) -> Result<Self> {
        let mut plain = trial.worker(Instrumentation::Off)?;
        let mut instrumented = trial.worker(Instrumentation::On)?;
        let functions = sample(trial)?;
        let [without, with] = time_batches([&mut plain, &mut instrumented], &functions)?;
        let rate = |time: Duration| functions.len() as f64 / time.as_secs_f64();
        Ok(Self {
            start_seconds: time_start(trial)?.as_secs_f64(),
            llvm_share: Score::of(trial)?.and_then(|score| score.effort.llvm_share),
            instrumentation: with.div_duration_f64(without) - 1.0,
            functions_a_second: rate(with),
            llc_functions_a_second: time_llc(trial, &plain, &functions)?.map(rate),
            early_and_late: early_and_late(&stats::timeline(&trial.target_path())?),
        })
    }
}

fn sample(trial: &BenchTrial) -> Result<Vec<Module>> {
    let files = score::kept_by(trial)?;
    let mut functions = Vec::new();
    for (_, path) in files.iter().step_by(files.len() / SAMPLE + 1) {
        let module = irfuzz_ir::parse(&fs::read_to_string(path)?).with_context(|| path.display().to_string())?;
        functions.extend(module.split().filter(Module::is_linkable));
    }
    ensure!(!functions.is_empty(), "{trial} kept nothing to time");
    let step = (functions.len() / SAMPLE).max(1);
    Ok(functions.into_iter().step_by(step).take(SAMPLE).collect())
}

/// The two workers take turns, so that whatever else slows the machine falls on both.
fn time_batches(workers: [&mut Worker; 2], functions: &[Module]) -> Result<[Duration; 2]> {
    let mut totals = [Duration::ZERO; 2];
    for batch in functions.chunks(BATCH) {
        let mut quickest = [Duration::MAX; 2];
        for which in (0..2).cycle().take(2 * ROUNDS) {
            let started = Instant::now();
            workers[which].compile(Module::link(batch).to_string().as_bytes())?;
            quickest[which] = quickest[which].min(started.elapsed());
        }
        totals = [0, 1].map(|which| totals[which] + quickest[which]);
    }
    Ok(totals)
}

fn time_llc(trial: &BenchTrial, worker: &Worker, functions: &[Module]) -> Result<Option<Duration>> {
    let Some(llc) = Llc::beside(&trial.bench.llvm, worker.backend()) else { return Ok(None) };
    let started = Instant::now();
    for function in functions {
        llc.run(trial.target, function.to_string().as_bytes(), worker.limits)?;
    }
    Ok(Some(started.elapsed()))
}

fn time_start(trial: &BenchTrial) -> Result<Duration> {
    let scratch = tempfile::tempdir()?;
    let started = Instant::now();
    let mut command = trial.command(scratch.path())?;
    command.args(["--runs=1", "--triage-share=0"]).stdout(Stdio::null()).stderr(Stdio::null());
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(started.elapsed())
}

fn early_and_late(timeline: &[stats::Moment]) -> Option<[f64; 2]> {
    let at = |seconds: f64| timeline.iter().min_by_key(|moment| (moment.seconds - seconds).abs() as u64);
    let minute_to = |end: f64| {
        let from = at(end - 60.0)?;
        let to = at(end)?;
        Some((to.runs - from.runs) / (to.seconds - from.seconds))
    };
    let end = Some(timeline.last()?.seconds).filter(|&end| end >= 180.0)?;
    Some([minute_to(120.0)?, minute_to(end)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speeds_are_those_of_the_second_minute_and_the_last() {
        let moment = |step: u32| {
            let seconds = f64::from(10 * step);
            stats::Moment { seconds, runs: 100.0 * seconds.min(120.0) + 40.0 * seconds, table_read: 0.0, blocks: 0.0 }
        };
        let timeline: Vec<_> = (1..=30).map(moment).collect();
        assert_eq!(early_and_late(&timeline), Some([140.0, 40.0]));
        assert_eq!(early_and_late(&timeline[..17]), None);
    }
}
