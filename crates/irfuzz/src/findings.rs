//! Saves failures: one directory for each signature, with the smallest input that showed it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    path::PathBuf,
};

use anyhow::Result;
use irfuzz_llvm::{Failure, Target, Version};
use serde::{Deserialize, Serialize};

use crate::{
    seeds, store,
    triage::{self, Class},
};

/// The contents of `finding.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub class: Class,
    pub signature: String,
    pub llc_args: Vec<String>,
    pub llvm_version: String,
    pub count: u64,
}

struct Saved {
    finding: Finding,
    input_size: u64,
    count_on_disk: u64,
}

pub struct Findings {
    directory: PathBuf,
    target: Target,
    version: Version,
    /// Those met in this run, by identifier.
    met: BTreeMap<String, Saved>,
}

impl Findings {
    pub fn new(directory: PathBuf, target: &Target, version: Version) -> Self {
        Self { directory, target: target.clone(), version, met: BTreeMap::new() }
    }

    fn identifier(&self, class: Class, signature: &str) -> String {
        let identity = format!("{} {signature}", self.target.architecture());
        format!("{class}-{}", &store::short_hash(identity.as_bytes())[..10])
    }

    /// Whether this failure has been met in this run, with an input of at most `size` bytes.
    pub fn has_no_longer(&self, failure: &Failure, size: usize) -> bool {
        let (class, signature) = triage::classify(failure);
        self.met.get(&self.identifier(class, &signature)).is_some_and(|saved| saved.input_size <= size as u64)
    }

    pub fn record(&mut self, input: &[u8], failure: &Failure) -> Result<&Finding> {
        let (class, signature) = triage::classify(failure);
        let id = self.identifier(class, &signature);
        let directory = self.directory.join(&id);
        let input_path = directory.join(if seeds::is_bitcode(input) { "input.bc" } else { "input.ll" });
        let (llc_args, llvm_version) = (self.target.llc_args(), self.version.to_string());
        let here = Finding { class, signature, llc_args, llvm_version, count: 0 };

        let saved = match self.met.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let earlier: Option<Finding> = store::read_json(&directory.join("finding.json"))?;
                let input_size =
                    earlier.as_ref().and(fs::metadata(&input_path).ok()).map_or(u64::MAX, |file| file.len());
                let finding = earlier.unwrap_or_else(|| here.clone());
                entry.insert(Saved { count_on_disk: finding.count, finding, input_size })
            }
        };
        saved.finding.count += 1;
        if (input.len() as u64) < saved.input_size {
            (saved.finding, saved.input_size) = (Finding { count: saved.finding.count, ..here }, input.len() as u64);
            store::create_directory(&directory)?;
            store::write(&input_path, input)?;
            store::write(&directory.join("message.txt"), format!("{}[{}]\n", failure.message, failure.ending))?;
            saved.write(directory)?;
        }
        Ok(&saved.finding)
    }

    /// Brings the counts on disk up to date.
    pub fn flush(&mut self) -> Result<()> {
        let mut stale = self.met.iter_mut().filter(|(_, saved)| saved.finding.count != saved.count_on_disk);
        stale.try_for_each(|(id, saved)| saved.write(self.directory.join(id)))
    }

    /// Those met in this run that are not refusals, with their identifiers.
    pub fn bugs(&self) -> impl Iterator<Item = (&str, &Finding)> {
        let all = self.met.iter().map(|(id, saved)| (id.as_str(), &saved.finding));
        all.filter(|(_, finding)| finding.class != Class::Unsupported)
    }

    pub fn refusals(&self) -> usize {
        self.met.len() - self.bugs().count()
    }
}

impl Saved {
    fn write(&mut self, directory: PathBuf) -> Result<()> {
        self.count_on_disk = self.finding.count;
        store::write_json(&directory.join("finding.json"), &self.finding)
    }
}
