//! Shares the cores among the jobs. Each gets a first turn, and then time goes where coverage still grows, and
//! to the targets that the focus concerns.

use std::time::Duration;

use super::thread::TurnResult;
use crate::{campaign::Turn, clock::Clock};

/// Starting a job's workers takes a few seconds, and a turn should be worth that.
const SHORTEST_TURN: Duration = Duration::from_secs(20);
const LONGEST_TURN: Duration = Duration::from_secs(600);
/// For a run with no end.
const USUAL_TURN: Duration = Duration::from_secs(90);
/// In a run with an end, a job of average weight gets about this many turns.
const TURNS: u32 = 3;
/// A job that finds nothing still gets this part of an average job's time, since bugs need no new coverage.
const BASE_WEIGHT: f64 = 0.3;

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
    seconds: f64,
    /// The square root of its recent gain, so that a vast table does not starve the others.
    growth: f64,
    /// The square root of its stake in the focus.
    stake: f64,
}

pub struct TurnScheduler {
    jobs: Vec<ScheduledJob>,
    pub cores: usize,
    /// The inputs that have not been handed out.
    runs_left: u64,
    most_runs_in_a_turn: u64,
}

impl TurnScheduler {
    pub fn new(jobs: usize, cores: usize, runs: Option<u64>) -> Self {
        let runs_left = runs.unwrap_or(u64::MAX);
        let most_runs_in_a_turn = runs_left.div_ceil(jobs as u64);
        Self { jobs: vec![ScheduledJob::default(); jobs], cores, runs_left, most_runs_in_a_turn }
    }

    pub fn busy_count(&self) -> usize {
        self.jobs.iter().filter(|job| matches!(job.state, JobState::Busy { .. })).count()
    }

    /// The job that has had the least time for its weight comes first, after those that have had no turn.
    fn in_order(&self) -> Vec<usize> {
        let mean = |part: fn(&ScheduledJob) -> f64| {
            (self.jobs.iter().map(part).sum::<f64>() / self.jobs.len() as f64).max(f64::EPSILON)
        };
        let [mean_growth, mean_stake] = [mean(|job| job.growth), mean(|job| job.stake)];
        let weight =
            |job: &ScheduledJob| (BASE_WEIGHT + job.growth / mean_growth) * (BASE_WEIGHT + job.stake / mean_stake);
        let due = |job: &ScheduledJob| if job.has_worked { job.seconds / weight(job) } else { f64::MIN };
        let mut order: Vec<_> = (0..self.jobs.len()).collect();
        order.sort_by(|&a, &b| due(&self.jobs[a]).total_cmp(&due(&self.jobs[b])));
        order
    }

    pub fn next(&mut self, clock: &Clock) -> Option<(usize, Turn)> {
        if self.busy_count() >= self.cores || clock.is_over() {
            return None;
        }
        let is_free = |job: &ScheduledJob| {
            !matches!(job.state, JobState::Busy { .. } | JobState::Retired) && (self.runs_left > 0 || !job.has_worked)
        };
        let number = self.in_order().into_iter().find(|&number| is_free(&self.jobs[number]))?;
        let turn = Turn { time: self.turn_length(clock), runs: self.runs_left.min(self.most_runs_in_a_turn) };
        self.runs_left -= turn.runs;
        self.jobs[number].state = JobState::Busy { allowed_runs: turn.runs };
        self.jobs[number].has_worked = true;
        Some((number, turn))
    }

    fn turn_length(&self, clock: &Clock) -> Duration {
        let cores = self.cores as u32;
        let jobs = self.jobs.len() as u32;
        let unstarted = self.jobs.iter().filter(|job| !job.has_worked).count() as u32;
        match clock.time {
            _ if jobs <= cores => Duration::MAX,
            None => USUAL_TURN,
            Some(time) => {
                let usual = (time / jobs * cores / TURNS).clamp(SHORTEST_TURN, LONGEST_TURN);
                // Half of the time is left for starting the jobs that have had no turn.
                if unstarted > 0 { usual.min(clock.left() / (unstarted + cores) * cores / 2) } else { usual }
            }
        }
    }

    pub fn finish(&mut self, number: usize, result: TurnResult) {
        let job = &mut self.jobs[number];
        if let JobState::Busy { allowed_runs } = job.state {
            self.runs_left += allowed_runs - result.runs;
        }
        job.state = JobState::Awake;
        job.seconds += result.time.as_secs_f64();
        job.growth = result.recent_gain.sqrt();
        job.stake = (result.stake as f64).sqrt();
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

    /// How many of 300 turns each job gets, given its recent gain and its stake.
    fn turns_of(jobs: [(f64, usize); 3]) -> [usize; 3] {
        let mut scheduler = TurnScheduler::new(3, 1, None);
        let clock = Clock::new(None, Default::default());
        let turns: Vec<_> = (0..300)
            .map(|_| {
                let (job, turn) = scheduler.next(&clock).unwrap();
                assert!(scheduler.next(&clock).is_none());
                let (recent_gain, stake) = jobs[job];
                scheduler.finish(job, TurnResult { time: turn.time, runs: 1, recent_gain, stake });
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
        let mut scheduler = TurnScheduler::new(3, 2, Some(100));
        let clock = Clock::new(None, Default::default());
        let mut total = 0;
        while let Some((job, turn)) = scheduler.next(&clock) {
            let runs = if job == 0 { 1.min(turn.runs) } else { turn.runs };
            scheduler.finish(job, TurnResult { time: Duration::from_secs(1), runs, ..Default::default() });
            total += runs;
        }
        assert_eq!(total, 100);
    }
}
