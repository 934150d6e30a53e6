//! The figures of a target, as the screen, the summary and the HTML page show them.

use std::time::Duration;

use irfuzz_engine::{countdown::whole_seconds, stats::Stats};
use irfuzz_triage::Finding;

/// How many bugs were met in the target's backend.
pub fn bugs_of(stats: &Stats, findings: &[(String, Finding)]) -> usize {
    findings
        .iter()
        .filter(|(_, it)| it.is_confirmed_bug() && it.details.backends.contains(&stats.about.backend))
        .count()
}

/// The columns of a table of targets, after their names.
pub const HEADINGS: [&str; 9] =
    ["time", "runs", "a second", "table", "patterns", "checked", "blocks", "corpus", "bugs"];

pub fn cells(stats: &Stats, findings: &[(String, Finding)]) -> [String; 9] {
    let percent = |share: Option<f64>| share.map_or("-".into(), |share| format!("{share:.1}%"));
    [
        whole_seconds(Duration::try_from_secs_f64(stats.seconds).unwrap_or_default()),
        stats.inputs.runs.to_string(),
        format!("{:.0}", stats.speed()),
        format!("{:.2}%", stats.coverage.table_percent()),
        percent(stats.coverage.pattern_percent()),
        percent(stats.coverage.checked_percent()),
        stats.coverage.blocks.to_string(),
        stats.corpus.to_string(),
        bugs_of(stats, findings).to_string(),
    ]
}
