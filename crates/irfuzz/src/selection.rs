//! Which patterns a target's corpus selects, stored so that a report needs no LLVM.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_patterns::Catalogue;
use serde::{Deserialize, Serialize};

use crate::store::{self, Directory, Store};

pub const DISABLED: char = '0';
pub const UNCOVERED: char = '1';
pub const COVERED: char = '2';

const FILE: &str = "patterns.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    /// Names the listing, which the CPUs of a backend share.
    pub table: String,
    /// One for each pattern.
    pub marks: String,
}

impl Selection {
    /// From a target's directory.
    pub fn load(directory: &Path) -> Result<Option<Self>> {
        store::read_json(&directory.join(FILE))
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store::write_json(&store.path().join(FILE), self)
    }

    /// What either selects. Those of different tables cannot be joined, and then this one stands.
    pub fn join(self, other: &Self) -> Self {
        if self.table != other.table {
            return self;
        }
        Self { marks: self.marks.chars().zip(other.marks.chars()).map(|(a, b)| a.max(b)).collect(), ..self }
    }

    pub fn covered(&self) -> usize {
        self.marks.matches(COVERED).count()
    }

    pub fn listing(&self, directory: &Directory) -> PathBuf {
        listing(directory, &store::name_of(self.table.as_ref()))
    }
}

fn listing(directory: &Directory, name: &str) -> PathBuf {
    directory.tables().join(format!("{name}.tsv"))
}

/// Writes each pattern's tree and instructions, unless the directory has them, and gives the listing's name.
pub fn save_listing(directory: &Directory, backend: &irfuzz_llvm::Backend, catalogue: &Catalogue) -> Result<String> {
    let name = format!("{}-{}-{}", backend.name, backend.version, catalogue.table_size());
    let path = listing(directory, &name);
    if !path.exists() {
        let mut text = String::new();
        for pattern in catalogue.table().patterns().map(|id| catalogue.pattern(id)) {
            writeln!(text, "{}\t{}", pattern.root, pattern.instructions.join(", "))?;
        }
        store::create_directory(&directory.tables())?;
        let _lock = store::lock(&directory.tables());
        store::sweep(&directory.tables());
        store::write(&path, text)?;
    }
    Ok(name)
}
