//! Packs the patterns for `search.js`. RISC-V's alone are 15 MB of text, so each listing is compressed, and is
//! unpacked only when it is looked at.

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

use crate::{
    selection::Selection,
    stats::Stats,
    store::{self, Directory},
};

#[derive(Default, Serialize)]
pub struct Packed {
    listings: BTreeMap<String, String>,
    targets: Vec<Marks>,
}

#[derive(Serialize)]
struct Marks {
    name: String,
    listing: String,
    marks: String,
}

pub fn pack(directory: &Directory, targets: &[(PathBuf, Stats)]) -> Result<Packed> {
    let mut packed = Packed::default();
    for (path, stats) in targets {
        let Some(selection) = Selection::load(path)? else { continue };
        if !packed.listings.contains_key(&selection.table) {
            let Some(text) = store::read_text(&selection.listing(directory))? else { continue };
            packed.listings.insert(selection.table.clone(), compress(&text)?);
        }
        packed.targets.push(Marks {
            name: stats.target.clone(),
            marks: compress(&selection.marks)?,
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
