//! Remembers what is slow to read from a library, such as its basic blocks, so that the next worker starts at once.

use std::{
    cmp::Reverse,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::{
    libc,
    sys::wait::waitpid,
    unistd::{AccessFlags, ForkResult, access, fork},
};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use super::{cache, file_stamp};

/// Each rebuilt LLVM gets new files, so only this many are kept: those that were used last.
const MOST_FILES: usize = 32;

/// What `read` gives for these libraries. A file that is damaged or cannot be written only costs the time to read again.
///
/// # Safety
/// This may fork, so the process must have one thread.
pub unsafe fn remembered<T>(kind: &str, libraries: &[PathBuf], read: impl Fn() -> T) -> T
where
    T: Serialize + DeserializeOwned,
{
    let directory = cache::directory().join("libraries");
    let irfuzz = file_stamp(Path::new("/proc/self/exe")).ok();
    let stamps = Vec::from_iter(libraries.iter().map(|path| (fs::canonicalize(path).ok(), file_stamp(path).ok())));
    let key = cache::short(blake3::hash(format!("{irfuzz:?} {stamps:?}").as_bytes()));
    let path = directory.join(format!("{key}.{kind}"));
    // Reading leaves traces in the heap, which would give LLVM's objects other addresses than in the next run.
    let read_in_child = || {
        fs::create_dir_all(&directory).ok()?;
        access(&directory, AccessFlags::W_OK).ok()?;
        // SAFETY: the process has one thread.
        match unsafe { fork() }.ok()? {
            ForkResult::Parent { child } => waitpid(child, None).ok().and_then(|_| load(&path)),
            // SAFETY: the child has nothing of its own to clean up, and must not run the parent's handlers.
            ForkResult::Child => unsafe { libc::_exit(store(&directory, &path, &read()).is_err().into()) },
        }
    };
    load(&path).or_else(read_in_child).unwrap_or_else(&read)
}

/// A file starts with the hash of the rest.
fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    let (hash, body) = bytes.split_first_chunk()?;
    (blake3::hash(body) == *hash).then(|| postcard::from_bytes(body))?.ok()
}

fn store(directory: &Path, path: &Path, value: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(value).map_err(io::Error::other)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(blake3::hash(&body).as_bytes())?;
    file.write_all(&body)?;
    file.persist(path)?;
    let mut files = Vec::from_iter(cache::files_in(directory));
    files.sort_by_cached_key(|path| Reverse(file_stamp(path).ok().map(|(_, time)| time)));
    files.iter().skip(MOST_FILES).try_for_each(fs::remove_file)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_damaged_file_is_not_believed() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("memo");
        store(directory.path(), &path, &vec![1u32, 2, 3]).unwrap();
        assert_eq!(load(&path), Some(vec![1u32, 2, 3]));
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() = 4;
        fs::write(&path, bytes).unwrap();
        assert_eq!(load::<Vec<u32>>(&path), None);
    }

    #[test]
    fn the_file_that_was_used_longest_ago_goes() {
        let directory = tempfile::tempdir().unwrap();
        let path = |number: usize| directory.path().join(number.to_string());
        for number in 0..MOST_FILES {
            store(directory.path(), &path(number), &number).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(number as u64);
            fs::File::open(path(number)).unwrap().set_modified(time).unwrap();
        }
        assert_eq!(load(&path(0)), Some(0usize));
        store(directory.path(), &path(MOST_FILES), &MOST_FILES).unwrap();
        assert_eq!(Vec::from_iter((0..=MOST_FILES).filter(|&number| !path(number).exists())), [1]);
    }
}
