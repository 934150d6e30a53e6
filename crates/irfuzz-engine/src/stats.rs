//! A target's running totals, as they are kept in `stats.json` and `timeline.csv`.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use irfuzz_exec::{FunctionVerdict, Skip};
use irfuzz_ir::Function;
use irfuzz_llvm::Target;
use irfuzz_mutate::{Family, Mutator};
use serde::{Deserialize, Serialize};

use irfuzz_triage::files;

use crate::{
    coverage::Totals,
    focus::FocusReach,
    output::{OutputDirectory, TargetDirectory},
};

/// The counts are for all the runs in this directory, except for the sources and strategies, which are the latest
/// run's.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    #[serde(flatten)]
    pub about: RunDescription,
    pub seconds: f64,
    #[serde(flatten)]
    pub inputs: InputCounts,
    /// Only after a run that has executed code.
    pub execution: Option<Executed>,
    /// Only if the latest run had `--baseline` or `--focus`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<FocusReach>,
    /// In files.
    pub corpus: usize,
    #[serde(flatten)]
    pub coverage: Totals,
    pub sources: Vec<Yield>,
    pub strategies: Vec<Yield>,
}

/// What is known of a target's run before any work.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDescription {
    pub target: String,
    pub llc_args: Vec<String>,
    pub backend: String,
    pub llvm_version: String,
    pub seed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputCounts {
    pub runs: u64,
    /// Mutants on which LLVM failed.
    pub failures: u64,
    /// Mutants that LLVM's verifier rejected. Each is a bug in irfuzz.
    pub invalid: u64,
    /// Guessed calls of the target's intrinsics that LLVM did not accept.
    pub refused: u64,
    /// Inputs that the further oracles screened.
    pub audited: u64,
    /// The inputs that an oracle could not judge, by its name.
    pub unchecked: BTreeMap<String, u64>,
    /// Inputs that were compiled with varied options.
    pub varied: u64,
    /// Inputs of other shards and sibling targets that were tried, and those of them that covered something new.
    pub offered: u64,
    pub imported: u64,
}

impl InputCounts {
    fn plus(&self, other: &Self) -> Self {
        Self {
            runs: self.runs + other.runs,
            failures: self.failures + other.failures,
            invalid: self.invalid + other.invalid,
            refused: self.refused + other.refused,
            audited: self.audited + other.audited,
            unchecked: sum_by_name(self.unchecked.clone(), other.unchecked.clone()),
            varied: self.varied + other.varied,
            offered: self.offered + other.offered,
            imported: self.imported + other.imported,
        }
    }
}

/// What became of the functions that were to be run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Executed {
    /// Of one core, spent on interpreting, linking and running them, and on compiling those that had no object.
    pub seconds: f64,
    pub functions: u64,
    pub agreed: u64,
    /// The instructions of IR in those that gave a verdict.
    pub instructions: u64,
    /// The calls of those that agreed.
    pub runs: u64,
    pub wrong: u64,
    /// By the reason.
    pub skipped: BTreeMap<String, u64>,
    /// Inputs that were not even compiled, since they had no well-defined run.
    pub discarded: u64,
}

impl Executed {
    pub fn count(&mut self, function: &Function, verdict: &FunctionVerdict) {
        self.functions += 1;
        if verdict.agrees() || matches!(verdict, FunctionVerdict::Wrong(mismatch) if mismatch.caveat.is_none()) {
            self.instructions += function.size() as u64;
        }
        match verdict {
            FunctionVerdict::Agrees(runs) => (self.agreed, self.runs) = (self.agreed + 1, self.runs + *runs as u64),
            FunctionVerdict::Wrong(mismatch) => match &mismatch.caveat {
                Some(caveat) => self.skip(&caveat.clone().into()),
                None => self.wrong += 1,
            },
            FunctionVerdict::Skipped(reason) => self.skip(reason),
        }
    }

    fn skip(&mut self, reason: &Skip) {
        *self.skipped.entry(<&str>::from(reason).into()).or_default() += 1;
    }

    fn plus(self, other: Self) -> Self {
        Self {
            seconds: self.seconds + other.seconds,
            functions: self.functions + other.functions,
            agreed: self.agreed + other.agreed,
            instructions: self.instructions + other.instructions,
            runs: self.runs + other.runs,
            wrong: self.wrong + other.wrong,
            discarded: self.discarded + other.discarded,
            skipped: sum_by_name(self.skipped, other.skipped),
        }
    }
}

pub(crate) fn sum_by_name(mut counts: BTreeMap<String, u64>, more: BTreeMap<String, u64>) -> BTreeMap<String, u64> {
    more.into_iter().for_each(|(name, count)| *counts.entry(name).or_default() += count);
    counts
}

