//! Compiles the user's files as they are, and adds up what they cover.

use std::{collections::BTreeMap, fmt, path::PathBuf, rc::Rc};

use anyhow::{Result, ensure};
use irfuzz_llvm::{Compilation, Outcome, Worker};
use irfuzz_patterns::{Catalogue, PatternId};
use serde::Serialize;

use irfuzz_triage::{
    Report,
    import::{self, Refusal},
};
use tracing::warn;

use crate::{coverage::Covered, progress::Progress};

/// Where a pattern was selected.
#[derive(Serialize)]
pub struct SelectedBy {
    pub file: String,
    /// Which of the file's function definitions, counting from zero.
    pub definition: Option<usize>,
    #[serde(skip)]
    pub path: PathBuf,
    /// How much of the table that function read. One that reads little is a plain example.
    #[serde(skip)]
    entries: usize,
}

impl fmt::Display for SelectedBy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        self.definition.iter().try_for_each(|number| write!(f, ", definition {number}"))
    }
}

#[derive(Default, Serialize)]
pub struct FileCounts {
    pub compiled: usize,
    /// What these reached before LLVM failed is counted.
    pub failed: usize,
    pub skipped: usize,
}

pub struct Measurement {
    pub covered: Covered,
    pub files: FileCounts,
    pub sources: BTreeMap<PatternId, SelectedBy>,
}

impl Measurement {
    pub fn take(worker: &mut Worker, catalogue: Option<&Rc<Catalogue>>, paths: &[PathBuf]) -> Result<Self> {
        let covered = Covered::new(worker.backend(), catalogue.cloned());
        let mut result = Self { covered, files: FileCounts::default(), sources: BTreeMap::new() };
        let mut progress = Progress::new("compiling", paths.len());
        for path in paths {
            progress.step();
            let run = match import::read(path) {
                Ok(input) => Ok(worker.compile(&input)?),
                Err(refusal) => Err(refusal),
            };
            let files = &mut result.files;
            let (count, refusal) = match &run {
                Ok(Compilation { outcome: Outcome::Done(()), .. }) => (&mut files.compiled, None),
                Ok(Compilation { outcome: Outcome::Failed(failure), .. }) => {
                    (&mut files.failed, Some(Refusal::Fails(Report::of_log(failure).signature.to_string()).about(path)))
                }
                Ok(Compilation { outcome: Outcome::Invalid(message), .. }) => {
                    (&mut files.skipped, Some(Refusal::invalid(message, 0).about(path)))
                }
                Err(refusal) => (&mut files.skipped, Some(refusal.about(path))),
            };
            *count += 1;
            refusal.iter().for_each(|line| warn!("{line}"));
            run.iter().for_each(|run| result.add(run, path, catalogue));
        }
        ensure!(result.files.compiled + result.files.failed > 0, "there was no valid .ll or .bc file to measure");
        Ok(result)
    }

    fn add(
        &mut self,
        Compilation { coverage, .. }: &Compilation,
        path: &std::path::Path,
        catalogue: Option<&Rc<Catalogue>>,
    ) {
        for (number, trace) in coverage.traces().enumerate() {
            self.covered.add(trace);
            let definition = (number < coverage.functions.len()).then_some(number);
            let entries = trace.entries.len();
            for id in trace.entries.iter().filter_map(|&offset| catalogue?.table().pattern_at(offset)) {
                if self.sources.get(&id).is_none_or(|known| entries < known.entries) {
                    let source =
                        SelectedBy { file: path.display().to_string(), definition, path: path.into(), entries };
                    self.sources.insert(id, source);
                }
            }
        }
    }
}
