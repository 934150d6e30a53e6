//! Who gets how much of the time. The [scheduler](crate::scheduler) applies these.

/// The shares of a campaign's time for its stages. The sources get what those leave.
pub mod share {
    /// For work that is done whenever there is any, such as running a program that is full.
    pub const UNLIMITED: f64 = f64::INFINITY;
    /// `--triage-share` is divided between the further oracles and the examination of findings.
    pub const SCREENING_PART: f64 = 1.0 / 3.0;
    pub const EXAMINATION_PART: f64 = 2.0 / 3.0;
    /// Replaces [`EXAMINATION_PART`] while a finding is pending. Until it has a cause, each repeat of its bug costs time.
    pub const PENDING_PART: f64 = 1.0;
    /// Within the examinations, this part of `--triage-share` may go to samples that are unlikely to be new bugs.
    pub const SPARE_PART: f64 = 1.0 / 3.0;
    /// For comparing code with the baseline's: of the inputs that reach the focus, and of the others. The others may
    /// show a change in a table of data.
    pub const COMPARISON: [f64; 2] = [0.3, 0.08];
    /// Replaces [`COMPARISON`] after a change in how the target is set up, which may show in any input.
    pub const COMPARISON_AFTER_SET_UP: [f64; 2] = [0.2, 0.2];
    pub const VARIANTS: f64 = 0.25;
    /// For finding out whether slow inputs finish. One that is skipped is saved, and is examined in spare time.
    pub const SLOW_INPUTS: f64 = 0.04;
}

/// The base weights of the sources. Each source also gets its share of the recent gain, which is at most 1.
pub mod source {
    /// For a source that reaches most of a backend, and for one that reaches a part.
    pub const MAJOR: f64 = 0.2;
    pub const MINOR: f64 = 0.03;
    /// The sweep comes to an end, so it can have more than the sources that never do.
    pub const SWEEP: f64 = 0.5;
    /// No other source would select the hard patterns, so aiming gets up to this much more while it succeeds.
    pub const SUCCESSFUL_AIMING: f64 = 0.3;
    /// Ordinary mutants get up to this much more as coverage stops growing.
    pub const ORDINARY: f64 = 4.0;
    /// A source that aims at the focus gets more time than all the others together.
    pub const FOCUS: f64 = 2.0;
    /// Replaces [`FOCUS`] after an upgrade, when most inputs have other code.
    pub const BROAD_FOCUS: f64 = 0.3;
}

/// Wrong code gets this many times the examination time of other new failures, since it is that much slower to examine.
pub const WRONG_CODE: f64 = 2.0;

/// A target that finds nothing still gets this part of an average target's time, since bugs need no new coverage.
pub const IDLE_TARGET: f64 = 0.3;