impl Display for Executed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { functions, agreed, wrong, instructions, .. } = self;
        let skipped: u64 = self.skipped.values().sum();
        write!(f, "{functions} functions: {agreed} agreed, {wrong} were wrong and {skipped} were skipped; ")?;
        write!(f, "{instructions} instructions were checked")?;
        self.skipped.iter().try_for_each(|(reason, count)| write!(f, "\n{count:>14} skipped: {reason}"))
    }
}

/// How the inputs from one source, or the mutants that one strategy had a part in, fared.
#[derive(Clone, Serialize, Deserialize)]
pub struct Yield {
    pub name: String,
    pub tried: u64,
    pub found: u64,
    pub failed: u64,
}

pub fn yields(mutator: &Mutator) -> Vec<Yield> {
    let of_strategy = |choice: irfuzz_mutate::Choice| {
        let tally = mutator.tally(choice);
        Yield { name: choice.name.into(), tried: tally.tried, found: tally.found, failed: tally.failed }
    };
    mutator.choices(Family::Strategy).into_iter().map(of_strategy).collect()
}

const FILE: &str = "stats.json";
pub const TIMELINE: &str = "timeline.csv";

impl Stats {
    /// From a target's directory.
    pub fn load(directory: &Path) -> Result<Option<Self>> {
        files::read_json(&directory.join(FILE))
    }

    /// The statistics of each target that has any, with its directory.
    pub fn all_in(directory: &OutputDirectory) -> Result<Vec<(PathBuf, Self)>> {
        let with_stats = |path: PathBuf| Some(Self::load(&path).transpose()?.map(|stats| (path, stats)));
        directory.targets()?.into_iter().filter_map(with_stats).collect()
    }

    pub fn parsed_target(&self) -> Result<Target> {
        self.about.target.parse().with_context(|| format!("a {FILE} has the target `{}`", self.about.target))
    }

    pub(crate) fn add_executed(&mut self, counts: Executed) {
        self.execution = Some(self.execution.take().unwrap_or_default().plus(counts));
    }

    pub fn speed(&self) -> f64 {
        self.inputs.runs as f64 / self.seconds.max(0.001)
    }

    /// These counts on top of those of earlier runs.
    pub fn after(&self, earlier: &Self) -> Self {
        Self {
            seconds: earlier.seconds + self.seconds,
            inputs: earlier.inputs.plus(&self.inputs),
            execution: earlier.execution.iter().chain(&self.execution).cloned().reduce(Executed::plus),
            ..self.clone()
        }
    }

    /// The joint statistics of two jobs that worked at the same time.
    pub fn beside(&self, other: &Self) -> Self {
        let add = |ours: &[Yield], theirs: &[Yield]| {
            let mut rows = ours.to_vec();
            for row in theirs {
                match rows.iter_mut().find(|it| it.name == row.name) {
                    Some(sum) => {
                        (sum.tried, sum.found, sum.failed) =
                            (sum.tried + row.tried, sum.found + row.found, sum.failed + row.failed)
                    }
                    None => rows.push(row.clone()),
                }
            }
            rows
        };
        Self {
            seconds: self.seconds.max(other.seconds),
            coverage: self.coverage.or_more(other.coverage),
            focus: self.focus.iter().chain(&other.focus).cloned().reduce(FocusReach::beside),
            sources: add(&self.sources, &other.sources),
            strategies: add(&self.strategies, &other.strategies),
            ..self.after(other)
        }
    }

    /// Also adds a row to the timeline.
    pub fn save(&self, directory: &TargetDirectory) -> Result<()> {
        let corpus = directory.corpus_size();
        files::write_json(&directory.path().join(FILE), &Self { corpus, ..self.clone() })?;
        let path = directory.path().join(TIMELINE);
        let mut timeline = files::read_text(&path)?.unwrap_or_else(|| "seconds,runs,table_read,blocks,corpus\n".into());
        let Totals { table_read, blocks, .. } = self.coverage;
        writeln!(timeline, "{:.1},{},{table_read},{blocks},{corpus}", self.seconds, self.inputs.runs)?;
        files::write(&path, timeline)
    }
}

/// A row of a target's timeline.
pub struct Moment {
    pub seconds: f64,
    pub runs: f64,
    pub table_read: f64,
    pub blocks: f64,
}

pub fn timeline(directory: &Path) -> Result<Vec<Moment>> {
    let point = |line: &str| {
        let cells: Vec<f64> = line.split(',').map(|cell| cell.trim().parse().ok()).collect::<Option<_>>()?;
        let &[seconds, runs, table_read, blocks] = cells.first_chunk()?;
        Some(Moment { seconds, runs, table_read, blocks })
    };
    Ok(files::read_text(&directory.join(TIMELINE))?.unwrap_or_default().lines().filter_map(point).collect())
}
