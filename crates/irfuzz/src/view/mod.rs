//! Shows a run as it goes: a screen on a terminal, and otherwise lines for a log.

mod console;
pub mod excused;
mod screen;
pub mod summary;
mod table;

use std::{
    env,
    io::{self, IsTerminal},
    time::Duration,
};

use irfuzz_engine::{
    TriageStatus,
    countdown::{Pace, whole_seconds},
    manager::{Activity, RunStatus, TargetStatus},
    stats::{InputCounts, RunDescription, Stats},
};
use irfuzz_triage::{BaselineStatus, Finding};

pub use self::{
    console::Console,
    table::{HEADINGS, cells},
};
use self::{
    console::LOG_PERIOD,
    screen::{Screen, Snapshot},
    table::bugs_of,
};

const SCREEN_PERIOD: Duration = Duration::from_millis(200);
/// The screen shows this many of the latest notes and warnings.
const SHOWN_NOTES: usize = 3;

/// Writes a result to standard output. A reader that has gone, such as `head`, must not change the exit status.
pub fn print(write: impl FnOnce(&mut io::StdoutLock) -> io::Result<()>) -> io::Result<()> {
    match write(&mut io::stdout().lock()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn baseline_line(on_baseline: BaselineStatus, reason: Option<&str>) -> String {
    format!("baseline: {on_baseline}{}", reason.map(|reason| format!(" ({reason})")).unwrap_or_default())
}

pub struct View<'a> {
    console: &'a Console,
    screen: Option<Screen>,
    pace: Pace,
}

impl<'a> View<'a> {
    pub fn open(console: &'a Console) -> Self {
        let is_fit = io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|kind| kind != "dumb");
        let screen = is_fit.then(Screen::open).and_then(Result::ok);
        if screen.is_some() {
            console.hold();
        }
        Self { console, pace: Pace::every(if screen.is_some() { SCREEN_PERIOD } else { LOG_PERIOD }), screen }
    }

    pub fn show(&mut self, status: &RunStatus) {
        let countdown = &status.shared.countdown;
        // A second Ctrl-C would leave no time to restore the terminal.
        if countdown.is_stopped() {
            return self.close();
        }
        if !self.pace.is_due() {
            return;
        }
        let targets = status.targets.status();
        let triage = triage_line(&status.triage(), status.is_finishing);
        let mut bugs = status.shared.findings.met();
        bugs.retain(|(_, finding)| finding.is_confirmed_bug());
        if let Some(screen) = &mut self.screen {
            let _ = screen.draw(Snapshot {
                countdown,
                targets,
                triage,
                bugs,
                notes: self.console.latest_held(SHOWN_NOTES),
            });
            return;
        }
        let at_work = targets.iter().filter(|target| target.activity != Activity::Waiting);
        for line in at_work.map(|target| target_line(target, &bugs)).chain(triage) {
            self.console.print(format!("{}  {line}", whole_seconds(countdown.elapsed())));
        }
    }

    fn close(&mut self) {
        self.screen = None;
        self.console.release();
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

fn target_line(TargetStatus { activity, stats, .. }: &TargetStatus, bugs: &[(String, Finding)]) -> String {
    let Stats { about: RunDescription { target, .. }, inputs: InputCounts { runs, .. }, corpus, coverage, .. } = stats;
    if *activity != Activity::Fuzzing {
        return format!("{target}  {activity}");
    }
    format!(
        "{target}  {runs} runs ({:.0}/s)  table {:.2}%{}{}  blocks {}  corpus {corpus}  findings {}",
        stats.speed(),
        coverage.table_percent(),
        coverage.pattern_percent().map(|share| format!("  patterns {share:.1}%")).unwrap_or_default(),
        coverage.checked_percent().map(|share| format!("  checked {share:.1}%")).unwrap_or_default(),
        coverage.blocks,
        bugs_of(stats, bugs),
    )
}

/// The result is empty unless a finding is being examined.
fn triage_line(TriageStatus { under_way, waiting }: &TriageStatus, is_finishing: bool) -> Option<String> {
    let jobs: Vec<_> = under_way.iter().map(|(id, activity)| format!("{activity} {id}")).collect();
    let heading = if is_finishing { "fuzzing is over, finishing triage" } else { "triage" };
    (!jobs.is_empty()).then(|| format!("{heading}: {}; {waiting} more waiting", jobs.join(", ")))
}
