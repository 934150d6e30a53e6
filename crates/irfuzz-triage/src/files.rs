//! Reads and writes files. Each appears whole, by rename, or not at all.

use std::{
    fs::{Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use fs_err::{self as fs, File};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::Builder;

/// Starts the name of what is still being written, or is being removed.
const PARTIAL: &str = ".partial-";

pub fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

/// Stands for the contents of these files, in their order.
pub fn joint_hash(paths: &[PathBuf]) -> Result<String> {
    let hash = |path: &PathBuf| fs::read(path).map(|it| short_hash(&it));
    Ok(short_hash(paths.iter().map(hash).collect::<io::Result<String>>()?.as_bytes()))
}

/// What a directory has, in order, except for hidden things. One that does not exist has nothing.
pub fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    list_where(directory, |name| !name.starts_with('.'))
}

/// Like [`list`], for the names that are wanted.
pub fn list_where(directory: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if is_missing(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let wanted = entries.flatten().filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Makes things under a name that no other thread, process or machine uses. The umask applies to the mode.
fn partial(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PARTIAL).permissions(Permissions::from_mode(mode));
    builder
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A device, a FIFO or a symbolic link is written through, since a rename would replace it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|it| !it.is_file()) {
        return Ok(fs::write(path, contents)?);
    }
    let written = partial(0o666).tempfile_in(parent(path)).and_then(|file| {
        file.as_file().write_all(contents.as_ref())?;
        Ok(file.persist(path)?)
    });
    written.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    write(to, fs::read(from)?)
}

/// Has `fill` write into a directory. A new one appears only once it is filled.
pub fn fill_directory(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if path.exists() {
        return fill(path);
    }
    let context = || format!("cannot create {}", path.display());
    let mut directory = partial(0o777).tempdir_in(parent(path)).with_context(context)?;
    fill(directory.path())?;
    fs::rename(directory.path(), path)?;
    directory.disable_cleanup(true);
    Ok(())
}

pub fn remove_directory(path: &Path) -> Result<()> {
    let removed = partial(0o777).tempdir_in(parent(path)).and_then(|empty| {
        fs::rename(path, empty.path())?;
        empty.close()
    });
    match removed {
        Err(error) if is_missing(&error) => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Removes what a killed process was writing. The caller must have the lock on the directory.
pub fn sweep(directory: &Path) {
    let entries = walkdir::WalkDir::new(directory).contents_first(true).into_iter().flatten();
    for entry in entries.filter(|entry| entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with(PARTIAL)) {
        let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
    }
}

/// Waits for a directory's lock, which lasts as long as the file. Some network file systems have no locks, and that
/// should not stop a campaign.
pub fn lock(directory: &Path) -> Option<File> {
    File::open(directory).ok().filter(|file| file.lock().is_ok())
}

/// Like [`lock`], but gives nothing at once if another process has the directory.
pub fn try_lock(directory: &Path) -> Result<Option<File>> {
    let file = File::open(directory)?;
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Gives nothing if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Err(error) if is_missing(&error) => Ok(None),
        Err(error) => Err(error.into()),
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = read_text(path)?.map(|text| serde_json::from_str(&text));
    parsed.transpose().with_context(|| format!("{} is damaged; mend it or remove it", path.display()))
}
