//! Predicts how long pending findings will take to examine, from those that a run has settled.

use std::time::Duration;

/// Until some have been timed, a finding is expected to take this long. That counts as this many timings.
const USUAL_TIME: Duration = Duration::from_secs(4);
const USUAL_TIME_WEIGHT: u32 = 2;

#[derive(Default)]
pub struct ExaminationPace {
    spent: Duration,
    settled: u32,
}

impl ExaminationPace {
    /// Adds the time of one slice. The time of a sample counts too, since samples take their turns between the findings.
    pub fn record(&mut self, time: Duration, has_settled_finding: bool) {
        self.spent += time;
        self.settled += u32::from(has_settled_finding);
    }

    pub fn time_for(&self, findings: usize) -> Duration {
        (self.spent + USUAL_TIME * USUAL_TIME_WEIGHT) / (self.settled + USUAL_TIME_WEIGHT) * findings as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_samples_is_spread_over_the_findings() {
        let mut pace = ExaminationPace::default();
        pace.record(USUAL_TIME, true);
        assert_eq!(pace.time_for(2), 2 * USUAL_TIME);
        pace.record(3 * USUAL_TIME, false);
        assert_eq!(pace.time_for(2), 4 * USUAL_TIME);
    }
}
