//! Remembers how far a target has got with seeds that take more than one run to load.
//!
//! Seeds that load in one run leave no record, so each run tries them all again.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_llvm::Version;
use irfuzz_triage::files;
use serde::{Deserialize, Serialize};

const FILE: &str = "seeds.json";

#[derive(Default, Serialize, Deserialize)]
pub struct SeedProgress {
    llvm_version: String,
    /// By the hash of a file: how many of its parts are loaded, or nothing if all are.
    files: BTreeMap<String, Option<usize>>,
    /// The same for this run, which must not skip a file because it has a copy.
    #[serde(skip)]
    current: Vec<(String, Option<usize>)>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    is_interrupted: bool,
}

impl SeedProgress {
    /// A record that is damaged, or is for another LLVM, counts as none.
    pub fn load(target_directory: &Path, version: Version) -> Self {
        let path = target_directory.join(FILE);
        let llvm_version = version.to_string();
        let saved = files::read_json::<Self>(&path).ok().flatten().filter(|it| it.llvm_version == llvm_version);
        Self { path, llvm_version, ..saved.unwrap_or_default() }
    }

    /// How many of a file's parts to skip. There is no answer if an earlier run has loaded them all.
    pub fn begin(&mut self, seed: &Path) -> Option<usize> {
        // A pipe can be read only once.
        let bytes = seed.is_file().then(|| fs::read(seed).ok()).flatten();
        let hash = bytes.map(|bytes| files::short_hash(&bytes)).unwrap_or_default();
        let done = self.files.get(&hash).copied().unwrap_or(Some(0))?;
        self.current.push((hash, Some(done)));
        Some(done)
    }

    pub fn count_part(&mut self) {
        self.current.last_mut().and_then(|(_, done)| done.as_mut()).into_iter().for_each(|done| *done += 1);
    }

    pub fn finish_file(&mut self) {
        self.current.last_mut().into_iter().for_each(|(_, done)| *done = None);
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    pub fn save(mut self) -> Result<()> {
        if self.files.is_empty() && !self.is_interrupted {
            return Ok(());
        }
        self.files.extend(self.current.drain(..).filter(|(hash, _)| !hash.is_empty()));
        files::write_json(&self.path, &self)
    }
}
