//! Lays out a target's sweep as a table, with a row for each operation that fails and a column for each type.
//!
//! A conversion has a cell for each pair of types. Those with the same first type share a square, which shows the worst.

use std::collections::{BTreeMap, BTreeSet};

use irfuzz_engine::sweep::{CellCheck, SweepMatrix, SweepRow};
use irfuzz_triage::Class;
use serde::Serialize;

/// A square names at most this many of its failures.
const MOST_NAMED: usize = 3;

#[derive(Serialize)]
pub struct SweepTable<'a> {
    target: &'a str,
    types: Vec<&'a str>,
    rows: Vec<(&'a str, Vec<Square>)>,
    /// The operations that have failed on no type.
    sound: Vec<&'a str>,
    compiled: usize,
    screened: usize,
    executed: usize,
    failed: usize,
}

#[derive(Clone, Default, Serialize)]
struct Square {
    look: Look,
    failures: Vec<String>,
}

/// The later stands for a square of several cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Look {
    #[default]
    Untried,
    Screened,
    Compiled,
    Unsupported,
    /// The cell compiles with operands in memory, and fails in another form or under an oracle.
    Partly,
    Failing,
}

impl<'a> SweepTable<'a> {
    pub fn new(target: &'a str, matrix: &'a SweepMatrix) -> Self {
        let all = || matrix.operations.iter().map(|(name, row)| (name.as_str(), row));
        let count = |stage| all().flat_map(|(_, row)| row.passed.get(&stage)).map(BTreeSet::len).sum();
        let (sound, failing): (Vec<_>, Vec<_>) = all().partition(|(_, row)| row.failed.is_empty());
        let rows: Vec<_> = failing.into_iter().map(|(name, row)| (name, squares(row))).collect();
        let mut types: Vec<_> = rows.iter().flat_map(|(_, squares)| squares.keys().copied()).collect();
        types.sort_by_key(|ty| column_order(ty));
        types.dedup();
        let in_columns = |mut squares: BTreeMap<&str, Square>| {
            types.iter().map(|ty| squares.remove(*ty).unwrap_or_default()).collect()
        };
        Self {
            target,
            rows: rows.into_iter().map(|(name, squares)| (name, in_columns(squares))).collect(),
            sound: sound.into_iter().map(|(name, _)| name).collect(),
            compiled: count(CellCheck::Compiled),
            screened: count(CellCheck::Screened),
            executed: count(CellCheck::Executed),
            failed: all().map(|(_, row)| row.failed.len()).sum(),
            types,
        }
    }
}

/// By their first type.
fn squares(row: &SweepRow) -> BTreeMap<&str, Square> {
    let mut squares: BTreeMap<_, Square> = BTreeMap::new();
    for types in BTreeSet::from_iter(row.passed.values().flatten().chain(row.failed.keys())) {
        let square = squares.entry(types.split_once(", ").map_or(types.as_str(), |(first, _)| first)).or_default();
        square.look = square.look.max(look(row, types));
        let failure = row.failed.get(types).filter(|_| square.failures.len() < MOST_NAMED);
        square.failures.extend(failure.map(|it| format!("{types}: {}, {}", it.class, it.signature)));
    }
    squares
}

fn look(row: &SweepRow, types: &str) -> Look {
    match row.failed.get(types) {
        Some(failure) if failure.class == Class::Unsupported => Look::Unsupported,
        Some(_) if row.has_passed(types, CellCheck::Compiled) => Look::Partly,
        Some(_) => Look::Failing,
        None if row.has_passed(types, CellCheck::Screened) => Look::Screened,
        None => Look::Compiled,
    }
}

/// Integers come first, and each element is followed by its vectors. A shorter name has the smaller number in it.
fn column_order(ty: &str) -> impl Ord + use<> {
    let element = ty.trim_end_matches('>').rsplit(' ').next().unwrap_or_default();
    (!element.starts_with('i'), element.len(), element.to_owned(), ty.len(), ty.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_square_shows_the_worst_of_its_cells_and_a_sound_operation_has_no_row() {
        let failure = |class| json!({ "class": class, "signature": "why" });
        let matrix = serde_json::from_value(json!({ "operations": {
            "add": { "passed": { "compiled": ["i8"] } },
            "sext": {
                "passed": { "compiled": ["i8, i16", "i16, i32", "<16 x i8>, <16 x i16>"], "screened": ["i16, i32"] },
                "failed": { "i8, i256": failure("crash"), "<16 x i8>, <16 x i16>": failure("verifier") },
            },
            "fadd": { "failed": { "half": failure("unsupported") }, "passed": { "compiled": ["<3 x half>"] } },
        }}))
        .unwrap();
        let table = SweepTable::new("mips", &matrix);
        assert_eq!(table.types, ["i8", "<16 x i8>", "i16", "half", "<3 x half>"]);
        assert_eq!((&table.sound[..], table.compiled, table.failed), (&["add"][..], 5, 3));

        use Look::*;
        let looks = |row: usize| Vec::from_iter(table.rows[row].1.iter().map(|square| square.look));
        assert_eq!(looks(0), [Untried, Untried, Untried, Unsupported, Compiled]);
        assert_eq!(looks(1), [Failing, Partly, Screened, Untried, Untried]);
        assert_eq!(table.rows[1].1[0].failures, ["i8, i256: crash, why"]);
    }
}
