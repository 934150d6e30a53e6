//! A finding on disk: one directory for each signature, with the smallest input that showed it.

mod docket;
mod examination;
mod known;
mod report;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Emit, Target, Version};
use serde::{Deserialize, Serialize};

pub use self::{docket::Docket, examination::examine, known::KnownArgs, report::write_report};
use crate::{
    examiner::Incident,
    seeds, store,
    triage::{Class, Diagnosis},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// It has been seen, and no more.
    #[default]
    Pending,
    /// It did not happen again without instrumentation, or with `llc`.
    Flaky,
    Confirmed,
}

/// The contents of `finding.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    pub llc_args: Vec<String>,
    pub llvm_version: String,
    pub count: u64,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub status: Status,
    /// Reproduces it, in the finding's directory.
    pub command: String,
    /// Whether the failure is in assembling what `llc` prints.
    pub assemble: bool,
    /// Missing if there was no `llc` of the same version to try.
    pub llc_reproduces: Option<bool>,
    /// In the reduced input.
    pub instructions: Option<usize>,
    /// Every backend that it was met in.
    pub backends: BTreeSet<String>,
    /// What other versions of LLVM made of it: a class, `ok` or `n/a`.
    pub versions: BTreeMap<String, String>,
}

impl Finding {
    fn new(incident: &Incident, target: &Target, version: Version) -> Self {
        let details = Details {
            assemble: target.emit == Emit::Reassembled,
            backends: [incident.failure.backend.clone()].into(),
            ..Details::default()
        };
        Self {
            diagnosis: incident.diagnosis.clone(),
            llc_args: target.llc_args(),
            llvm_version: version.to_string(),
            count: 0,
            details,
        }
    }

    pub fn id(&self) -> String {
        let Diagnosis { class, signature, .. } = &self.diagnosis;
        format!("{class}-{}", &store::short_hash(signature.as_bytes())[..10])
    }

    pub fn target(&self) -> Result<Target> {
        let target =
            Target::from_llc_args(&self.llc_args).with_context(|| format!("{} has bad llc_args", self.id()))?;
        Ok(if self.details.assemble { Target { emit: Emit::Reassembled, ..target } } else { target })
    }

    pub fn is_waiting(&self) -> bool {
        self.details.status == Status::Pending && self.diagnosis.class != Class::Unsupported
    }

    /// Whether it should be looked at. What broke a short limit may be merely slow.
    pub fn is_bug(&self) -> bool {
        match (self.diagnosis.class, self.details.status) {
            (Class::Unsupported, _) | (_, Status::Flaky) | (Class::Hang, Status::Pending) => false,
            (_, Status::Pending | Status::Confirmed) => true,
        }
    }
}

/// The directory of one finding.
pub struct Folder(pub PathBuf);

impl Folder {
    /// Those in an output directory that have a finding.
    pub fn all_in(findings: &Path) -> Result<Vec<(Self, Finding)>> {
        let entries = fs::read_dir(findings).with_context(|| format!("cannot open {}", findings.display()))?;
        let mut folders: Vec<_> = entries.flatten().map(|entry| Self(entry.path())).collect();
        folders.sort_by(|a, b| a.0.cmp(&b.0));
        folders
            .into_iter()
            .filter_map(|folder| Some(folder.load().transpose()?.map(|finding| (folder, finding))))
            .collect()
    }

    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn load(&self) -> Result<Option<Finding>> {
        store::read_json(&self.0.join("finding.json"))
    }

    pub fn save(&self, finding: &Finding) -> Result<()> {
        let mut finding = finding.clone();
        let input = self.best_input();
        finding.details.command = finding.target()?.command(&input.file_name().unwrap_or_default().to_string_lossy());
        store::write_json(&self.0.join("finding.json"), &finding)
    }

    /// The input as it was met.
    fn input(&self) -> PathBuf {
        Some(self.0.join("input.bc")).filter(|path| path.exists()).unwrap_or_else(|| self.0.join("input.ll"))
    }

    fn reduced(&self) -> PathBuf {
        self.0.join("reduced.ll")
    }

    pub fn best_input(&self) -> PathBuf {
        Some(self.reduced()).filter(|path| path.exists()).unwrap_or_else(|| self.input())
    }

    /// Replaces every file but `finding.json`.
    fn save_evidence(&self, input: &[u8], incident: &Incident) -> Result<()> {
        store::create_directory(&self.0)?;
        let (name, other) = if seeds::is_bitcode(input) { ("input.bc", "input.ll") } else { ("input.ll", "input.bc") };
        store::write(&self.0.join(name), input)?;
        [other, "reduced.ll", "report.md", "test.ll"]
            .into_iter()
            .for_each(|stale| _ = fs::remove_file(self.0.join(stale)));
        store::write(
            &self.0.join("message.txt"),
            format!("{}[{}]\n", incident.failure.message, incident.failure.ending),
        )
    }
}
