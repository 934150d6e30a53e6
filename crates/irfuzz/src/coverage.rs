//! Everything that has been covered so far.

use fixedbitset::FixedBitSet;
use irfuzz_llvm::{Backend, Coverage};

pub struct Covered {
    blocks: FixedBitSet,
    entries: FixedBitSet,
}

impl Covered {
    pub fn new(backend: &Backend) -> Self {
        Self {
            blocks: FixedBitSet::with_capacity(backend.block_count as usize),
            entries: FixedBitSet::with_capacity(backend.table_size as usize),
        }
    }

    /// Says whether there was a new block or a new table entry.
    pub fn add(&mut self, coverage: &Coverage) -> bool {
        let grow = |set: &mut FixedBitSet, items: &[u32]| items.iter().filter(|&&item| !set.put(item as usize)).count();
        grow(&mut self.blocks, &coverage.blocks) + grow(&mut self.entries, &coverage.entries) > 0
    }

    pub fn totals(&self) -> Totals {
        Totals {
            table_size: self.entries.len(),
            table_read: self.entries.count_ones(..),
            blocks: self.blocks.count_ones(..),
        }
    }
}

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Totals {
    pub table_size: usize,
    pub table_read: usize,
    pub blocks: usize,
}

impl Totals {
    pub fn table_percent(&self) -> f64 {
        100.0 * self.table_read as f64 / self.table_size.max(1) as f64
    }
}

/// Two lines of a summary.
impl std::fmt::Display for Totals {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(
            f,
            "matcher table  {} of {} entries ({:.2}%)",
            self.table_read,
            self.table_size,
            self.table_percent()
        )?;
        write!(f, "basic blocks   {}", self.blocks)
    }
}
