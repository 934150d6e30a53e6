//! The contents of `finding.json`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context, Result};
use irfuzz_exec::Mismatch;
use irfuzz_llvm::{Backend, Emit, Target};
use serde::{Deserialize, Serialize};

use super::mark::{Mark, MarkState};
use crate::{
    BaselineOutcome, BaselineStatus, BaselineVerdict, Cause, Class, Description, OracleKind, Rank, Report, Signature,
    Toolchain, diagnosis::TraitSet, files, oracles, signature::Symptom, versions::VersionResult,
};

/// An id has this many digits of its signature's hash.
const ID_DIGITS: usize = 10;
/// A finding keeps this many causes besides that of its main input.
const MOST_MERGED_CAUSES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// The failure has been seen, but not examined.
    #[default]
    Pending,
    /// The failure did not happen again without instrumentation. Without a baseline, `llc` must show it too.
    Flaky,
    Confirmed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub class: Class,
    /// The text of the signature.
    pub signature: String,
    #[serde(default)]
    pub family: String,
    #[serde(default)]
    pub component: String,
    /// A finding that an earlier release saved has only the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature_parts: Option<Signature>,
    /// The name of the oracle that objects.
    #[serde(default)]
    pub oracle: String,
    pub pass: Option<String>,
    /// The innermost function first.
    #[serde(default)]
    pub backtrace: Vec<String>,
    pub llc_args: Vec<String>,
    pub llvm_version: String,
    pub count: u64,
    #[serde(flatten)]
    pub rank: Rank,
    #[serde(flatten)]
    pub mark: Mark,
    #[serde(flatten)]
    pub details: Details,
    /// The keys that the user, or a later release, has added.
    #[serde(flatten)]
    pub(super) other_keys: serde_json::Map<String, serde_json::Value>,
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
    /// Whether `llc` fails only if its heap is filled with junk.
    pub needs_poisoned_heap: bool,
    /// In the reduced input.
    pub instructions: Option<usize>,
    /// While a finding of `--vary` is pending: the `llc_args` of the target that was varied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub varied_from: Option<Vec<String>>,
    /// Every backend that it was met in.
    pub backends: BTreeSet<String>,
    /// What each version of LLVM that was tried made of it.
    pub versions: BTreeMap<String, VersionResult>,
    /// Why, for each version that is `n/a`.
    pub version_reasons: BTreeMap<String, String>,
    pub trend: Option<String>,
    /// What the baseline makes of it. These three are missing unless one was given, and the tested LLVM fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_outcome: Option<BaselineOutcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_reason: Option<String>,
    /// The two builds that were last compared on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_llvm: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested_llvm: Option<String>,
    /// The rule that makes it `unsupported`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excuse: Option<String>,
    /// The pass at fault, where it was found.
    pub culprit: Option<String>,
    /// The parts of LLVM at fault, the likeliest first.
    pub culprit_functions: Vec<String>,
    /// What an input needs in order to fail, in words.
    pub trigger: Option<String>,
    /// Each confirmed bug has one, unless it was confirmed in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The causes of other inputs that have turned out to be this bug.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) merged_causes: Vec<Cause>,
    /// The other signatures and ids that this bug has had.
    pub other_signatures: BTreeSet<String>,
    pub other_ids: BTreeSet<String>,
    /// The targets that it was met on.
    pub targets: BTreeSet<String>,
    /// The traits of the reduced input, or else of the input as it was met.
    #[serde(rename = "clues", skip_serializing_if = "Option::is_none")]
    pub(super) traits: Option<TraitSet>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_code: Option<WrongCode>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WrongCode {
    #[serde(flatten)]
    pub mismatch: Mismatch,
    /// Builds and runs the program. This is `None` unless that has been seen to fail.
    pub program_command: Option<String>,
    /// What became of the same input for other targets and options.
    pub others: BTreeMap<String, String>,
    /// The experiment that points to the culprit.
    pub evidence: Option<String>,
    /// The instructions that the wrong code has and the right code lacks.
    #[serde(default)]
    pub suspects: BTreeSet<String>,
}

