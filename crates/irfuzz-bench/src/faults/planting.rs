//! A fault is a few other bytes in a copy of LLVM's library.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct PlantedFault {
    /// In the library's file.
    pub offset: usize,
    pub bytes: Vec<u8>,
    pub description: String,
}

pub fn plant<'a>(faults: impl IntoIterator<Item = &'a PlantedFault>, library: &Path, copy: &Path) -> Result<()> {
    fs::copy(library, copy)?;
    let file = File::options().write(true).open(copy)?;
    Ok(faults.into_iter().try_for_each(|fault| file.write_all_at(&fault.bytes, fault.offset as u64))?)
}
