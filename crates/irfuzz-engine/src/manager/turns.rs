//! Shares the cores among the jobs. Each gets a first turn, and then time goes where coverage still grows, and
//! to the targets that the focus concerns.

use std::time::Duration;

use super::thread::TurnResult;
use crate::{campaign::Turn, countdown::Countdown, scheduler::Scheduler, weights::IDLE_TARGET};

/// Starting a job's workers takes a few seconds, and a turn should be worth that.
const SHORTEST_TURN: Duration = Duration::from_secs(20);
const LONGEST_TURN: Duration = Duration::from_secs(600);
/// For a run with no end.
const USUAL_TURN: Duration = Duration::from_secs(90);
/// In a run with an end, a job of average weight gets about this many turns.
const TURNS: u32 = 3;

#[derive(Clone, Copy, Default, PartialEq)]
enum JobState {
    #[default]
    Unloaded,
    Busy {
        allowed_runs: u64,
    },
    Awake,
    Asleep,
    Retired,
}

#[derive(Clone, Copy, Default)]
struct ScheduledJob {
    state: JobState,
    has_worked: bool,
    /// The square root of its recent gain, so that a vast table does not starve the others.
    growth: f64,
    /// The square root of how much of the focus concerns it.
    focus: f64,
}

pub struct Turns {
    jobs: Vec<ScheduledJob>,
    scheduler: Scheduler<usize>,
    pub cores: usize,
    /// The inputs that have not been handed out.
    runs_left: u64,
    most_runs_in_a_turn: u64,
    /// Whether the run is limited in inputs.
    is_counted: bool,
}

impl Turns {
    pub fn new(jobs: usize, cores: usize, runs: Option<u64>) -> Self {
        let runs_left = runs.unwrap_or(u64::MAX);
        let most_runs_in_a_turn = runs_left.div_ceil(jobs as u64);
        Self {
            jobs: vec![ScheduledJob::default(); jobs],
            scheduler: Scheduler::default(),
            cores,
            runs_left,
            most_runs_in_a_turn,
            is_counted: runs.is_some(),
        }
    }

    pub fn busy_count(&self) -> usize {
        self.jobs.iter().filter(|job| matches!(job.state, JobState::Busy { .. })).count()
    }

    /// The job that has had the least time for its weight comes first, after those that have had no turn.
    fn in_order(&self) -> Vec<usize> {
        let mut order = self.scheduler.in_order(0..self.jobs.len());
        order.sort_by_key(|&number| self.jobs[number].has_worked);
        order
    }

    /// A job's weight is about 1 if it is like the others that have worked.
    fn weight(&self, number: usize) -> f64 {
        let started = Vec::from_iter(self.jobs.iter().filter(|job| job.has_worked));
        let factor = |part: fn(&ScheduledJob) -> f64| {
            let mean = started.iter().map(|job| part(job)).sum::<f64>() / started.len() as f64;
            IDLE_TARGET + part(&self.jobs[number]) / mean.max(f64::EPSILON)
        };
        factor(|job| job.growth) * factor(|job| job.focus)
    }

    pub fn next(&mut self, countdown: &Countdown) -> Option<(usize, Turn)> {
        if self.busy_count() >= self.cores || countdown.is_over() {
            return None;
        }
        let is_free = |job: &ScheduledJob| {
            !matches!(job.state, JobState::Busy { .. } | JobState::Retired) && (self.runs_left > 0 || !job.has_worked)
        };
        let number = self.in_order().into_iter().find(|&number| is_free(&self.jobs[number]))?;
        let turn = Turn { time: self.turn_length(countdown), runs: self.runs_left.min(self.most_runs_in_a_turn) };
        self.runs_left -= turn.runs;
        self.jobs[number].state = JobState::Busy { allowed_runs: turn.runs };
        self.jobs[number].has_worked = true;
        Some((number, turn))
    }

