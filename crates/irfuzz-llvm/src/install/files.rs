//! Opens and names the files of an installation.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use irfuzz_probe::Image;

use super::error::FindError;

pub fn prefix_of(origin: &Path) -> &Path {
    origin.ancestors().nth(if origin.is_dir() { 1 } else { 2 }).unwrap_or(origin)
}

pub fn open(libraries: &[PathBuf]) -> Result<Image, FindError> {
    Image::open_all(libraries).map_err(|error| match error {
        irfuzz_probe::Error::Read { path, cause } => FindError::Unreadable { path, cause },
        irfuzz_probe::Error::NotALibrary(path) => FindError::NotLlvm(path),
        _ => FindError::NotLlvm(libraries[0].clone()),
    })
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The size and the time of a file, which tell one build of it from the next.
pub fn file_stamp(path: &Path) -> io::Result<(u64, SystemTime)> {
    fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?)))
}
