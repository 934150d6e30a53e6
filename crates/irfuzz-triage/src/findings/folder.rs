//! The directory of one finding, or of one sample: a later failure that waits to be examined.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use tracing::warn;

use super::{Finding, Mark, markdown::WriteUp};
use crate::{Class, Rank, diagnosis, files, import, oracles::execution::PROGRAM};

const FINDING: &str = "finding.json";
/// What a `finding.json` that cannot be read is renamed to, when another must take its place.
const DAMAGED: &str = "finding.json.damaged";
const TEXT_INPUT: &str = "input.ll";
const BITCODE_INPUT: &str = "input.bc";
pub(super) const MESSAGE: &str = "message.txt";
pub(super) const REDUCED: &str = "reduced.ll";
const REPORT: &str = "report.md";
pub(super) const TEST: &str = "test.ll";
pub(super) const MACHINE_TEST: &str = "test.mir";
pub(super) const WRONG_CODE: &str = "wrong.s";
pub(super) const RIGHT_CODE: &str = "right.s";
/// The files that belong to one input, besides `finding.json`.
const EVIDENCE: [&str; 10] =
    [TEXT_INPUT, BITCODE_INPUT, MESSAGE, REDUCED, REPORT, TEST, MACHINE_TEST, PROGRAM, WRONG_CODE, RIGHT_CODE];

/// Starts the name of a sample's directory, which is hidden from lists of findings.
const SAMPLE: &str = ".sample-";
/// Starts the names of the other reduced inputs, and this many are kept.
const ALTERNATIVE: &str = "reduced-";
const MOST_ALTERNATIVES: usize = 5;

pub(super) struct Evidence<'a> {
    pub input: &'a [u8],
    pub message: &'a str,
    pub reduced: Option<&'a str>,
    /// Further files, by name.
    pub files: Vec<(&'static str, String)>,
}