impl Finding {
    pub(super) fn new(report: &Report, target: &Target, backend: &Backend) -> Self {
        let wrong_code = report.mismatch.clone().map(|mismatch| WrongCode {
            mismatch,
            program_command: None,
            others: BTreeMap::new(),
            evidence: None,
            suspects: BTreeSet::new(),
        });
        let mut finding = Self {
            class: report.class.clone(),
            signature: report.signature.to_string(),
            family: report.signature.family().to_string(),
            component: report.signature.component.clone(),
            signature_parts: Some(report.signature.clone()),
            oracle: oracles::objecting(report, target).name.into(),
            pass: report.pass.clone(),
            backtrace: report.backtrace.clone(),
            llc_args: target.llc_args(),
            llvm_version: backend.version.to_string(),
            count: 0,
            rank: if report.class == Class::Unsupported { Rank::unsupported() } else { Rank::unknown() },
            mark: Mark::default(),
            other_keys: serde_json::Map::new(),
            details: Details {
                assemble: target.emit == Emit::Reassembled,
                backends: [backend.name.clone()].into(),
                targets: [target.to_string()].into(),
                wrong_code,
                ..Details::default()
            },
        };
        finding.set_baseline(report.baseline.clone());
        finding
    }

    /// As much of the report that it was made from as it keeps.
    pub(super) fn report(&self, message: String) -> Report {
        let of_text = || Signature::new(&self.component, Symptom::Message(self.signature.clone()));
        let report = Report::new(self.class.clone(), self.signature_parts.clone().unwrap_or_else(of_text), message);
        Report { mismatch: self.details.wrong_code.as_ref().map(|it| it.mismatch.clone()), ..report }
    }

    pub(super) fn set_baseline(&mut self, verdict: Option<BaselineVerdict>) {
        let outcome = verdict.as_ref().map(|verdict| verdict.outcome);
        self.details.baseline = outcome.map(BaselineOutcome::status);
        self.details.baseline_outcome = outcome;
        self.details.baseline_reason = verdict.and_then(|verdict| verdict.reason);
        self.rank.set_regression(self.is_regression() && self.class != Class::Unsupported);
    }

    /// Notes that its verdict is that of this LLVM and its baseline, if there is one.
    pub(super) fn set_builds(&mut self, toolchain: &dyn Toolchain) {
        if let Some(baseline) = toolchain.baseline() {
            self.details.baseline_llvm = Some(baseline.identity());
            self.details.tested_llvm = Some(toolchain.identity());
        }
    }

    /// Whether its verdict is that of this LLVM and its baseline.
    pub fn is_of_builds(&self, toolchain: &dyn Toolchain) -> bool {
        self.details.baseline_llvm == toolchain.baseline().map(|baseline| baseline.identity())
            && self.details.tested_llvm == Some(toolchain.identity())
    }

    /// The family stays what the report gave.
    pub(super) fn describe(&mut self, Description { signature, rank, culprit, cause }: Description) {
        self.signature = signature.to_string();
        self.component.clone_from(&signature.component);
        self.signature_parts = Some(signature);
        self.rank = rank;
        self.rank.set_regression(self.is_regression());
        self.details.culprit = culprit;
        self.details.culprit_functions = cause.culprits.iter().map(ToString::to_string).collect();
        self.details.trigger = cause.trigger_text();
        self.details.cause = Some(cause);
    }

    /// Fills in the fields that an earlier release did not save.
    pub(super) fn upgraded(mut self) -> Self {
        if self.family.is_empty() {
            self.family.clone_from(&self.signature);
        }
        if self.oracle.is_empty() {
            let kind = match self.class {
                Class::WrongCode => &oracles::execution::ORACLE,
                _ => oracles::compiling_for(&self.target().unwrap_or_default()),
            };
            self.oracle = kind.name.into();
        }
        self.details.baseline_outcome = self.details.baseline_outcome.or(self.details.baseline.map(Into::into));
        self
    }

    pub fn id(&self) -> String {
        let key = self.signature_parts.as_ref().and_then(Signature::key).filter(|_| self.details.cause.is_some());
        format!("{}-{}", self.class, hash_of(key.as_ref().unwrap_or(&self.signature)))
    }

