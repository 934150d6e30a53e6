//! Chooses the decoder for a table.

use crate::{DecodeError, Format, Table, TableKind, dag, global};

impl Table {
    /// Succeeds only if every byte is accounted for, and every length and jump is right.
    pub fn decode(kind: TableKind, bytes: &[u8], format: &Format) -> Result<Self, DecodeError> {
        let mut table = Self { kind, size: bytes.len(), steps: Vec::new(), leaves: Vec::new() };
        match kind {
            TableKind::Dag => dag::decode(bytes, format.section(kind), &mut table)?,
            TableKind::Global => global::decode(bytes, format.section(kind), &mut table)?,
        }
        table.leaves.sort_by_key(|(offset, _)| *offset);
        Ok(table)
    }
}
