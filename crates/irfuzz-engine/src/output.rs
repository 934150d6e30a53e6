//! The output directory.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Result, bail, ensure};
use fs_err::{File, create_dir_all};
use irfuzz_llvm::Target;
use irfuzz_triage::files::{list, name_of, read_json, short_hash, sweep, try_lock, write, write_json};
use serde::{Deserialize, Serialize};

/// Raise this, and add a migration, whenever an older release could no longer read what is written.
const FORMAT: u32 = 2;

const MANIFEST: &str = "irfuzz.json";
const SHARD: &str = "shard-";
const LONGEST_NAME: usize = 100;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
}

/// An output directory of a format that we know.
#[derive(Clone)]
pub struct OutputDirectory(PathBuf);

impl OutputDirectory {
    /// Opens one in order to write to it, or makes one. An older format is read as it is, so only its number changes.
    pub fn create(root: &Path) -> Result<Self> {
        let directory = Self(root.into());
        if Self::format_at(root)? != Some(FORMAT) {
            create_dir_all(root)?;
            write_json(&root.join(MANIFEST), &Manifest { format: FORMAT })?;
        }
        create_dir_all(directory.findings())?;
        Ok(directory)
    }

    pub fn open(root: &Path) -> Result<Self> {
        match (Self::at(root)?, root.display()) {
            (Some(directory), _) => Ok(directory),
            (None, path) if !Self::shards_in(root)?.is_empty() => {
                bail!("{path} holds shards; combine them with `irfuzz merge {path} -o DIR`")
            }
            (None, path) => bail!("{path} is not an output directory of irfuzz: it has no {MANIFEST}"),
        }
    }

    /// The one at this path, if there is one. One of a newer format is an error.
    pub fn at(root: &Path) -> Result<Option<Self>> {
        Ok(Self::format_at(root)?.map(|_| Self(root.into())))
    }

    fn format_at(root: &Path) -> Result<Option<u32>> {
        let Some(Manifest { format }) = read_json(&root.join(MANIFEST))? else { return Ok(None) };
        ensure!(
            format <= FORMAT,
            "{} has format {format}, and this irfuzz reads up to {FORMAT}; upgrade irfuzz",
            root.display()
        );
        Ok(Some(format))
    }

    /// Where a shard has its own output directory.
    pub fn shard_path(shared: &Path, index: usize) -> PathBuf {
        shared.join(format!("{SHARD}{index}"))
    }

    pub fn shards_in(shared: &Path) -> Result<Vec<Self>> {
        let paths = list(shared)?.into_iter().filter(|path| name_of(path).starts_with(SHARD));
        paths.filter_map(|path| Self::at(&path).transpose()).collect()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn findings(&self) -> PathBuf {
        self.0.join("findings")
    }

    /// Like `findings`, for the bugs that only the baseline has.
    pub fn fixed(&self) -> PathBuf {
        self.path().join("fixed")
    }

    /// The counts and the examples of the failures that a rule has excused.
    pub fn excused(&self) -> PathBuf {
        self.0.join("excused")
    }

    pub fn tables(&self) -> PathBuf {
        self.0.join("tables")
    }

    /// The directory of each target.
    pub fn targets(&self) -> Result<Vec<PathBuf>> {
        list(&self.0.join("targets"))
    }

    /// Takes the lock on one target's part.
    pub fn claim(&self, name: &str) -> Result<TargetDirectory> {
        let path = self.0.join("targets").join(name);
        create_dir_all(corpus_of(&path))?;
        let Some(lock) = try_lock(&path)? else {
            bail!("another campaign is using {}; give this one its own -o, or give each a --shard", path.display());
        };
        sweep(&path);
        let directory = TargetDirectory { files: 0.into(), measured: Mutex::default(), path, _lock: lock };
        directory.recount().map(|()| directory)
    }
}

/// One target's part of an output directory, which no other process may change while we have it.
pub struct TargetDirectory {
    path: PathBuf,
    files: AtomicUsize,
    measured: Mutex<BTreeSet<String>>,
    _lock: File,
}

impl TargetDirectory {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn corpus(&self) -> PathBuf {
        corpus_of(&self.path)
    }

    /// In files.
    pub fn corpus_size(&self) -> usize {
        self.files.load(Ordering::Relaxed)
    }

    /// Gives the path of the file that has this text.
    pub fn add_to_corpus(&self, text: &str) -> Result<PathBuf> {
        let hash = short_hash(text.as_bytes());
        let path = self.corpus().join(format!("{hash}.ll"));
        if !path.exists() {
            write(&path, text)?;
            self.files.fetch_add(1, Ordering::Relaxed);
        }
        self.measured().insert(hash);
        Ok(path)
    }

    /// The hashes of the corpus's files whose coverage this run has counted.
    pub(crate) fn measured(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.measured.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For after files were added or removed in another way.
    pub fn recount(&self) -> Result<()> {
        list(&self.corpus()).map(|files| self.files.store(files.len(), Ordering::Relaxed))
    }
}

pub fn corpus_of(target_directory: &Path) -> PathBuf {
    target_directory.join("corpus")
}

/// The target as it is typed, with `-` between its parts. A hash stands in for the end of a very long one,
/// and for all from the first character that does not suit a file name.
pub fn directory_name(target: &Target) -> String {
    let name = target.to_string().replace(' ', "").replace(':', "-");
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "+-_.,=".contains(*letter);
    match String::from_iter(name.chars().take_while(is_plain).take(LONGEST_NAME)) {
        start if start == name && start.len() < LONGEST_NAME => name,
        start => format!("{start}-{}", short_hash(name.as_bytes())),
    }
}
