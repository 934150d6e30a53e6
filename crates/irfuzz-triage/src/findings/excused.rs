//! Counts the failures that each rule has excused, and keeps examples, so that the user can check the rule.

use std::{
    collections::BTreeMap,
    mem,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::Failure;
use crate::{Class, Toolchain, diagnosis::TraitSet, files, import};

const FILE: &str = "excused.json";
/// A rule keeps this many examples for each component, and this many with one signature.
const MOST_EXAMPLES: usize = 50;
const MOST_ALIKE: usize = 4;
/// An example keeps this many characters of its message.
const QUOTED: usize = 1000;

/// What one rule has excused, over all the runs in a directory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExcusedFailures {
    pub rule: String,
    pub count: u64,
    pub examples: Vec<ExcusedExample>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ExcusedExample {
    pub class: Class,
    pub signature: String,
    /// In the rule's directory.
    pub file: String,
    /// Repeats the failure, in that directory.
    pub command: String,
    pub llvm_version: String,
    pub message: String,
}

impl ExcusedFailures {
    /// `directory` has one of its own for each rule. A damaged record is left out, with a warning.
    pub fn all_in(directory: &Path) -> Result<Vec<Self>> {
        Ok(files::list(directory)?.iter().filter_map(|path| Self::load(path)).collect())
    }

    fn load(rule_directory: &Path) -> Option<Self> {
        files::read_json(&rule_directory.join(FILE)).inspect_err(|error| warn!(once = true, "{error:#}")).ok()?
    }

    /// Changes a rule's record on disk, which other processes may share, and gives it.
    fn update(directory: &Path, rule: &str, change: impl FnOnce(&mut Self, &Path) -> Result<()>) -> Result<Self> {
        let path = directory.join(rule);
        fs_err::create_dir_all(&path)?;
        let _lock = files::lock(&path);
        let mut record = Self::load(&path).unwrap_or_else(|| Self { rule: rule.into(), ..Self::default() });
        change(&mut record, &path)?;
        files::write_json(&path.join(FILE), &record).map(|()| record)
    }

    fn has_room_for(&self, signature: &str) -> bool {
        let signatures = || self.examples.iter().map(|example| example.signature.as_str());
        let of_component = signatures().filter(|other| other.split(':').next() == signature.split(':').next());
        of_component.count() < MOST_EXAMPLES && signatures().filter(|other| *other == signature).count() < MOST_ALIKE
    }

    fn has(&self, file: &str) -> bool {
        self.examples.iter().any(|example| example.file == file)
    }

    /// Copies the examples of these directories. A count becomes their sum, unless it is more already.
    pub fn merge(sources: &[PathBuf], into: &Path) -> Result<()> {
        let mut counts = BTreeMap::<String, u64>::new();
        for rule_directory in sources.iter().map(|source| files::list(source)).collect::<Result<Vec<_>>>()?.concat() {
            let Some(theirs) = Self::load(&rule_directory) else { continue };
            let rule = files::name_of(&rule_directory);
            let count = counts.entry(rule.clone()).or_default();
            *count += theirs.count;
            Self::update(into, &rule, |ours, path| {
                ours.count = ours.count.max(*count);
                for example in theirs.examples {
                    let name = files::name_of(example.file.as_ref());
                    if ours.has_room_for(&example.signature) && !ours.has(&name) && rule_directory.join(&name).exists()
                    {
                        files::copy(&rule_directory.join(&name), &path.join(&name))?;
                        ours.examples.push(example);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The excused failures of one run.
pub struct ExcuseLog {
    directory: PathBuf,
    rules: Mutex<BTreeMap<&'static str, RuleTally>>,
}

#[derive(Default)]
struct RuleTally {
    /// As it was last seen on disk.
    saved: ExcusedFailures,
    count: u64,
    unsaved_count: u64,
}

impl ExcuseLog {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, rules: Mutex::default() }
    }

    fn rules(&self) -> MutexGuard<'_, BTreeMap<&'static str, RuleTally>> {
        self.rules.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does nothing unless the failure has an excuse. It becomes an example if none has its signature and its traits.
    pub(super) fn record(&self, failure: &Failure, toolchain: &dyn Toolchain) -> Result<()> {
        let Failure { input, message, draft, excuse: Some(excuse), .. } = failure else { return Ok(()) };
        let mut rules = self.rules();
        let tally = rules.entry(excuse.name).or_default();
        tally.count += 1;
        tally.unsaved_count += 1;
        if !tally.saved.has_room_for(&draft.signature) {
            return Ok(());
        }
        let facts = format!("{} {:?}", draft.signature, TraitSet::of(input, &draft.class));
        let extension = if import::is_bitcode(input) { "bc" } else { "ll" };
        let file = format!("{}.{extension}", files::short_hash(facts.as_bytes()));
        if tally.saved.has(&file) {
            return Ok(());
        }
        let example = ExcusedExample {
            class: draft.class.clone(),
            signature: draft.signature.clone(),
            command: toolchain.command(draft.oracle()?, &draft.target()?, &draft.class, &file),
            llvm_version: draft.llvm_version.clone(),
            message: message.chars().take(QUOTED).collect(),
            file,
        };
        tally.saved = ExcusedFailures::update(&self.directory, excuse.name, |record, path| {
            record.count += mem::take(&mut tally.unsaved_count);
            if record.has_room_for(&example.signature) && !record.has(&example.file) {
                files::write(&path.join(&example.file), input)?;
                record.examples.push(example);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Brings the counts on disk up to date.
    pub(super) fn flush(&self) -> Result<()> {
        for (rule, tally) in self.rules().iter_mut().filter(|(_, tally)| tally.unsaved_count > 0) {
            tally.saved = ExcusedFailures::update(&self.directory, rule, |record, _| {
                record.count += mem::take(&mut tally.unsaved_count);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// How many failures each rule has excused in this run.
    pub fn counts(&self) -> Vec<(&'static str, u64)> {
        self.rules().iter().map(|(rule, tally)| (*rule, tally.count)).collect()
    }
}
