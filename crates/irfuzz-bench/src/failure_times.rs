//! Notes when each failing input of a trial is saved. Examining rewrites a finding's files, so their own times do not
//! tell.

use std::{
    fs,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use irfuzz_triage::{Folder, files};
use rustc_hash::FxHashMap;

const POLL_PERIOD: Duration = Duration::from_millis(500);

/// By the name of each directory, and by the hash of each input. Examining may change either.
#[derive(Default)]
pub struct FailureTimes(FxHashMap<String, Duration>);

impl FailureTimes {
    /// Watches a directory of findings while the work is done.
    pub fn during<T>(findings: &Path, work: impl FnOnce() -> T) -> (Self, T) {
        let (working, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let started = Instant::now();
                let mut times = Self::default();
                while ended.recv_timeout(POLL_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    times.note(findings, started.elapsed());
                }
                times
            });
            let result = work();
            drop(working);
            (watcher.join().expect("the watcher does not panic"), result)
        })
    }

    fn note(&mut self, findings: &Path, now: Duration) {
        for folder in Folder::list(findings) {
            if !self.0.contains_key(&folder.name()) {
                keys(&folder).for_each(|key| _ = self.0.entry(key).or_insert(now));
            }
        }
    }

    /// When a finding was first met, unless it came about only after the trial.
    pub fn of(&self, folder: &Folder) -> Option<Duration> {
        keys(folder).filter_map(|key| self.0.get(&key)).min().copied()
    }
}

fn keys(folder: &Folder) -> impl Iterator<Item = String> + use<> {
    fs::read(folder.input()).map(|input| files::short_hash(&input)).into_iter().chain([folder.name()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_keeps_its_time_when_it_is_renamed() {
        let findings = tempfile::tempdir().unwrap();
        let [pending, examined, late] = ["pending", "examined", "late"].map(|name| Folder(findings.path().join(name)));
        let save =
            |folder: &Folder| files::fill_directory(&folder.0, |it| files::write(&it.join("input.ll"), folder.name()));
        save(&pending).unwrap();
        let mut times = FailureTimes::default();
        times.note(findings.path(), Duration::from_secs(1));
        fs::rename(&pending.0, &examined.0).unwrap();
        times.note(findings.path(), Duration::from_secs(2));
        save(&late).unwrap();
        assert_eq!([examined, late].map(|folder| times.of(&folder)), [Some(Duration::from_secs(1)), None]);
    }
}
