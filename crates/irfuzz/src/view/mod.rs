//! Shows a run as it goes: a screen on a terminal, and otherwise lines for a log.

mod screen;
pub mod summary;

use std::{
    collections::BTreeSet,
    env,
    io::{self, IsTerminal, Write},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use self::screen::Screen;
use crate::{
    campaign::Common,
    findings::Finding,
    fleet::{Row, State},
    progress::Pace,
    stats::Stats,
};

const LOG_PERIOD: Duration = Duration::from_secs(5);
const SCREEN_PERIOD: Duration = Duration::from_millis(400);

/// The notes that wait for standard error, while the screen has it.
fn held_notes() -> MutexGuard<'static, Option<Vec<String>>> {
    static NOTES: Mutex<Option<Vec<String>>> = Mutex::new(None);
    NOTES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints a line that stays. A run goes on even if no one is listening any more.
pub fn note(line: &str) {
    match &mut *held_notes() {
        Some(notes) => notes.push(line.into()),
        None => _ = writeln!(io::stderr(), "{line}"),
    }
}

/// For what every job and every target would say.
pub fn warn_once(warning: &str) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.into()) {
        note(&format!("warning: {warning}"));
    }
}

pub struct View {
    screen: Option<Screen>,
    pace: Pace,
}

impl View {
    pub fn open() -> Self {
        let is_fit = io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|kind| kind != "dumb");
        let screen = is_fit.then(Screen::open).and_then(Result::ok);
        *held_notes() = screen.is_some().then(Vec::new);
        Self { pace: Pace::every(if screen.is_some() { SCREEN_PERIOD } else { LOG_PERIOD }), screen }
    }

    pub fn show(&mut self, common: &Common, rows: impl FnOnce() -> Vec<Row>) {
        // A second Ctrl-C leaves no time to restore the terminal.
        if common.clock.is_stopped() {
            return self.close();
        }
        if !self.pace.is_due() {
            return;
        }
        let (rows, mut bugs) = (rows(), common.findings.met());
        bugs.retain(|(_, finding)| finding.is_bug());
        match &mut self.screen {
            Some(screen) => {
                let notes: Vec<_> = held_notes().iter().flatten().rev().take(screen::NOTES).cloned().collect();
                let _ = screen.draw(&common.clock, rows, &bugs, &notes);
            }
            None => {
                rows.iter().filter(|row| row.state != State::Waiting).for_each(|row| note(&line(common, row, &bugs)))
            }
        }
    }

    fn close(&mut self) {
        self.screen = None;
        let notes = held_notes().take();
        notes.iter().flatten().for_each(|line| note(line));
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.close();
    }
}

fn line(common: &Common, Row { state, stats }: &Row, bugs: &[(String, Finding)]) -> String {
    let (Stats { target, runs, corpus, coverage, .. }, time) = (stats, whole_seconds(common.clock.elapsed()));
    if *state == State::Loading {
        return format!("{time}  {target}  loading");
    }
    format!(
        "{time}  {target}  {runs} runs ({:.0}/s)  table {:.2}%{}  blocks {}  corpus {corpus}  findings {}",
        stats.speed(),
        coverage.table_percent(),
        coverage.pattern_percent().map(|share| format!("  patterns {share:.1}%")).unwrap_or_default(),
        coverage.blocks,
        bugs_of(stats, bugs),
    )
}

pub fn whole_seconds(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}

/// Those that were met in the target's backend.
fn bugs_of(stats: &Stats, findings: &[(String, Finding)]) -> usize {
    findings.iter().filter(|(_, it)| it.is_bug() && it.details.backends.contains(&stats.backend)).count()
}

/// The columns of a table of targets, after their names.
pub const HEADINGS: [&str; 8] = ["time", "runs", "a second", "table", "patterns", "blocks", "corpus", "bugs"];

pub fn cells(stats: &Stats, findings: &[(String, Finding)]) -> [String; 8] {
    [
        whole_seconds(Duration::try_from_secs_f64(stats.seconds).unwrap_or_default()),
        stats.runs.to_string(),
        format!("{:.0}", stats.speed()),
        format!("{:.2}%", stats.coverage.table_percent()),
        stats.coverage.pattern_percent().map_or("-".into(), |share| format!("{share:.1}%")),
        stats.coverage.blocks.to_string(),
        stats.corpus.to_string(),
        bugs_of(stats, findings).to_string(),
    ]
}
