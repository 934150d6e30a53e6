//! Keeps the library that was linked from an LLVM's archives.
//!
//! A cached file is named `llvm-<directory>-<inputs>-<stamp>.so`, for three hashes. So a rebuilt LLVM gets a new
//! file, which replaces the old, and one that has been cut short or written to is noticed.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{CmakeCache, Components, Config, FindError, file_name, file_stamp, link::link};
use crate::GuardedDirectory;

pub fn library(
    archives: &Components,
    cmake: &CmakeCache,
    config: Option<&Config>,
    on_link: &dyn Fn(&Path),
) -> Result<PathBuf, FindError> {
    let cache = directory();
    let installation = short(blake3::hash(archives.directory.as_os_str().as_bytes()));
    let stem = format!("llvm-{installation}-{}", fingerprint(archives, cmake)?);
    let name_for = |path: &Path| -> io::Result<String> {
        Ok(format!("{stem}-{}.so", short(blake3::hash(format!("{:?}", file_stamp(path)?).as_bytes()))))
    };
    let is_whole = |path: &PathBuf| name_for(path).is_ok_and(|name| name == file_name(path));
    let cached = || files_in(&cache).filter(|path| file_name(path).starts_with(&stem)).find(is_whole);
    if let Some(library) = cached() {
        return Ok(library);
    }

    let unwritable = |cause| FindError::Cache { path: cache.clone(), cause };
    fs::create_dir_all(&cache).map_err(unwritable)?;
    let turn = File::create(cache.join(format!("llvm-{installation}.lock"))).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;
    if let Some(library) = cached() {
        return Ok(library);
    }
    on_link(&archives.directory);
    for outdated in files_in(&cache).filter(|path| file_name(path).contains(&format!("-{installation}-"))) {
        let _ = fs::remove_file(outdated);
    }
    let scratch = GuardedDirectory::new(&cache).map_err(unwritable)?;
    let partial = scratch.path().join("llvm.so");
    link(archives, cmake, config, &scratch, &partial)?;
    File::open(&partial).and_then(|file| file.sync_all()).map_err(unwritable)?;
    let library = cache.join(name_for(&partial).map_err(unwritable)?);
    fs::rename(&partial, &library).map_err(unwritable)?;
    Ok(library)
}

pub(super) fn directory() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("IRFUZZ_CACHE_DIR").unwrap_or_else(|| {
        let home = || variable("HOME").unwrap_or_default().join(".cache");
        variable("XDG_CACHE_HOME").unwrap_or_else(home).join("irfuzz")
    })
}

pub(super) fn files_in(directory: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn fingerprint(archives: &Components, cmake: &CmakeCache) -> Result<String, FindError> {
    let mut facts = format!("{:?} {:?}\n", cmake.link_flags(), archives.roots());
    for archive in archives.all() {
        let stamp = file_stamp(&archive).map_err(|cause| FindError::Unreadable { path: archive.clone(), cause })?;
        facts += &format!("{archive:?} {stamp:?}\n");
    }
    Ok(short(blake3::hash(facts.as_bytes())))
}

pub(super) fn short(hash: blake3::Hash) -> String {
    hash.to_hex()[..12].into()
}