    fn turn_length(&self, countdown: &Countdown) -> Duration {
        let cores = self.cores as u32;
        let jobs = self.jobs.len() as u32;
        let unstarted = self.jobs.iter().filter(|job| !job.has_worked).count() as u32;
        match countdown.time {
            _ if jobs <= cores => Duration::MAX,
            // Each job then has all its inputs in one turn.
            None if self.is_counted => Duration::MAX,
            None => USUAL_TURN,
            Some(time) => {
                let usual = (time / jobs * cores / TURNS).clamp(SHORTEST_TURN, LONGEST_TURN);
                // Half of the time is left for starting the jobs that have had no turn.
                if unstarted > 0 { usual.min(countdown.left() / (unstarted + cores) * cores / 2) } else { usual }
            }
        }
    }

    pub fn finish(&mut self, number: usize, result: TurnResult) {
        let job = &mut self.jobs[number];
        if let JobState::Busy { allowed_runs } = job.state {
            self.runs_left += allowed_runs - result.runs;
        }
        job.state = JobState::Awake;
        job.growth = result.recent_gain.sqrt();
        job.focus = (result.focus_size as f64).sqrt();
        self.scheduler.charge(number, result.time, self.weight(number));
    }

    /// Says whether any job is left.
    pub fn retire(&mut self, number: usize) -> bool {
        self.finish(number, TurnResult::default());
        self.jobs[number].state = JobState::Retired;
        self.jobs.iter().any(|job| job.state != JobState::Retired)
    }

    pub fn next_to_sleep(&mut self) -> Option<usize> {
        self.change_last(JobState::Awake, JobState::Asleep)
    }

    pub fn next_to_unload(&mut self) -> Option<usize> {
        self.change_last(JobState::Asleep, JobState::Unloaded)
    }

    /// Changes the job in this state whose turn is furthest away.
    fn change_last(&mut self, from: JobState, to: JobState) -> Option<usize> {
        let number = self.in_order().into_iter().rfind(|&number| self.jobs[number].state == from)?;
        self.jobs[number].state = to;
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 300 turns each job gets, given its recent gain and its part of the focus.
    fn turns_of(jobs: [(f64, usize); 3]) -> [usize; 3] {
        let mut scheduler = Turns::new(3, 1, None);
        let countdown = Countdown::new(None, Default::default());
        let turns: Vec<_> = (0..300)
            .map(|_| {
                let (job, turn) = scheduler.next(&countdown).unwrap();
                assert!(scheduler.next(&countdown).is_none());
                let (recent_gain, focus_size) = jobs[job];
                scheduler.finish(job, TurnResult { time: turn.time, runs: 1, recent_gain, focus_size });
                job
            })
            .collect();
        assert_eq!(turns[..3], [0, 1, 2]);
        [0, 1, 2].map(|job| turns.iter().filter(|&&it| it == job).count())
    }

    #[test]
    fn each_gets_a_turn_and_then_time_follows_growth() {
        let [none, slow, fast] = turns_of([(0.0, 0), (100.0, 0), (10_000.0, 0)]);
        assert!(10 < none && none < slow && 3 * slow < fast, "{none} {slow} {fast}");
    }

    #[test]
    fn the_target_that_a_change_concerns_gets_most_of_the_time() {
        let [other, concerned, _] = turns_of([(100.0, 0), (100.0, 3), (100.0, 0)]);
        assert!(10 < other && 8 * other < concerned, "{other} {concerned}");
    }

    #[test]
    fn runs_that_one_job_leaves_go_to_another() {
        let mut scheduler = Turns::new(3, 2, Some(100));
        let countdown = Countdown::new(None, Default::default());
        let mut total = 0;
        while let Some((job, turn)) = scheduler.next(&countdown) {
            let runs = if job == 0 { 1.min(turn.runs) } else { turn.runs };
            scheduler.finish(job, TurnResult { time: Duration::from_secs(1), runs, ..Default::default() });
            total += runs;
        }
        assert_eq!(total, 100);
    }
}
