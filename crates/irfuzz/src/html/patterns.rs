//! Packs the patterns for `search.js`. RISC-V's alone are 15 MB of text, so each listing is compressed, and is
//! unpacked only when it is looked at.

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use irfuzz_engine::{marks::PatternMarks, output::OutputDirectory, stats::Stats};
use irfuzz_triage::files;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Packed {
    listings: BTreeMap<String, String>,
    targets: Vec<TargetMarks>,
}

#[derive(Serialize)]
struct TargetMarks {
    name: String,
    listing: String,
    marks: String,
}

pub fn pack(directory: &OutputDirectory, targets: &[(PathBuf, Stats)]) -> Result<Packed> {
    let mut packed = Packed::default();
    for (path, stats) in targets {
        let Some(selection) = PatternMarks::load(path)? else { continue };
        if !packed.listings.contains_key(&selection.table) {
            let Some(text) = files::read_text(&selection.listing(directory))? else { continue };
            packed.listings.insert(selection.table.clone(), compress(&text)?);
        }
        packed.targets.push(TargetMarks {
            name: stats.about.target.clone(),
            marks: compress(&selection.with_checked())?,
            listing: selection.table,
        });
    }
    Ok(packed)
}

fn compress(text: &str) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
