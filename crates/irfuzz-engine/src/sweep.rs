//! What has become of each operation on each type, as it is kept in `sweep.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use irfuzz_mutate::CellName;
use irfuzz_triage::{Class, Report, files};
use serde::{Deserialize, Serialize};

use crate::output::TargetDirectory;

const FILE: &str = "sweep.json";

/// What a cell can pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CellCheck {
    Compiled,
    /// Every further oracle has had it.
    Screened,
    /// The cell's code has run and given the right results.
    Executed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SweepMatrix {
    /// Tells the build of LLVM from others.
    llvm: String,
    pub operations: BTreeMap<String, SweepRow>,
    #[serde(skip)]
    has_changed: bool,
}

/// The cells of one operation, by their types. One that fails in some form or under some oracle may have passed too.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SweepRow {
    pub passed: BTreeMap<CellCheck, BTreeSet<String>>,
    pub failed: BTreeMap<String, CellFailure>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CellFailure {
    pub class: Class,
    pub signature: String,
}

impl SweepRow {
    pub fn has_passed(&self, types: &str, check: CellCheck) -> bool {
        self.passed.get(&check).is_some_and(|all| all.contains(types))
    }

    /// The first failure stands, unless it was only a refusal.
    fn add_failure(&mut self, types: String, failure: CellFailure) {
        if self.failed.get(&types).is_none_or(|first| first.class == Class::Unsupported) {
            self.failed.insert(types, failure);
        }
    }
}

impl SweepMatrix {
    /// From a target's directory.
    pub fn load(directory: &Path) -> Result<Option<Self>> {
        files::read_json(&directory.join(FILE))
    }

    pub fn save(&self, directory: &TargetDirectory) -> Result<()> {
        files::write_json(&directory.path().join(FILE), self)
    }

    /// The cells of both, which must be of one version of LLVM.
    pub fn join(mut self, other: Self) -> Self {
        for (operation, SweepRow { passed, failed }) in other.operations {
            let row = self.operations.entry(operation).or_default();
            passed.into_iter().for_each(|(check, types)| row.passed.entry(check).or_default().extend(types));
            failed.into_iter().for_each(|(types, failure)| row.add_failure(types, failure));
        }
        self
    }

    pub(crate) fn has_passed(&self, cell: &CellName, check: CellCheck) -> bool {
        self.operations.get(cell.operation).is_some_and(|row| row.has_passed(&cell.types, check))
    }

    pub(crate) fn has_failed(&self, cell: &CellName) -> bool {
        self.operations.get(cell.operation).is_some_and(|row| row.failed.contains_key(&cell.types))
    }

    fn row_to_change(&mut self, cell: &CellName) -> &mut SweepRow {
        self.has_changed = true;
        self.operations.entry(cell.operation.into()).or_default()
    }
}

/// The matrix that all the jobs of one target fill.
#[derive(Clone)]
pub(crate) struct SharedMatrix(Arc<Mutex<SweepMatrix>>);

impl SharedMatrix {
    pub fn new(matrix: SweepMatrix) -> Self {
        Self(Arc::new(Mutex::new(matrix)))
    }

    pub fn lock(&self) -> MutexGuard<'_, SweepMatrix> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts again if the cells are of another build of LLVM.
    pub fn keep_to(&self, llvm: String) {
        let mut matrix = self.lock();
        if matrix.llvm != llvm {
            *matrix = SweepMatrix { llvm, has_changed: !matrix.operations.is_empty(), operations: BTreeMap::new() };
        }
    }

    pub fn cell(&self, name: CellName) -> SweptCell {
        SweptCell { matrix: self.clone(), name }
    }

    pub fn save_if_changed(&self, directory: &TargetDirectory) -> Result<()> {
        let mut matrix = self.lock();
        if mem::take(&mut matrix.has_changed) { matrix.save(directory) } else { Ok(()) }
    }
}

/// Goes with a cell's function to whatever checks it.
#[derive(Clone)]
pub(crate) struct SweptCell {
    matrix: SharedMatrix,
    name: CellName,
}

impl SweptCell {
    pub fn pass(&self, check: CellCheck) {
        self.matrix.lock().row_to_change(&self.name).passed.entry(check).or_default().insert(self.name.types.clone());
    }

    pub fn fail(&self, report: &Report) {
        let failure = CellFailure { class: report.class.clone(), signature: report.signature.to_string() };
        self.matrix.lock().row_to_change(&self.name).add_failure(self.name.types.clone(), failure);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(types: &str) -> CellName {
        CellName { operation: "add", types: types.into() }
    }

    #[test]
    fn a_cell_passes_one_check_on_one_build() {
        let matrix = SharedMatrix::new(SweepMatrix::default());
        let has_passed = |check| matrix.lock().has_passed(&name("i8"), check);
        matrix.keep_to("first".into());
        matrix.cell(name("i8")).pass(CellCheck::Compiled);
        matrix.keep_to("first".into());
        assert_eq!([CellCheck::Compiled, CellCheck::Screened].map(has_passed), [true, false]);
        matrix.keep_to("second".into());
        assert!(!has_passed(CellCheck::Compiled));
    }

    #[test]
    fn joined_matrices_have_every_cell_and_no_refusal_hides_a_bug() {
        let [refusing, crashing] = [("i8", Class::Unsupported), ("i16", Class::Crash)].map(|(types, class)| {
            let shared = SharedMatrix::new(SweepMatrix::default());
            shared.cell(name(types)).pass(CellCheck::Compiled);
            let mut matrix = shared.lock().clone();
            matrix.row_to_change(&name("")).add_failure("i1".into(), CellFailure { class, signature: String::new() });
            matrix
        });
        for both in [refusing.clone().join(crashing.clone()), crashing.join(refusing)] {
            assert!(["i8", "i16"].iter().all(|types| both.has_passed(&name(types), CellCheck::Compiled)));
            assert_eq!(both.operations["add"].failed["i1"].class, Class::Crash);
        }
    }
}
