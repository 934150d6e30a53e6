//! Adds up what the jobs of each target report, and saves it.

use std::sync::Arc;

use anyhow::Result;
use irfuzz_llvm::{Backend, Target};

use crate::{
    campaign::{Post, Twins},
    selection::Selection,
    stats::Stats,
    store::{self, Directory},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Fuzzing,
    Loading,
    Waiting,
}

/// One target, in this run alone.
pub struct Row {
    pub state: State,
    pub stats: Stats,
}

struct Entry {
    /// What is known of the target before any work.
    blank: Stats,
    earlier: Stats,
    posts: Vec<Post>,
    /// The seconds in what was last saved.
    saved: Option<f64>,
}

pub struct Board(Vec<Entry>);

impl Board {
    /// Claims each target's directory. Jobs beyond one for each target are spread among them.
    pub fn new(
        directory: &Directory,
        targets: Vec<(Target, Backend)>,
        jobs: usize,
        seed: u64,
        shard: usize,
    ) -> Result<Self> {
        let count = targets.len();
        let entry = |(number, (target, backend)): (usize, (Target, Backend))| {
            let store = Arc::new(directory.claim(&store::directory_name(&target))?);
            let (earlier, jobs) = (Stats::load(store.path())?.unwrap_or_default(), (jobs + count - 1 - number) / count);
            let twins = Arc::new(Twins::new(jobs.max(1)));
            let post = |rank| Post {
                target: target.clone(),
                store: Arc::clone(&store),
                // No other job, shard or earlier run may make the same mutants.
                seed: seed
                    ^ (earlier.runs << 32)
                    ^ ((number + count * rank) as u64).reverse_bits()
                    ^ ((shard as u64) << 20),
                twins: Arc::clone(&twins),
                rank,
                bulletin: Arc::default(),
            };
            let posts = (0..jobs.max(1)).map(post).collect();
            let (llc_args, llvm_version) = (target.llc_args(), backend.version.to_string());
            let blank = Stats {
                target: target.to_string(),
                llc_args,
                backend: backend.name,
                llvm_version,
                seed,
                ..Stats::default()
            };
            Ok(Entry { blank, earlier, posts, saved: None })
        };
        targets.into_iter().enumerate().map(entry).collect::<Result<_>>().map(Self)
    }

    /// In the order of their stations.
    pub fn posts(&self) -> Vec<Post> {
        self.0.iter().flat_map(|entry| entry.posts.clone()).collect()
    }

    pub fn rows(&self, is_busy: impl Fn(usize) -> bool) -> Vec<Row> {
        let mut stations = 0..;
        let row = |entry: &Entry| {
            let state = |(post, station): (&Post, usize)| match (is_busy(station), post.bulletin.open().is_loading) {
                (false, _) => State::Waiting,
                (true, true) => State::Loading,
                (true, false) => State::Fuzzing,
            };
            let state = entry.posts.iter().zip(&mut stations).map(state).min().unwrap_or(State::Waiting);
            Row { state, stats: entry.stats().unwrap_or_else(|| entry.blank.clone()) }
        };
        self.0.iter().map(row).collect()
    }

    pub fn save(&mut self) -> Result<()> {
        for entry in &mut self.0 {
            let Some(stats) = entry.stats().filter(|stats| Some(stats.seconds) != entry.saved) else { continue };
            let selections = entry.posts.iter().filter_map(|post| post.bulletin.open().selection.clone());
            let store = &entry.posts[0].store;
            selections.reduce(|all: Selection, next| all.join(&next)).iter().try_for_each(|it| it.save(store))?;
            stats.after(&entry.earlier).save(store)?;
            entry.saved = Some(stats.seconds);
        }
        Ok(())
    }
}

impl Entry {
    fn stats(&self) -> Option<Stats> {
        let each = self.posts.iter().filter_map(|post| post.bulletin.open().stats.clone());
        let (all, Stats { target, llc_args, backend, llvm_version, seed, .. }) =
            (each.reduce(|all, next| all.beside(&next))?, self.blank.clone());
        Some(Stats { target, llc_args, backend, llvm_version, seed, corpus: self.posts[0].store.corpus_size(), ..all })
    }
}
