//! Standard error. It shows what the other crates log: notes, warnings, and the progress of long tasks.

use std::{
    collections::BTreeSet,
    fmt,
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use irfuzz_engine::countdown::Pace;
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    Layer, Registry,
    layer::{Context, SubscriberExt},
};

/// Where standard error is not a terminal, progress gets a line this often.
pub const LOG_PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<ConsoleState>>);

#[derive(Default)]
struct ConsoleState {
    /// While the live view has the terminal, lines wait here.
    held: Option<Vec<String>>,
    /// The warnings that are given only once, and have been.
    given: BTreeSet<String>,
    progress: Option<(ProgressBar, Pace)>,
}

impl Console {
    /// Shows what `work` logs.
    pub fn while_logging<T>(&self, work: impl FnOnce() -> T) -> T {
        tracing::subscriber::with_default(Registry::default().with(self.clone()), work)
    }

    fn state(&self) -> MutexGuard<'_, ConsoleState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn print(&self, line: String) {
        self.state().print(line);
    }

    /// Keeps lines back until `release`.
    pub fn hold(&self) {
        self.state().held = Some(Vec::new());
    }

    /// The latest of the lines that are being kept back, in order.
    pub fn latest_held(&self, count: usize) -> Vec<String> {
        self.state().held.as_ref().map_or(Vec::new(), |lines| lines[lines.len().saturating_sub(count)..].to_vec())
    }

    pub fn release(&self) {
        let mut state = self.state();
        state.held.take().into_iter().flatten().for_each(|line| state.print(line));
    }
}

impl ConsoleState {
    /// A run goes on even if no one is reading any more.
    fn print(&mut self, line: String) {
        let write = || _ = writeln!(io::stderr(), "{line}");
        match (&mut self.held, &self.progress) {
            (Some(held), _) => held.push(line),
            (None, Some((bar, _))) => bar.suspend(write),
            (None, None) => write(),
        }
    }

    fn show_progress(&mut self, task: String, step: u64, steps: u64) {
        let (bar, pace) = self.progress.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left").expect("it is valid");
            let bar = ProgressBar::new(steps).with_style(style).with_message(task.clone());
            (bar.with_finish(ProgressFinish::AndClear), Pace::every(LOG_PERIOD))
        });
        bar.set_position(step);
        if bar.is_hidden() && pace.is_due() {
            self.print(format!("{task}: {step} of {steps}"));
        }
    }
}

impl<S: Subscriber> Layer<S> for Console {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = EventFields::default();
        event.record(&mut fields);
        let mut state = self.state();
        match fields {
            EventFields { task: Some(task), step: Some(step), steps, .. } => state.show_progress(task, step, steps),
            EventFields { task: Some(_), .. } => state.progress = None,
            EventFields { once: true, message, .. } if !state.given.insert(message.clone()) => {}
            EventFields { message, .. } if *event.metadata().level() == Level::WARN => {
                state.print(format!("warning: {message}"))
            }
            EventFields { message, .. } => state.print(message),
        }
    }
}

#[derive(Default)]
struct EventFields {
    message: String,
    once: bool,
    task: Option<String>,
    step: Option<u64>,
    steps: u64,
}

impl Visit for EventFields {
    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        self.message = format!("{message:?}");
    }

    fn record_bool(&mut self, _: &Field, once: bool) {
        self.once = once;
    }

    fn record_str(&mut self, _: &Field, task: &str) {
        self.task = Some(task.into());
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        if field.name() == "step" { self.step = Some(number) } else { self.steps = number }
    }
}
