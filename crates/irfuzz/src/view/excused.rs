//! What `findings --excused` prints.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_triage::{EXCUSES, ExcusedFailures};
use serde::Serialize;

#[derive(Serialize)]
struct RuleRow {
    #[serde(flatten)]
    failures: ExcusedFailures,
    reason: &'static str,
    /// The directory that has the examples.
    directory: PathBuf,
}

pub fn print(directory: &Path, as_json: bool) -> Result<()> {
    let row = |failures: ExcusedFailures| RuleRow {
        reason: EXCUSES.iter().find(|excuse| excuse.name == failures.rule).map_or("", |excuse| excuse.reason),
        directory: directory.join(&failures.rule),
        failures,
    };
    let rows = Vec::from_iter(ExcusedFailures::all_in(directory)?.into_iter().map(row));
    Ok(super::print(|out| {
        if as_json {
            return writeln!(out, "{}", serde_json::to_string_pretty(&rows)?);
        }
        writeln!(out, "excused: {}", rows.iter().map(|row| row.failures.count).sum::<u64>())?;
        for RuleRow { failures, reason, directory } in &rows {
            writeln!(out, "\n{}, {}x: {reason}", failures.rule, failures.count)?;
            for example in &failures.examples {
                writeln!(out, "  {}  {}", directory.join(&example.file).display(), example.signature)?;
            }
        }
        Ok(())
    })?)
}
