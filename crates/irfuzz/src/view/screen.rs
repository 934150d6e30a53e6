//! The live view. The terminal stays in its usual mode, so Ctrl-C is a signal as it is anywhere else.

use std::io::{self, BufWriter, Stderr};

use irfuzz_engine::{
    countdown::{Countdown, whole_seconds},
    manager::{Activity, TargetStatus},
};
use irfuzz_triage::Finding;
use ratatui::{
    Frame, Terminal,
    backend::CrosstermBackend,
    crossterm::{
        execute,
        terminal::{EnterAlternateScreen, LeaveAlternateScreen},
    },
    layout::{Constraint, Layout},
    style::{Style, Stylize},
    text::Line,
    widgets::{self, Block, Borders, Cell, List, Table},
};

use super::table::{HEADINGS, cells};

/// A narrower terminal goes without the least telling columns.
const FULL_WIDTH: u16 = 120;
const WIDTHS: [u16; 9] = [10, 9, 8, 7, 8, 7, 7, 6, 4];

/// All that the screen shows.
pub struct Snapshot<'a> {
    pub countdown: &'a Countdown,
    pub targets: Vec<TargetStatus>,
    pub triage: Option<String>,
    pub bugs: Vec<(String, Finding)>,
    pub notes: Vec<String>,
}

pub struct Screen(Terminal<CrosstermBackend<BufWriter<Stderr>>>);

impl Screen {
    pub fn open() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr())))?;
        execute!(io::stderr(), EnterAlternateScreen).map(|()| Self(terminal))
    }

    pub fn draw(&mut self, snapshot: Snapshot) -> io::Result<()> {
        self.0.draw(|frame| render(frame, snapshot)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stderr(), LeaveAlternateScreen);
    }
}

fn render(frame: &mut Frame, Snapshot { countdown, targets: mut rows, triage, bugs, notes }: Snapshot) {
    let most = usize::from(frame.area().height) * 2 / 3;
    // If they do not all fit, those at work must.
    if rows.len() > most {
        rows.sort_by_key(|row| row.activity);
    }
    let lengths = [1, rows.len().min(most) + 2, 0, 1, notes.len()];
    let mut heights = lengths.map(|length| Constraint::Length(length as u16));
    heights[2] = Constraint::Fill(1);
    let [title, targets, findings, triage_area, foot] = Layout::vertical(heights).areas(frame.area());

    let end = countdown.time.map(|time| format!(" of {}", whole_seconds(time))).unwrap_or_default();
    let runs = rows.iter().map(|row| row.stats.inputs.runs).sum::<u64>();
    let version = &rows[0].stats.about.llvm_version;
    let heading =
        format!("irfuzz on LLVM {version}   {}{end}   {runs} runs   Ctrl-C stops", whole_seconds(countdown.elapsed()));
    frame.render_widget(Line::from(heading).bold(), title);
    frame.render_widget(table(&rows, &bugs, targets.width).block(section(format!("targets: {}", rows.len()))), targets);
    let bug = |(_, it): &(String, Finding)| {
        format!("{:<6} {:<15} {:>6}x  {}", it.rank.priority, it.class, it.count, it.signature)
    };
    frame.render_widget(List::new(bugs.iter().map(bug)).block(section(format!("bugs: {}", bugs.len()))), findings);
    frame.render_widget(Line::from(triage.unwrap_or_default()).cyan(), triage_area);
    frame.render_widget(List::new(notes).yellow(), foot);
}

fn section(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("{title} "))
}

fn table(rows: &[TargetStatus], bugs: &[(String, Finding)], width: u16) -> Table<'static> {
    let is_shown = |column: &usize| match HEADINGS[*column] {
        "time" | "runs" | "corpus" => width >= FULL_WIDTH,
        "checked" => rows.iter().any(|row| row.stats.coverage.patterns_checked.is_some()),
        _ => true,
    };
    let shown = || (0..HEADINGS.len()).filter(is_shown);
    let line = |name: String, activity: String, cells: [String; 9]| {
        let figures = shown().map(|column| Cell::from(Line::from(cells[column].clone()).right_aligned()));
        widgets::Row::new([name, activity].map(Cell::from).into_iter().chain(figures))
    };
    let of_row = |TargetStatus { activity, stats, .. }: &TargetStatus| {
        let style = if *activity == Activity::Waiting { Style::new() } else { Style::new().green() };
        line(stats.about.target.clone(), activity.to_string(), cells(stats, bugs)).style(style)
    };
    let activity_width = rows.iter().map(|row| row.activity.to_string().len()).max().unwrap_or(0);
    let widths = [Constraint::Fill(1), Constraint::Length(activity_width as u16)]
        .into_iter()
        .chain(shown().map(|it| Constraint::Length(WIDTHS[it])));
    Table::new(rows.iter().map(of_row), widths)
        .header(line(String::new(), String::new(), HEADINGS.map(String::from)).bold())
}
