//! Reads the user's lists and settings.

use std::{fs, io, path::Path};

use irfuzz_triage::import;

/// Each line of the result ends in `\n` alone.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&import::decode(&fs::read(path)?)?).replace("\r\n", "\n").replace('\r', "\n"))
}
