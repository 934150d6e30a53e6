//! The live view. The terminal stays in its usual mode, so Ctrl-C is a signal as it is anywhere else.

use std::io::{self, BufWriter, Stderr};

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

use super::{HEADINGS, cells, whole_seconds};
use crate::{
    campaign::Clock,
    findings::Finding,
    fleet::{Row, State},
};

/// How many of the latest are shown.
pub const NOTES: usize = 3;
const WIDTHS: [u16; 8] = [10, 9, 8, 7, 8, 7, 6, 4];

pub struct Screen(Terminal<CrosstermBackend<BufWriter<Stderr>>>);

impl Screen {
    pub fn open() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr())))?;
        execute!(io::stderr(), EnterAlternateScreen).map(|()| Self(terminal))
    }

    pub fn draw(
        &mut self,
        clock: &Clock,
        rows: Vec<Row>,
        bugs: &[(String, Finding)],
        notes: &[String],
    ) -> io::Result<()> {
        self.0.draw(|frame| render(frame, clock, rows, bugs, notes)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stderr(), LeaveAlternateScreen);
    }
}

fn render(frame: &mut Frame, clock: &Clock, mut rows: Vec<Row>, bugs: &[(String, Finding)], notes: &[String]) {
    let most = usize::from(frame.area().height) * 2 / 3;
    // If they do not all fit, those at work must.
    if rows.len() > most {
        rows.sort_by_key(|row| row.state);
    }
    let lengths = [1, rows.len().min(most) + 2, 0, notes.len()];
    let mut heights = lengths.map(|length| Constraint::Length(length as u16));
    heights[2] = Constraint::Fill(1);
    let [title, targets, findings, foot] = Layout::vertical(heights).areas(frame.area());

    let end = clock.time.map(|time| format!(" of {}", whole_seconds(time))).unwrap_or_default();
    let (runs, version) = (rows.iter().map(|row| row.stats.runs).sum::<u64>(), &rows[0].stats.llvm_version);
    let heading =
        format!("irfuzz on LLVM {version}   {}{end}   {runs} runs   Ctrl-C stops", whole_seconds(clock.elapsed()));
    frame.render_widget(Line::from(heading).bold(), title);
    frame.render_widget(table(&rows, bugs, targets.width).block(section(format!("targets: {}", rows.len()))), targets);
    let bug = |(_, it): &(String, Finding)| {
        format!("{:<15} {:>6}x  {}", it.diagnosis.class, it.count, it.diagnosis.signature)
    };
    frame.render_widget(List::new(bugs.iter().map(bug)).block(section(format!("bugs: {}", bugs.len()))), findings);
    frame.render_widget(List::new(notes.iter().rev().map(String::as_str)).yellow(), foot);
}

fn section(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("{title} "))
}

/// A narrow terminal goes without the least telling columns.
fn table(rows: &[Row], bugs: &[(String, Finding)], width: u16) -> Table<'static> {
    let shown =
        || (0..HEADINGS.len()).filter(move |&it| width >= 110 || !matches!(HEADINGS[it], "time" | "runs" | "corpus"));
    let line = |name: String, state: String, cells: [String; 8]| {
        let figures = shown().map(|column| Cell::from(Line::from(cells[column].clone()).right_aligned()));
        widgets::Row::new([name, state].map(Cell::from).into_iter().chain(figures))
    };
    let of_row = |Row { state, stats }: &Row| {
        let style = if *state == State::Waiting { Style::new() } else { Style::new().green() };
        line(stats.target.clone(), state.to_string(), cells(stats, bugs)).style(style)
    };
    let widths = [Constraint::Fill(1), Constraint::Length(7)]
        .into_iter()
        .chain(shown().map(|it| Constraint::Length(WIDTHS[it])));
    Table::new(rows.iter().map(of_row), widths)
        .header(line(String::new(), String::new(), HEADINGS.map(String::from)).bold())
}
