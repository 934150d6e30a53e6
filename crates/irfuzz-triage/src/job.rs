//! Work that runs in slices, between the batches of a campaign.
//!
//! A job is ordinary blocking code on a thread of its own, but it never runs beside its owner: the owner waits during a
//! slice, and the job waits between slices. The job's [`JobContext`] is a [`Pause`] for its workers, so a slice can end
//! in the middle of a compilation. Dropping an unfinished job unwinds its thread, which ends its workers.

use std::{
    io, panic,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use irfuzz_llvm::Pause;
use tracing::dispatcher;

/// As much as a main thread gets.
const STACK: usize = 8 << 20;

pub struct SlicedJob<T> {
    /// Grants slices. It is dropped to cancel the job.
    slices: Option<Sender<Duration>>,
    /// Gets the job's activity at the end of each slice, and is closed when the job ends.
    pauses: Receiver<&'static str>,
    thread: Option<JoinHandle<T>>,
    /// What the job was doing when it last paused.
    pub activity: &'static str,
}

impl<T: Send + 'static> SlicedJob<T> {
    /// The work begins with the first slice. It logs where the caller does.
    pub fn new(work: impl FnOnce(Arc<JobContext>) -> T + Send + 'static) -> io::Result<Self> {
        let (slices, granted) = mpsc::channel();
        let (paused, pauses) = mpsc::channel();
        let log = dispatcher::get_default(Clone::clone);
        let thread = thread::Builder::new().stack_size(STACK).spawn(move || {
            let mut state = SliceState::new(granted, paused, Duration::ZERO);
            state.begin_slice();
            dispatcher::with_default(&log, || work(Arc::new(JobContext(Mutex::new(state)))))
        })?;
        Ok(Self { slices: Some(slices), pauses, thread: Some(thread), activity: "" })
    }

    /// Lets the job work for about this long, and gives its result if it has finished. It must not be run after that.
    pub fn run(&mut self, slice: Duration) -> Option<T> {
        self.slices.iter().for_each(|slices| _ = slices.send(slice));
        if let Ok(activity) = self.pauses.recv() {
            self.activity = activity;
            return None;
        }
        let thread = self.thread.take().expect("a finished job is not run again");
        Some(thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

impl<T> Drop for SlicedJob<T> {
    fn drop(&mut self) {
        self.slices = None;
        self.thread.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

/// A job's own side of its slices. It must not outlive the job's work.
#[derive(Debug)]
pub struct JobContext(Mutex<SliceState>);

#[derive(Debug)]
struct SliceState {
    granted: Receiver<Duration>,
    paused: Sender<&'static str>,
    activity: &'static str,
    /// The time of the slices before this one.
    earlier: Duration,
    started: Instant,
    length: Duration,
}

impl SliceState {
    fn new(granted: Receiver<Duration>, paused: Sender<&'static str>, length: Duration) -> Self {
        Self { granted, paused, activity: "", earlier: Duration::ZERO, started: Instant::now(), length }
    }

    fn begin_slice(&mut self) {
        // Unlike a panic, this prints nothing.
        self.length = self.granted.recv().unwrap_or_else(|cancelled| panic::resume_unwind(Box::new(cancelled)));
        self.started = Instant::now();
    }
}

impl JobContext {
    /// For work that has its thread to itself, and never pauses.
    pub fn unsliced() -> Self {
        Self(Mutex::new(SliceState::new(mpsc::channel().1, mpsc::channel().0, Duration::MAX)))
    }

    fn state(&self) -> MutexGuard<'_, SliceState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time that the job has had.
    pub fn spent(&self) -> Duration {
        let state = self.state();
        state.earlier + state.started.elapsed()
    }

    /// For the view, as in "reducing".
    pub fn set_activity(&self, activity: &'static str) {
        self.state().activity = activity;
    }
}

impl Pause for JobContext {
    fn is_due(&self) -> bool {
        let state = self.state();
        state.started.elapsed() >= state.length
    }

    fn wait(&self) {
        let state = &mut *self.state();
        state.earlier += state.started.elapsed();
        let _ = state.paused.send(state.activity);
        state.begin_slice();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(steps: &Arc<Mutex<u32>>) -> SlicedJob<&'static str> {
        let steps = Arc::clone(steps);
        let work = move |context: Arc<JobContext>| {
            context.set_activity("counting");
            for _ in 0..2 {
                *steps.lock().unwrap() += 1;
                context.wait();
            }
            "done"
        };
        SlicedJob::new(work).unwrap()
    }

    #[test]
    fn a_job_works_only_during_its_slices() {
        let steps = Arc::default();
        let mut job = counting(&steps);
        let results = [(); 3].map(|()| (job.run(Duration::MAX), *steps.lock().unwrap()));
        assert_eq!(results, [(None, 1), (None, 2), (Some("done"), 2)]);
        assert_eq!(job.activity, "counting");
    }

    #[test]
    fn a_dropped_job_frees_what_it_holds_and_does_no_more() {
        let steps = Arc::default();
        counting(&steps).run(Duration::MAX);
        assert_eq!(Arc::into_inner(steps).unwrap().into_inner().unwrap(), 1);
    }
}
