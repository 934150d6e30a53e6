//! The directory of one finding.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Finding, Status, markdown::WriteUp};
use crate::{files, import, oracles::execution::PROGRAM, versions::Standing};

const FINDING: &str = "finding.json";
const TEXT_INPUT: &str = "input.ll";
const BITCODE_INPUT: &str = "input.bc";
const MESSAGE: &str = "message.txt";
const REDUCED: &str = "reduced.ll";
const REPORT: &str = "report.md";
const TEST: &str = "test.ll";
/// Every file but `finding.json`.
const EVIDENCE: [&str; 7] = [TEXT_INPUT, BITCODE_INPUT, MESSAGE, REDUCED, REPORT, TEST, PROGRAM];

pub(super) struct Evidence<'a> {
    pub input: &'a [u8],
    pub message: &'a str,
    pub reduced: Option<&'a str>,
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Those in a directory of findings that have one.
    pub fn all_in(findings: &Path) -> Result<Vec<(Self, Finding)>> {
        let mut all = Vec::new();
        for folder in files::list(findings)?.into_iter().map(Self) {
            all.extend(folder.load()?.map(|finding| (folder, finding)));
        }
        Ok(all)
    }

    pub fn name(&self) -> String {
        files::name_of(&self.0)
    }

    pub fn load(&self) -> Result<Option<Finding>> {
        Ok(files::read_json(&self.0.join(FINDING))?.map(Finding::upgraded))
    }

    /// Whoever changes any finding must hold this, since campaigns may share an output directory.
    pub fn lock(&self) -> Option<fs::File> {
        files::lock(self.0.parent()?)
    }

    /// The input as it was met.
    pub fn input(&self) -> PathBuf {
        Some(self.0.join(BITCODE_INPUT)).filter(|path| path.exists()).unwrap_or_else(|| self.0.join(TEXT_INPUT))
    }

    /// The reduced input, if there is one.
    pub fn best_input(&self) -> PathBuf {
        Some(self.0.join(REDUCED)).filter(|path| path.exists()).unwrap_or_else(|| self.input())
    }

    pub fn message(&self) -> PathBuf {
        self.0.join(MESSAGE)
    }

    /// Records what other versions of LLVM made of the finding.
    pub fn set_versions(&self, versions: &BTreeMap<String, Standing>) -> Result<()> {
        let _lock = self.lock();
        let Some(mut finding) = self.load()? else { return Ok(()) };
        finding.details.versions.clone_from(versions);
        self.write_up(&finding)?;
        self.save(&finding)
    }

    /// Takes the evidence of another folder, and this `finding.json`.
    pub fn copy_from(&self, other: &Self, finding: &Finding) -> Result<()> {
        files::fill_directory(&self.0, |path| {
            for name in EVIDENCE {
                let from = other.0.join(name);
                let to = path.join(name);
                if from.exists() { files::copy(&from, &to)? } else { _ = fs::remove_file(to) }
            }
            Self(path.into()).save(finding)
        })
    }

    /// Writes `finding.json` alone.
    pub fn save(&self, finding: &Finding) -> Result<()> {
        let mut finding = finding.clone();
        finding.details.command = match finding.details.wrong_code.as_ref().and_then(|it| it.program_command.clone()) {
            Some(command) => command,
            None => finding.oracle()?.command(&finding.target()?, &files::name_of(&self.best_input())),
        };
        files::write_json(&self.0.join(FINDING), &finding)
    }

    /// Replaces every file. `finding.json` comes last, so that the files which it speaks of exist.
    pub(super) fn replace(&self, finding: &Finding, evidence: &Evidence) -> Result<()> {
        let wrong_code = finding.details.wrong_code.as_ref().filter(|it| it.program_command.is_some());
        let program = wrong_code.and_then(|it| it.mismatch.reproducer.as_deref());
        let input = if import::is_bitcode(evidence.input) { BITCODE_INPUT } else { TEXT_INPUT };
        files::fill_directory(&self.0, |path| {
            files::write(&path.join(input), evidence.input)?;
            files::write(&path.join(MESSAGE), format!("{}\n", evidence.message))?;
            for stale in EVIDENCE.into_iter().filter(|name| ![input, MESSAGE].contains(name)) {
                let _ = fs::remove_file(path.join(stale));
            }
            evidence.reduced.iter().try_for_each(|text| files::write(&path.join(REDUCED), text))?;
            program.iter().try_for_each(|text| files::write(&path.join(PROGRAM), text.trim_start()))?;
            let folder = Self(path.into());
            folder.write_up(finding)?;
            folder.save(finding)
        })
    }

    /// Writes the report and the test of a confirmed bug.
    fn write_up(&self, finding: &Finding) -> Result<()> {
        if !finding.is_bug() || finding.details.status != Status::Confirmed {
            return Ok(());
        }
        let file = files::name_of(&self.best_input());
        let write_up = WriteUp {
            finding,
            oracle: finding.oracle()?,
            target: finding.target()?,
            ir: if file == BITCODE_INPUT { None } else { files::read_text(&self.best_input())? },
            file,
            message: files::read_text(&self.message())?.unwrap_or_default(),
            program: files::read_text(&self.0.join(PROGRAM))?,
        };
        files::write(&self.0.join(REPORT), write_up.to_string())?;
        write_up.lit_test().iter().try_for_each(|test| files::write(&self.0.join(TEST), test))
    }
}
