//! Shares the cores among the stations. Each gets a first turn, and then time goes where coverage still grows.

use std::time::Duration;

use super::station::Outcome;
use crate::campaign::{Clock, Turn};

/// Waking a worker takes a few seconds, and a turn should be worth that.
const SHORTEST_TURN: Duration = Duration::from_secs(20);
const LONGEST_TURN: Duration = Duration::from_secs(600);
/// For a run with no end.
const USUAL_TURN: Duration = Duration::from_secs(90);
/// A station that finds nothing still gets this part of an average one's time, since bugs need no new coverage.
const BASE_WEIGHT: f64 = 0.3;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unloaded,
    /// With the inputs that it may try.
    Busy(u64),
    Awake,
    Resting,
    Retired,
}

#[derive(Clone, Copy, Default)]
struct Station {
    state: State,
    has_worked: bool,
    seconds: f64,
    /// The root of its promise, since a vast table should not starve the others.
    hope: f64,
}

pub struct Rota {
    stations: Vec<Station>,
    pub jobs: usize,
    /// Those that have not been handed out, and the most for one turn.
    runs: (u64, u64),
}

impl Rota {
    pub fn new(stations: usize, jobs: usize, runs: Option<u64>) -> Self {
        let runs = runs.unwrap_or(u64::MAX);
        Self { stations: vec![Station::default(); stations], jobs, runs: (runs, runs.div_ceil(stations as u64)) }
    }

    pub fn is_busy(&self, station: usize) -> bool {
        matches!(self.stations[station].state, State::Busy(_))
    }

    /// The station that is due soonest comes first.
    fn in_order(&self) -> Vec<usize> {
        let usual = self.stations.iter().map(|it| it.hope).sum::<f64>() / self.stations.len() as f64;
        let due =
            |it: &Station| if it.has_worked { it.seconds / (BASE_WEIGHT + it.hope / usual.max(1e-9)) } else { -1.0 };
        let mut order: Vec<_> = (0..self.stations.len()).collect();
        order.sort_by(|&a, &b| due(&self.stations[a]).total_cmp(&due(&self.stations[b])));
        order
    }

    pub fn next(&mut self, clock: &Clock) -> Option<(usize, Turn)> {
        let busy = (0..self.stations.len()).filter(|&it| self.is_busy(it)).count();
        if busy >= self.jobs || clock.is_over() {
            return None;
        }
        let is_free =
            |it: &Station| !matches!(it.state, State::Busy(_) | State::Retired) && (self.runs.0 > 0 || !it.has_worked);
        let number = self.in_order().into_iter().find(|&it| is_free(&self.stations[it]))?;
        let turn = Turn { time: self.length(clock), runs: self.runs.0.min(self.runs.1) };
        self.runs.0 -= turn.runs;
        self.stations[number] = Station { state: State::Busy(turn.runs), has_worked: true, ..self.stations[number] };
        Some((number, turn))
    }

    fn length(&self, clock: &Clock) -> Duration {
        let (jobs, stations) = (self.jobs as u32, self.stations.len() as u32);
        let waiting = self.stations.iter().filter(|it| !it.has_worked).count() as u32;
        match clock.time {
            _ if stations <= jobs => Duration::MAX,
            None => USUAL_TURN,
            Some(time) => {
                let usual = (time / stations * jobs / 3).clamp(SHORTEST_TURN, LONGEST_TURN);
                // Half of the time is left for starting those that have not had a turn.
                if waiting > 0 { usual.min(clock.left() / (waiting + jobs) * jobs / 2) } else { usual }
            }
        }
    }

    pub fn finish(&mut self, number: usize, outcome: Outcome) {
        let station = &mut self.stations[number];
        if let State::Busy(allowed) = station.state {
            self.runs.0 += allowed - outcome.runs;
        }
        let seconds = station.seconds + outcome.time.as_secs_f64();
        *station = Station { state: State::Awake, seconds, hope: outcome.promise.sqrt(), ..*station };
    }

    /// Says whether any station is left.
    pub fn retire(&mut self, number: usize) -> bool {
        self.finish(number, Outcome::default());
        self.stations[number].state = State::Retired;
        self.stations.iter().any(|it| it.state != State::Retired)
    }

    pub fn next_to_rest(&mut self) -> Option<usize> {
        self.change_last(State::Awake, State::Resting)
    }

    pub fn next_to_unload(&mut self) -> Option<usize> {
        self.change_last(State::Resting, State::Unloaded)
    }

    fn change_last(&mut self, from: State, to: State) -> Option<usize> {
        let number = self.in_order().into_iter().rfind(|&it| self.stations[it].state == from)?;
        self.stations[number].state = to;
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gets_a_turn_and_then_time_follows_growth() {
        let (mut rota, clock) = (Rota::new(3, 1, None), Clock::new(None, Default::default()));
        let turns: Vec<_> = (0..300)
            .map(|_| {
                let (station, turn) = rota.next(&clock).unwrap();
                assert!(rota.next(&clock).is_none());
                rota.finish(station, Outcome { time: turn.time, runs: 1, promise: [0.0, 100.0, 10_000.0][station] });
                station
            })
            .collect();
        let [none, slow, fast] = [0, 1, 2].map(|station| turns.iter().filter(|&&it| it == station).count());
        assert!(turns[..3] == [0, 1, 2] && 10 < none && none < slow && 3 * slow < fast, "{none} {slow} {fast}");
    }

    #[test]
    fn runs_that_one_station_leaves_go_to_another() {
        let (mut rota, clock, mut total) = (Rota::new(3, 2, Some(100)), Clock::new(None, Default::default()), 0);
        while let Some((station, turn)) = rota.next(&clock) {
            let runs = if station == 0 { 1.min(turn.runs) } else { turn.runs };
            rota.finish(station, Outcome { time: Duration::from_secs(1), runs, promise: 0.0 });
            total += runs;
        }
        assert_eq!(total, 100);
    }
}
