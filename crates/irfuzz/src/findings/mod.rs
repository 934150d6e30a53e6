//! A finding on disk: one directory for each signature, with the smallest input that showed it.

mod docket;
mod examination;
mod known;
mod report;
mod wrong_code;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Emit, Target, Version};
use serde::{Deserialize, Serialize};

pub use self::{
    docket::{Docket, Sighting},
    known::KnownArgs,
};
use self::{
    report::write_report,
    wrong_code::{PROGRAM, WrongCode},
};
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
    /// While one that `--vary` led to is pending: the `llc_args` of the target that was varied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub varied_from: Option<Vec<String>>,
    /// Every backend that it was met in.
    pub backends: BTreeSet<String>,
    /// What other versions of LLVM made of it: a class, `ok` or `n/a`.
    pub versions: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_code: Option<WrongCode>,
}

impl Finding {
    fn new(incident: &Incident, target: &Target, version: Version) -> Self {
        let details = Details {
            assemble: target.emit == Emit::Reassembled,
            backends: [incident.failure.backend.clone()].into(),
            wrong_code: incident.mismatch.clone().map(WrongCode::from),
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
        self.id_of(&self.diagnosis.signature)
    }

    fn id_of(&self, signature: &str) -> String {
        format!("{}-{}", self.diagnosis.class, &store::short_hash(signature.as_bytes())[..10])
    }

    pub fn target(&self) -> Result<Target> {
        let target =
            Target::from_llc_args(&self.llc_args).with_context(|| format!("{} has bad llc_args", self.id()))?;
        Ok(if self.details.assemble { Target { emit: Emit::Reassembled, ..target } } else { target })
    }

    /// Of two findings with one signature, the one with more is kept.
    pub fn merit(&self) -> impl Ord {
        (self.details.status, std::cmp::Reverse(self.details.instructions.unwrap_or(usize::MAX)))
    }

    pub fn is_wrong_code(&self) -> bool {
        self.diagnosis.class == Class::WrongCode
    }

    /// Whether other wrong code should count as this one, and not be examined.
    fn explains(&self, other: &Self) -> bool {
        self.details.status == Status::Confirmed
            && self.llvm_version == other.llvm_version
            && self.diagnosis.explains(&other.diagnosis)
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
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Those in an output directory that have a finding.
    pub fn all_in(findings: &Path) -> Result<Vec<(Self, Finding)>> {
        store::list(findings)?
            .into_iter()
            .map(Self)
            .filter_map(|folder| Some(folder.load().transpose()?.map(|finding| (folder, finding))))
            .collect()
    }

    pub fn name(&self) -> String {
        store::name_of(&self.0)
    }

    pub fn load(&self) -> Result<Option<Finding>> {
        let mut finding: Option<Finding> = store::read_json(&self.0.join("finding.json"))?;
        // A finding that was saved without a family is its own.
        if let Some(Finding { diagnosis, .. }) = finding.as_mut().filter(|it| it.diagnosis.family.is_empty()) {
            diagnosis.family.clone_from(&diagnosis.signature);
        }
        Ok(finding)
    }

    /// Whoever changes any finding must hold this, since campaigns may share an output directory.
    pub fn lock(&self) -> Option<fs::File> {
        store::lock(self.0.parent()?)
    }

    /// Records what other versions of LLVM made of it.
    pub fn set_versions(&self, versions: &BTreeMap<String, String>) -> Result<()> {
        let _lock = self.lock();
        let Some(mut finding) = self.load()? else { return Ok(()) };
        finding.details.versions.clone_from(versions);
        write_report(self, &finding)?;
        self.save(&finding)
    }

    /// Makes it a copy of another, but for `finding.json`.
    pub fn copy_from(&self, other: &Self, finding: &Finding) -> Result<()> {
        store::fill_directory(&self.0, |path| {
            for name in EVIDENCE {
                let (from, to) = (other.0.join(name), path.join(name));
                if from.exists() { store::copy(&from, &to)? } else { _ = fs::remove_file(to) }
            }
            Self(path.into()).save(finding)
        })
    }

    pub fn save(&self, finding: &Finding) -> Result<()> {
        let mut finding = finding.clone();
        let (input, target) = (store::name_of(&self.best_input()), finding.target()?);
        finding.details.command = match &finding.details.wrong_code {
            Some(WrongCode { program_command: Some(command), .. }) => command.clone(),
            Some(_) => format!("irfuzz repro --execute -t '{}' {input}", target.to_string().replace('\'', r"'\''")),
            None => target.command(&input),
        };
        store::write_json(&self.0.join("finding.json"), &finding)
    }

    /// The input as it was met.
    pub fn input(&self) -> PathBuf {
        Some(self.0.join("input.bc")).filter(|path| path.exists()).unwrap_or_else(|| self.0.join("input.ll"))
    }

    fn reduced(&self) -> PathBuf {
        self.0.join("reduced.ll")
    }

    pub fn best_input(&self) -> PathBuf {
        Some(self.reduced()).filter(|path| path.exists()).unwrap_or_else(|| self.input())
    }

    /// Replaces every file. `finding.json` comes last, so what it says is there.
    fn replace(&self, finding: &Finding, evidence: &Evidence) -> Result<()> {
        let Evidence { input, incident, reduced } = *evidence;
        let program = finding.details.wrong_code.as_ref().and_then(WrongCode::program);
        store::fill_directory(&self.0, |path| {
            let (folder, name) = (Self(path.into()), if seeds::is_bitcode(input) { "input.bc" } else { "input.ll" });
            store::write(&path.join(name), input)?;
            store::write(&path.join(MESSAGE), incident.message() + "\n")?;
            EVIDENCE
                .into_iter()
                .filter(|it| ![name, MESSAGE].contains(it))
                .for_each(|stale| _ = fs::remove_file(path.join(stale)));
            reduced.iter().try_for_each(|text| store::write(&folder.reduced(), text))?;
            program.iter().try_for_each(|text| store::write(&path.join(PROGRAM), text))?;
            write_report(&folder, finding)?;
            folder.save(finding)
        })
    }
}

pub const MESSAGE: &str = "message.txt";
const EVIDENCE: [&str; 7] = ["input.ll", "input.bc", MESSAGE, "reduced.ll", "report.md", "test.ll", PROGRAM];

struct Evidence<'a> {
    input: &'a [u8],
    incident: &'a Incident,
    reduced: Option<&'a str>,
}