    pub(super) fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.details.cause.iter().chain(&self.details.merged_causes)
    }

    /// Whether it was confirmed by a release that did not look for causes.
    pub fn lacks_cause(&self) -> bool {
        self.is_confirmed_bug() && self.details.cause.is_none()
    }

    /// Whether both are confirmed, and are one bug. A regression is never taken for an old bug.
    pub fn has_cause_of(&self, other: &Self) -> bool {
        let shares_signature = |one: &Self, other: &Self| one.details.other_signatures.contains(&other.signature);
        self.is_confirmed_bug()
            && other.is_confirmed_bug()
            && self.is_new() == other.is_new()
            && (self.causes().any(|ours| other.causes().any(|theirs| ours.is_same_as(theirs)))
                || shares_signature(self, other)
                || shares_signature(other, self))
    }

    /// As [`Signature::group`].
    pub(super) fn group(&self) -> String {
        self.signature_parts.as_ref().map_or(self.signature.clone(), Signature::group)
    }

    /// The signature without its component.
    pub(super) fn title(&self) -> String {
        self.signature_parts.as_ref().map_or(self.signature.clone(), Signature::title)
    }

    /// Lists and pages are in this order, the most important first.
    pub fn importance(&self) -> impl Ord + use<> {
        let news = (self.mark.state != MarkState::New, !self.is_regression(), !self.is_new());
        (news, Reverse(self.rank.priority), self.class.clone(), self.signature.clone())
    }

    pub fn target(&self) -> Result<Target> {
        let target =
            Target::from_llc_args(&self.llc_args).with_context(|| format!("{} has bad llc_args", self.id()))?;
        Ok(if self.details.assemble { Target { emit: Emit::Reassembled, ..target } } else { target })
    }

    pub fn oracle(&self) -> Result<&'static OracleKind> {
        let unknown = || format!("{} needs the oracle `{}`, which this irfuzz lacks", self.id(), self.oracle);
        oracles::named(&self.oracle).with_context(unknown)
    }

    /// Of two records of one bug, the one with the higher precedence is kept.
    pub fn precedence(&self) -> impl Ord {
        (
            self.is_regression(),
            self.is_new(),
            self.details.status,
            self.details.cause.is_some(),
            self.rank.priority,
            self.details.cause.as_ref().map(|it| (it.is_only_pattern, it.proven_culprit().is_some())),
            Reverse(self.details.instructions.unwrap_or(usize::MAX)),
        )
    }

    /// Takes over the names, the causes, the places, the mark and the user's keys of another record of the same bug.
    pub(super) fn absorb(&mut self, other: Self) {
        if other.is_confirmed_bug() && other.signature != self.signature {
            self.details.other_signatures.insert(other.signature.clone());
            self.details.other_ids.insert(other.id());
        }
        for cause in other.causes() {
            self.learn(cause);
        }
        // Finding its cause must not lose what other versions have made of it.
        if other.lacks_cause() && other.details.trend.is_some() && self.details.versions.is_empty() {
            self.rank = other.rank;
            self.details.versions = other.details.versions;
            self.details.version_reasons = other.details.version_reasons;
            self.details.trend = other.details.trend;
        }
        if other.mark.marked_at > self.mark.marked_at {
            self.mark = other.mark;
        }
        self.details.other_signatures.extend(other.details.other_signatures);
        self.details.other_signatures.remove(&self.signature);
        self.details.other_ids.extend(other.details.other_ids);
        self.details.targets.extend(other.details.targets);
        self.details.backends.extend(other.details.backends);
        for (key, value) in other.other_keys {
            self.other_keys.entry(key).or_insert(value);
        }
    }

    /// The oldest cause makes room, since its build is the likeliest to be gone.
    fn learn(&mut self, cause: &Cause) {
        let is_like = |it: &Cause| {
            (&it.build, &it.symptom, &it.trigger, &it.pattern)
                == (&cause.build, &cause.symptom, &cause.trigger, &cause.pattern)
        };
        if !self.causes().any(is_like) {
            let merged = &mut self.details.merged_causes;
            merged.push(cause.clone());
            merged.drain(..merged.len().saturating_sub(MOST_MERGED_CAUSES));
        }
    }

    pub fn is_regression(&self) -> bool {
        self.details.baseline_outcome.is_some_and(BaselineOutcome::is_regression)
    }

    /// Whether it was tried on a baseline, and that was not seen to have it too.
    pub fn is_new(&self) -> bool {
        self.details.baseline_outcome.is_some_and(BaselineOutcome::is_new)
    }

    /// Whether it is new, or only an examination can say that it is not.
    pub fn may_be_new(&self) -> bool {
        self.details.baseline_outcome.is_some_and(|outcome| outcome != BaselineOutcome::Fails)
    }

    /// Whether it has yet to be examined.
    pub fn is_waiting(&self) -> bool {
        self.details.status == Status::Pending && self.class != Class::Unsupported
    }

    /// Only these are counted as bugs.
    pub fn is_confirmed_bug(&self) -> bool {
        self.is_bug() && self.details.status == Status::Confirmed
    }

    /// Whether it is a bug, or will be unless its examination clears it. A pending hang is not one yet,
    /// since its input may be merely slow.
    pub fn is_bug(&self) -> bool {
        match (&self.class, self.details.status) {
            (Class::Unsupported, _) | (_, Status::Flaky) | (Class::Hang, Status::Pending) => false,
            (_, Status::Pending | Status::Confirmed) => true,
        }
    }
}

/// The part of an id that comes from a signature.
pub(super) fn hash_of(signature: &str) -> String {
    files::short_hash(signature.as_bytes())[..ID_DIGITS].into()
}
