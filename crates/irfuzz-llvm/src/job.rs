//! Work that runs in slices, between the batches of a campaign.
//!
//! A job is ordinary blocking code on a thread of its own, but it never runs beside its owner: the owner waits during a
//! slice, and the job waits between slices. A slice can end in the middle of a compilation, since the job's workers are
//! stopped with it. Dropping an unfinished job unwinds its thread, which ends its workers.

use std::{
    cell::RefCell,
    io, mem, panic,
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tracing::dispatcher;

use crate::Clock;

/// As much as a main thread gets.
const STACK: usize = 8 << 20;

thread_local! {
    /// Only the thread of a job has slices.
    static SLICES: RefCell<Option<Slices>> = const { RefCell::new(None) };
}

pub struct SlicedJob<T> {
    /// Grants slices. It is dropped to cancel the job.
    grants: Option<Sender<Duration>>,
    /// Gets a message at the end of each slice, and is closed when the job ends.
    ends: Receiver<SliceEnd>,
    thread: Option<JoinHandle<(T, Duration)>>,
    /// What the owner has been charged for the job's work.
    charged: Duration,
    /// What the job was doing when it last paused.
    pub activity: &'static str,
}

struct SliceEnd {
    activity: &'static str,
    /// The reading of the job's work clock.
    work: Duration,
}

/// A job's own side of its slices.
struct Slices {
    clock: Clock,
    grants: Receiver<Duration>,
    ends: Sender<SliceEnd>,
    activity: &'static str,
    /// The time of the slices before this one.
    earlier: Duration,
    started: Duration,
    length: Duration,
}

impl<T: Send + 'static> SlicedJob<T> {
    /// The work begins with the first slice, and `clock` measures the slices. It logs where the caller does.
    pub fn new(clock: Clock, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (grant, grants) = mpsc::channel();
        let (end, ends) = mpsc::channel();
        let log = dispatcher::get_default(Clone::clone);
        let thread = thread::Builder::new().stack_size(STACK).spawn(move || {
            let [earlier, started, length] = [Duration::ZERO; 3];
            let mut slices = Slices { clock, grants, ends: end, activity: "", earlier, started, length };
            slices.begin();
            SLICES.set(Some(slices));
            (dispatcher::with_default(&log, work), Clock::Work.now())
        })?;
        Ok(Self { grants: Some(grant), ends, thread: Some(thread), charged: Duration::ZERO, activity: "" })
    }

    /// Lets the job work for about this long, and gives its result if it has finished. It must not be run after that.
    pub fn run(&mut self, slice: Duration) -> Option<T> {
        self.grants.iter().for_each(|grants| _ = grants.send(slice));
        let (result, work) = match self.ends.recv() {
            Ok(SliceEnd { activity, work }) => {
                self.activity = activity;
                (None, work)
            }
            Err(_) => {
                let thread = self.thread.take().expect("a finished job is not run again");
                let (result, work) = thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
                (Some(result), work)
            }
        };
        Clock::charge(work - mem::replace(&mut self.charged, work));
        result
    }
}

impl<T> Drop for SlicedJob<T> {
    fn drop(&mut self) {
        self.grants = None;
        self.thread.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

impl Slices {
    fn begin(&mut self) {
        // Unlike a panic, this prints nothing.
        self.length = self.grants.recv().unwrap_or_else(|cancelled| panic::resume_unwind(Box::new(cancelled)));
        self.started = self.clock.now();
    }
}

/// The time that the calling job has had. Outside a job it is the reading of the wall clock.
pub fn spent() -> Duration {
    SLICES.with_borrow(|it| it.as_ref().map_or(Clock::Wall.now(), |it| it.earlier + it.clock.since(it.started)))
}

/// Tells the view what the calling job is doing, such as "reducing".
pub fn set_activity(activity: &'static str) {
    SLICES.with_borrow_mut(|slices| slices.iter_mut().for_each(|it| it.activity = activity));
}

/// Ends the calling job's slice, and returns when the next begins. Outside a job it does nothing.
pub fn pause() {
    SLICES.with_borrow_mut(|slices| {
        let Some(slices) = slices else { return };
        slices.earlier += slices.clock.since(slices.started);
        let _ = slices.ends.send(SliceEnd { activity: slices.activity, work: Clock::Work.now() });
        slices.begin();
    });
}

/// If the calling job's slice is over, stops the process group of `leader` until the next. Gives how long that took.
pub(crate) fn pause_if_due(leader: u32) -> Duration {
    struct KillOnUnwind(Pid);
    impl Drop for KillOnUnwind {
        fn drop(&mut self) {
            let _ = killpg(self.0, Signal::SIGKILL);
        }
    }

    if !SLICES.with_borrow(|it| it.as_ref().is_some_and(|it| it.clock.since(it.started) >= it.length)) {
        return Duration::ZERO;
    }
    let group = Pid::from_raw(leader as i32);
    let started = Instant::now();
    let guard = KillOnUnwind(group);
    // A group that has ended is noticed by whoever waits for it.
    let _ = killpg(group, Signal::SIGSTOP);
    pause();
    mem::forget(guard);
    let _ = killpg(group, Signal::SIGCONT);
    started.elapsed()
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    const STEP: Duration = Duration::from_secs(7);

    fn counting(steps: &Arc<Mutex<u32>>) -> SlicedJob<Duration> {
        let steps = Arc::clone(steps);
        let work = move || {
            set_activity("counting");
            for _ in 0..2 {
                *steps.lock().unwrap() += 1;
                Clock::charge(STEP);
                pause();
            }
            spent()
        };
        SlicedJob::new(Clock::Work, work).unwrap()
    }

    #[test]
    fn a_job_works_only_during_its_slices_and_its_owner_is_charged() {
        let steps = Arc::default();
        let mut job = counting(&steps);
        let started = Clock::Work.now();
        let results = [(); 3].map(|()| (job.run(Duration::MAX), *steps.lock().unwrap(), Clock::Work.since(started)));
        assert_eq!(results, [(None, 1, STEP), (None, 2, 2 * STEP), (Some(2 * STEP), 2, 2 * STEP)]);
        assert_eq!(job.activity, "counting");
    }

    #[test]
    fn a_dropped_job_frees_what_it_holds_and_does_no_more() {
        let steps = Arc::default();
        counting(&steps).run(Duration::MAX);
        assert_eq!(Arc::into_inner(steps).unwrap().into_inner().unwrap(), 1);
    }
}
