//! The fuzzing loop, for one job on one target.

mod assembling;
mod batches;
mod checkpoint;
mod loading;
mod seed_progress;
#[cfg(test)]
mod tests;

use std::{
    mem,
    time::{Duration, Instant},
};

use anyhow::Result;
use tracing::warn;

pub use self::assembling::load;
use self::batches::Batch;
use crate::{
    focus::FocusReach,
    job::Activity,
    sources::{Source, Sources},
    stages::Stages,
    state::State,
    stats,
};

/// How often the job's status gets the campaign's coverage. It gets the count of inputs at once.
const STATUS_PERIOD: Duration = Duration::from_millis(500);
/// Until some inputs have compiled, each failure has the next process hit every breakpoint again. So a batch has at
/// most this many more inputs than have compiled so far.
const FIRST_BATCH: u64 = 3;

/// How long a campaign may go on before another gets the core.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub time: Duration,
    pub runs: u64,
}

pub struct Campaign {
    state: State,
    sources: Sources,
    stages: Stages,
    /// When the status was last published: in real time, and in the campaign's.
    published: (Instant, Duration),
}

impl Campaign {
    pub fn new(state: State, stages: Stages) -> Self {
        Self { state, stages, sources: Sources::default(), published: (Instant::now(), Duration::ZERO) }
    }

    pub fn add_source(&mut self, source: Box<dyn Source>) {
        let rng = self.state.job.random_stream(source.name());
        self.sources.add(source, rng);
    }

    /// Fuzzes one batch after another, and lets the stages work between them. Gives the number of inputs.
    pub fn fuzz(&mut self, turn: Turn) -> Result<u64> {
        let end = self.state.elapsed.saturating_add(turn.time);
        let runs_before = self.state.stats.inputs.runs;
        self.published.0 = Instant::now();
        self.publish(Activity::Fuzzing);
        let mut runs = 0;
        while !self.state.shared.countdown.is_over() && self.state.elapsed < end && runs < turn.runs {
            let batch_time = self.fuzz_batch(turn.runs - runs)?;
            self.stages.step(batch_time, &mut self.state)?;
            self.publish_if_due(Activity::Fuzzing);
            runs = self.state.stats.inputs.runs - runs_before;
        }
        self.stages.all.iter_mut().try_for_each(|stage| stage.end_turn(&mut self.state))?;
        // A job that has had all its inputs gets no other turn. It must not be unloaded beside the turn of the next.
        if runs == turn.runs {
            self.check_seeds();
        }
        self.publish(Activity::Fuzzing);
        Ok(runs)
    }

    /// Makes a batch from the source whose turn it is, compiles it, and learns from each outcome. Gives its time.
    fn fuzz_batch(&mut self, most_inputs: u64) -> Result<Duration> {
        let started = self.state.clock().now();
        let (source, rng, size) = self.sources.next();
        let size = size.min(most_inputs).min(self.state.meter.passed + FIRST_BATCH);
        let counts = Batch::new(&mut self.state, &mut self.stages, rng).run(source, size)?;
        let time = self.state.clock().since(started);
        self.state.elapsed += time;
        self.sources.record(counts, time);
        Ok(time)
    }

    /// The coverage that a second has brought lately.
    pub fn recent_gain(&self) -> f64 {
        self.sources.worth_a_second
    }

    /// How much of the run's focus concerns its target.
    pub fn focus_size(&self) -> usize {
        let State { shared, stats, recorder, .. } = &self.state;
        let both = shared.focus.as_ref().zip(stats.focus.as_ref());
        both.map_or(0, |(focus, reach)| focus.size_for(reach, &recorder.backend.name))
    }

    /// Ends its processes until its next turn.
    pub fn sleep(&mut self) {
        self.state.meter.compiler.sleep();
        self.state.recorder.sleep();
        self.sources.sleep();
        self.stages.all.iter_mut().for_each(|stage| stage.sleep());
    }

    /// Leaves a checkpoint. Without one nothing is lost but the time to replay the corpus.
    pub fn unload(mut self) {
        self.published.0 = Instant::now();
        self.check_seeds();
        self.publish(Activity::Waiting);
        if let Err(error) = checkpoint::save(&mut self.state, &self.stages) {
            warn!("{error:#}");
        }
    }

    /// The exit status must not depend on whether there was time for a seed.
    fn check_seeds(&mut self) {
        let state = &mut self.state;
        for stage in &mut self.stages.all {
            while state.shared.gate().is_some() && !state.shared.countdown.is_stopped() {
                match stage.check_seeds(state) {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) => state.shared.note_trouble(format!("not every seed was checked: {error:#}")),
                }
                break;
            }
        }
    }

    fn publish_if_due(&mut self, activity: Activity) {
        if self.state.elapsed >= self.published.1 + STATUS_PERIOD {
            self.publish(activity);
        }
    }

    fn publish(&mut self, activity: Activity) {
        let State { stats, covered, focus, generation, job, elapsed, .. } = &mut self.state;
        let (since, _) = mem::replace(&mut self.published, (Instant::now(), *elapsed));
        stats.seconds += since.elapsed().as_secs_f64();
        stats.coverage = covered.totals();
        stats.focus = focus.as_ref().map(|focus| focus.reach(covered));
        stats.sources = self.sources.yields();
        stats.strategies = stats::yields(&generation.mutator);
        if let Some(FocusReach { functions, .. }) = &stats.focus {
            let unreached = functions.iter().filter(|it| !it.is_reached()).count();
            self.sources.unreached_share = unreached as f64 / functions.len().max(1) as f64;
        }
        let marks = covered.marks();
        let mut status = job.status();
        (status.activity, status.stats, status.marks) = (activity, Some(stats.clone()), marks);
    }
}