impl Evidence<'_> {
    fn input_name(&self) -> &'static str {
        if import::is_bitcode(self.input) { BITCODE_INPUT } else { TEXT_INPUT }
    }

    /// As [`Folder::best_input`].
    pub fn best_name(&self) -> &'static str {
        if self.reduced.is_some() { REDUCED } else { self.input_name() }
    }
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// The findings in a directory. One that is damaged is left out, with a warning.
    pub fn all_in(findings: &Path) -> Result<Vec<(Self, Finding)>> {
        Ok(Self::load_each(files::list(findings)?))
    }

    /// Like `all_in`, for the samples.
    pub fn samples_in(findings: &Path) -> Result<Vec<(Self, Finding)>> {
        Ok(Self::load_each(files::list_where(findings, |name| name.starts_with(SAMPLE))?))
    }

    /// The findings and the samples that a directory has now, whatever is in them.
    pub fn list(findings: &Path) -> Vec<Self> {
        let paths = files::list_where(findings, |name| !name.starts_with('.') || name.starts_with(SAMPLE));
        paths.into_iter().flatten().map(Self).collect()
    }

    fn load_each(paths: Vec<PathBuf>) -> Vec<(Self, Finding)> {
        let load = |folder: Self| {
            let finding = folder.load().inspect_err(|error| warn!(once = true, "{error:#}")).ok()??;
            Some((folder, finding))
        };
        paths.into_iter().map(Self).filter_map(load).collect()
    }

    /// The same input for the same options gets the same name.
    pub(super) fn sample_name(input: &[u8], finding: &Finding) -> String {
        format!("{SAMPLE}{}", files::short_hash(&[input, finding.llc_args.concat().as_bytes()].concat()))
    }

    pub fn is_sample(&self) -> bool {
        self.name().starts_with(SAMPLE)
    }

    pub fn name(&self) -> String {
        files::name_of(&self.0)
    }

    pub fn load(&self) -> Result<Option<Finding>> {
        let Some(mut finding) = files::read_json(&self.0.join(FINDING))?.map(Finding::upgraded) else {
            return Ok(None);
        };
        // An earlier release saved no priority.
        if finding.rank.priority_reason.is_empty() {
            finding.rank = match (self.reduced(), finding.target()) {
                _ if finding.class == Class::Unsupported => Rank::unsupported(),
                (Some(module), Ok(target)) => Rank::of(&module, &target),
                _ => Rank::unknown(),
            };
        }
        Ok(Some(finding))
    }

    /// Like `load`, for a caller that is about to write here. A damaged finding keeps its files, under other names.
    pub fn load_or_set_aside(&self) -> Result<Option<Finding>> {
        self.load().or_else(|error| {
            warn!(once = true, "{error:#}");
            fs::rename(self.0.join(FINDING), self.0.join(DAMAGED))?;
            for name in EVIDENCE {
                let _ = fs::rename(self.0.join(name), self.0.join(format!("{name}.damaged")));
            }
            Ok(None)
        })
    }

    /// Whoever changes any finding must hold this, since campaigns may share an output directory.
    pub fn lock(&self) -> Option<fs_err::File> {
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

    pub(super) fn read(&self, name: &str) -> Result<Option<String>> {
        files::read_text(&self.0.join(name))
    }

    fn reduced(&self) -> Option<Module> {
        irfuzz_ir::parse(&self.read(REDUCED).ok()??).ok()
    }

    /// The other reduced inputs.
    pub fn alternatives(&self) -> Result<Vec<PathBuf>> {
        files::list_where(&self.0, |name| name.starts_with(ALTERNATIVE))
    }

    /// Keeps the reduced input of another record of this bug, unless one with the same triple and traits is here.
    pub(super) fn add_alternative(&self, kept: &Finding, other: &Finding, reduced: &str) -> Result<()> {
        let name_for = |finding: &Finding, text: &str| {
            let traits = irfuzz_ir::parse(text).map(|module| diagnosis::traits_of(&module)).ok();
            let facts = format!("{:?} {traits:?}", finding.llc_args.first());
            format!("{ALTERNATIVE}{}.ll", files::short_hash(facts.as_bytes()))
        };
        let name = name_for(other, reduced);
        let is_known = self.0.join(&name).exists() || self.read(REDUCED)?.is_some_and(|it| name_for(kept, &it) == name);
        if is_known || self.alternatives()?.len() >= MOST_ALTERNATIVES {
            return Ok(());
        }
        files::write(&self.0.join(&name), format!("; {}\n{reduced}", other.target()?.command(&name)))
    }

    /// Copies the inputs of a finding of format 1 to names that no other input takes, since it is about to be filed anew.
    pub(super) fn keep_inputs_of_earlier_release(&self, finding: &Finding) -> Result<()> {
        let mut inputs =
            [self.input(), self.best_input()].into_iter().filter(|it| finding.lacks_cause() && it.exists());
        inputs.try_for_each(|path| {
            files::copy(&path, &self.0.join(format!("{}.{}", finding.id(), files::name_of(&path))))
        })
    }

    /// Saves what the user says of the finding.
    pub fn mark(&self, mark: Mark) -> Result<()> {
        let _lock = self.lock();
        self.save(&Finding { mark, ..self.load()?.context("the finding has just been moved")? })
    }

    /// Takes in another folder of the same bug, and keeps the better input as the main one. The count becomes at least
    /// `count`.
    pub fn merge_from(&self, other: &Self, theirs: Finding, count: u64) -> Result<()> {
        let _lock = self.lock();
        self.save(&self.take_in(other, theirs, count)?)
    }

    /// Like `merge_from`, for a caller that has the lock, and that saves the finding which this gives.
    pub(super) fn take_in(&self, other: &Self, theirs: Finding, count: u64) -> Result<Finding> {
        let ours = self.load_or_set_aside()?;
        let count = count.max(ours.as_ref().map_or(0, |ours| ours.count));
        let (mut kept, loser, reduced) = match ours {
            Some(ours) if ours.precedence() >= theirs.precedence() => {
                self.keep_as_sample(other, &theirs, fs::read(self.input()).ok())?;
                (ours, Some(theirs), other.read(REDUCED)?)
            }
            ours => {
                ours.iter().try_for_each(|ours| self.keep_as_sample(self, ours, fs::read(other.input()).ok()))?;
                let displaced = self.read(REDUCED)?;
                self.copy_evidence(other, &theirs)?;
                (theirs, ours, displaced)
            }
        };
        if let Some(loser) = loser {
            reduced.iter().try_for_each(|text| self.add_alternative(&kept, &loser, text))?;
            kept.absorb(loser);
        }
        self.copy_other_files(other)?;
        Ok(Finding { count, ..kept })
    }

    /// Copies a pending finding that gives way to another input into a sample beside this folder, since it may be
    /// another bug.
    pub(super) fn keep_as_sample(&self, from: &Self, loser: &Finding, winner: Option<impl AsRef<[u8]>>) -> Result<()> {
        let is_other = |input: &Vec<u8>| loser.is_waiting() && winner.as_ref().is_none_or(|it| it.as_ref() != input);
        let Some(input) = fs::read(from.input()).ok().filter(is_other) else { return Ok(()) };
        let sample = Self(self.0.with_file_name(Self::sample_name(&input, loser)));
        sample.copy_evidence(from, &Finding { count: 0, ..loser.clone() })
    }

    fn copy_evidence(&self, other: &Self, finding: &Finding) -> Result<()> {
        files::fill_directory(&self.0, |path| {
            for name in EVIDENCE {
                let from = other.0.join(name);
                let to = path.join(name);
                if from.exists() { files::copy(&from, &to)? } else { _ = fs::remove_file(to) }
            }
            Self(path.into()).save(finding)
        })
    }

    /// Copies the other reduced inputs and the user's own files.
    pub(super) fn copy_other_files(&self, other: &Self) -> Result<()> {
        let is_other = |name: &str| name != FINDING && !EVIDENCE.contains(&name) && !self.0.join(name).exists();
        let others = files::list_where(&other.0, is_other)?;
        others
            .iter()
            .filter(|path| path.is_file())
            .try_for_each(|path| files::copy(path, &self.0.join(files::name_of(path))))
    }

    /// Writes `finding.json` alone.
    pub fn save(&self, finding: &Finding) -> Result<()> {
        files::write_json(&self.0.join(FINDING), finding)
    }

    /// Replaces the evidence. `finding.json` comes last, so that the files which it speaks of exist.
    pub(super) fn replace(&self, finding: &Finding, evidence: &Evidence) -> Result<()> {
        let input = evidence.input_name();
        files::fill_directory(&self.0, |path| {
            files::write(&path.join(input), evidence.input)?;
            files::write(&path.join(MESSAGE), format!("{}\n", evidence.message))?;
            for stale in EVIDENCE.into_iter().filter(|name| ![input, MESSAGE].contains(name)) {
                let _ = fs::remove_file(path.join(stale));
            }
            evidence.reduced.iter().try_for_each(|text| files::write(&path.join(REDUCED), text))?;
            evidence.files.iter().try_for_each(|(name, text)| files::write(&path.join(name), text))?;
            let folder = Self(path.into());
            folder.write_report(finding)?;
            folder.save(finding)
        })
    }

    /// Writes the report of a confirmed bug.
    pub(super) fn write_report(&self, finding: &Finding) -> Result<()> {
        if !finding.is_confirmed_bug() {
            return Ok(());
        }
        let file = files::name_of(&self.best_input());
        let write_up = WriteUp {
            finding,
            oracle: finding.oracle()?,
            target: finding.target()?,
            ir: if file == BITCODE_INPUT { None } else { self.read(&file)? },
            message: self.read(MESSAGE)?.unwrap_or_default(),
            has_machine_test: self.0.join(MACHINE_TEST).exists(),
            program: self.read(PROGRAM)?,
            wrong_code: self.read(WRONG_CODE)?,
            right_code: self.read(RIGHT_CODE)?,
        };
        files::write(&self.0.join(REPORT), write_up.to_string())
    }
}
