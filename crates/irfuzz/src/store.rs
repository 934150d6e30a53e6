//! The output directory. Every file appears whole, by rename, or not at all.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    process,
};

use anyhow::{Context, Result, bail, ensure};
use irfuzz_llvm::Target;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Raise this, and add a migration, whenever an older release could no longer read what is written.
const FORMAT: u32 = 1;

const MANIFEST: &str = "irfuzz.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
}

/// One target's view of an output directory.
pub struct Store {
    root: PathBuf,
    target: PathBuf,
    /// Held while the campaign runs.
    _lock: File,
}

impl Store {
    pub fn open(root: &Path, target: &Target) -> Result<Self> {
        has_manifest(root)?;
        create_directory(root)?;
        write_json(&root.join(MANIFEST), &Manifest { format: FORMAT })?;

        let directory = root.join("targets").join(directory_name(target));
        create_directory(&directory.join("corpus"))?;
        create_directory(&root.join("findings"))?;
        let lock = File::open(&directory).with_context(|| format!("cannot open {}", directory.display()))?;
        // Some network file systems have no locks, and that should not stop a campaign.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another campaign is fuzzing {target} in {}; give this one its own -o", root.display());
        }
        Ok(Self { root: root.into(), target: directory, _lock: lock })
    }

    pub fn findings(&self) -> PathBuf {
        self.root.join("findings")
    }

    pub fn corpus(&self) -> PathBuf {
        self.target.join("corpus")
    }

    pub fn target_file(&self, name: &str) -> PathBuf {
        self.target.join(name)
    }

    /// Says whether the corpus did not have this text yet.
    pub fn add_to_corpus(&self, text: &str) -> Result<bool> {
        let path = self.corpus().join(format!("{}.ll", short_hash(text.as_bytes())));
        let is_new = !path.exists();
        if is_new {
            write(&path, text)?;
        }
        Ok(is_new)
    }
}

/// A directory of a newer format is an error.
fn has_manifest(root: &Path) -> Result<bool> {
    let Some(Manifest { format }) = read_json(&root.join(MANIFEST))? else { return Ok(false) };
    ensure!(
        format <= FORMAT,
        "{} has format {format}, and this irfuzz reads up to {FORMAT}; upgrade irfuzz",
        root.display()
    );
    Ok(true)
}

/// Where an existing output directory has its findings.
pub fn findings_in(root: &Path) -> Result<PathBuf> {
    ensure!(has_manifest(root)?, "{} is not an output directory of irfuzz: it has no {MANIFEST}", root.display());
    // Some ways of copying a directory leave out the empty ones.
    create_directory(&root.join("findings")).map(|()| root.join("findings"))
}

/// The target as it is typed, with `-` between its parts. A hash stands in for the end of a very long one.
fn directory_name(target: &Target) -> String {
    let name = target.to_string().replace(' ', "").replace(':', "-");
    match name.get(..100) {
        Some(start) => format!("{start}-{}", short_hash(name.as_bytes())),
        None => name,
    }
}

pub fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

pub fn create_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create the directory {}", path.display()))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let partial = path.with_file_name(format!(".partial-{}", process::id()));
    let written = fs::write(&partial, contents).and_then(|()| fs::rename(&partial, path));
    written.inspect_err(|_| _ = fs::remove_file(&partial)).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Gives nothing if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = read_text(path)?.map(|text| serde_json::from_str(&text));
    parsed.transpose().with_context(|| format!("{} is damaged; mend it or remove it", path.display()))
}
