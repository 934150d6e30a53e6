//! Which patterns a target's corpus selects, stored so that a report needs no LLVM.

use std::{
    collections::BTreeSet,
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_patterns::Catalogue;
use serde::{Deserialize, Serialize};

use irfuzz_triage::files;

use crate::output::{OutputDirectory, TargetDirectory};

pub const DISABLED: char = '0';
pub const UNCOVERED: char = '1';
pub const COVERED: char = '2';
const CHECKED: char = '3';

const FILE: &str = "patterns.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct PatternMarks {
    /// Names the listing, which the CPUs of a backend share.
    pub table: String,
    /// One for each pattern.
    pub marks: String,
    /// The numbers of the covered patterns whose code has run with an observed result.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub checked: BTreeSet<usize>,
}

impl PatternMarks {
    /// From a target's directory.
    pub fn load(directory: &Path) -> Result<Option<Self>> {
        files::read_json(&directory.join(FILE))
    }

    pub fn save(&self, directory: &TargetDirectory) -> Result<()> {
        files::write_json(&directory.path().join(FILE), self)
    }

    /// What either selects. Those of different tables cannot be joined, and then this one stands.
    pub fn join(self, other: &Self) -> Self {
        if self.table != other.table {
            return self;
        }
        let marks = self.marks.chars().zip(other.marks.chars()).map(|(a, b)| a.max(b)).collect();
        Self { marks, checked: &self.checked | &other.checked, ..self }
    }

    pub fn covered(&self) -> usize {
        self.marks.matches(COVERED).count()
    }

    /// The marks, with one of their own for the checked patterns.
    pub fn with_checked(&self) -> String {
        self.marks
            .chars()
            .enumerate()
            .map(|(id, mark)| if self.checked.contains(&id) { CHECKED } else { mark })
            .collect()
    }

    pub fn listing(&self, directory: &OutputDirectory) -> PathBuf {
        listing(directory, &files::name_of(self.table.as_ref()))
    }
}

fn listing(directory: &OutputDirectory, name: &str) -> PathBuf {
    directory.tables().join(format!("{name}.tsv"))
}

/// Writes each pattern's tree and instructions, unless the directory has them, and gives the listing's name.
pub fn save_listing(
    directory: &OutputDirectory,
    backend: &irfuzz_llvm::Backend,
    catalogue: &Catalogue,
) -> Result<String> {
    let name = format!("{}-{}-{}", backend.name, backend.version, catalogue.table_size());
    let path = listing(directory, &name);
    fs_err::create_dir_all(directory.tables())?;
    let _lock = files::lock(&directory.tables());
    if !path.exists() {
        let mut text = String::new();
        for pattern in catalogue.table().patterns().map(|id| catalogue.pattern(id)) {
            writeln!(text, "{}\t{}", pattern.root, pattern.instructions.join(", "))?;
        }
        files::sweep(&directory.tables());
        files::write(&path, text)?;
    }
    Ok(name)
}
