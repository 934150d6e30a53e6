//! Finds the user's files, and counts what becomes of them.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use irfuzz_ir::Module;
use irfuzz_llvm::{Instrumentation, Llvm, Target, Worker};
use irfuzz_triage::{
    IrVocabulary,
    import::{self, Refusal},
};
use tracing::warn;
use walkdir::{DirEntry, WalkDir};

/// A module with more instructions than this is split into its functions.
const LARGEST_WHOLE_SEED: usize = 100;

/// How many modules were used, and how many were not for each reason.
#[derive(Clone, Default)]
pub struct SeedCounts {
    pub loaded: usize,
    skipped: BTreeMap<String, usize>,
}

impl SeedCounts {
    pub fn count<T>(&mut self, path: &Path, result: &Result<T, Refusal>) {
        match result {
            Ok(_) => self.loaded += 1,
            Err(refusal) => self.skip(path, refusal),
        }
    }

    /// Counts a refusal, and warns of it.
    pub fn skip(&mut self, path: &Path, refusal: &Refusal) {
        *self.skipped.entry(refusal.to_string()).or_default() += 1;
        warn!("{}", refusal.about(path));
    }
}

impl fmt::Display for SeedCounts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} loaded, {} skipped", self.loaded, self.skipped.values().sum::<usize>())?;
        self.skipped.iter().try_for_each(|(reason, count)| write!(f, "\n{count:>8} skipped: {reason}"))
    }
}

/// The vocabulary of the files under these paths, or every word if there are none, without the excluded names.
pub fn vocabulary(like: &[PathBuf], excluded: &[String], llvm: &Llvm, target: &Target) -> Result<IrVocabulary> {
    let mut vocabulary = IrVocabulary::default();
    excluded.iter().for_each(|name| vocabulary.exclude(name));
    let Some(first) = like.first() else { return Ok(vocabulary) };
    let mut reader = Worker::start(llvm, target, Instrumentation::Off)?;
    let mut counts = SeedCounts::default();
    for path in find_files(like)? {
        let module = import::file(&mut reader, &path)?;
        counts.count(&path, &module);
        module.iter().for_each(|module| vocabulary.learn(module));
    }
    ensure!(counts.loaded > 0, "there is no valid .ll or .bc file in {}", first.display());
    Ok(vocabulary)
}

/// The module itself if it is small, and otherwise one for each of its functions.
pub fn parts(module: &Module) -> Box<dyn Iterator<Item = Module> + '_> {
    if module.size() > LARGEST_WHOLE_SEED { Box::new(module.split()) } else { Box::new([module.clone()].into_iter()) }
}

/// Each named file, and every `.ll` and `.bc` file and entry of an AFL queue under each named directory, in a fixed
/// order.
pub fn find_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_ir =
        |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ll") || it.eq_ignore_ascii_case("bc"));
    let is_of_afl =
        |entry: &DirEntry| ["id:", "id_"].iter().any(|start| entry.file_name().to_string_lossy().starts_with(start));
    let mut files = Vec::new();
    for path in paths {
        if !fs_err::metadata(path)?.is_dir() {
            files.push(path.clone());
            continue;
        }
        // AFL keeps empty namesakes of its entries in `.state`.
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".state") {
            match entry {
                Ok(entry) => files.extend(
                    (entry.file_type().is_file() && (is_ir(entry.path()) || is_of_afl(&entry)))
                        .then(|| entry.into_path()),
                ),
                Err(error) => warn!("{error}"),
            }
        }
    }
    Ok(files)
}
