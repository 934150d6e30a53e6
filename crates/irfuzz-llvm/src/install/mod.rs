//! Turns what the user says of an LLVM into a shared library that has a symbol table.

mod config;
mod link;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use irfuzz_probe::Image;

use self::config::Config;
use crate::symbols;

/// The first version with opaque pointers throughout, and with `LLVMGetVersion`.
const OLDEST: u32 = 16;

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("found no LLVM: neither `rustc` nor `llvm-config` leads to one; name one with --llvm")]
    Nowhere,
    #[error("found no LLVM {0}; install the package llvm-{0}-dev, or give --llvm its prefix")]
    NoSuchVersion(u32),
    #[error("LLVM {0} is too old; irfuzz needs LLVM {OLDEST} or later")]
    TooOld(u32),
    #[error("cannot open {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{0} is not an LLVM; --llvm takes a major version, an llvm-config, a prefix, a build directory or a libLLVM.so"
    )]
    NotLlvm(PathBuf),
    #[error(
        "{0} is stripped of the symbols that irfuzz needs; install llvm-N-dev and use --llvm N, or use a build directory"
    )]
    Stripped(PathBuf),
    #[error("{config} has no static libraries; install llvm-{major}-dev, or build LLVM with -DBUILD_SHARED_LIBS=OFF")]
    NoArchives { config: PathBuf, major: u32 },
    #[error("cannot write to the cache {path}: {cause}; set IRFUZZ_CACHE_DIR to a writable directory")]
    Cache { path: PathBuf, cause: io::Error },
    #[error("cannot link LLVM's static libraries: {cause}; {remedy}")]
    Link { cause: String, remedy: String },
}

/// An LLVM that a worker can load.
#[derive(Clone, Debug)]
pub struct Llvm {
    library: PathBuf,
    origin: PathBuf,
    worker_program: PathBuf,
}

impl Llvm {
    /// `wanted` is a major version, an `llvm-config`, a prefix, a build directory or a shared library. Without it,
    /// this takes the Rust toolchain's LLVM, or else the newest `llvm-config` on the path.
    ///
    /// `on_link` is called before static libraries are linked, which takes several seconds.
    pub fn find(wanted: Option<&Path>, on_link: &dyn Fn(&Path)) -> Result<Self, FindError> {
        let source = match wanted {
            None => default()?,
            Some(path) => match path.to_str().and_then(|text| text.parse().ok()) {
                Some(major) => by_major(major)?,
                None => by_path(path)?,
            },
        };
        let (library, origin) = match source {
            Source::Library(path) => (path.clone(), path),
            Source::Config(config) if config.major < OLDEST => return Err(FindError::TooOld(config.major)),
            Source::Config(config) => match usable_library_in(&config.library_directory) {
                Some(path) => (path.clone(), path),
                None => (link::cached_library(&config, on_link)?, config.library_directory),
            },
        };
        // This name still leads to the running program after its file has been replaced.
        Ok(Self { library, origin, worker_program: "/proc/self/exe".into() })
    }

    /// Runs workers from another program, for callers whose `main` cannot call `serve_if_worker`.
    pub fn with_worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { worker_program: program.into(), ..self }
    }

    /// The library that workers load.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// The user's own library, or the directory of the archives that ours was linked from.
    pub fn origin(&self) -> &Path {
        &self.origin
    }

    /// The directory that has its `lib`.
    pub fn prefix(&self) -> &Path {
        self.origin.ancestors().nth(if self.origin.is_dir() { 1 } else { 2 }).unwrap_or(&self.origin)
    }

    /// Where its headers may be. A build directory has some, and leaves the rest with the source.
    pub(crate) fn include_directories(&self) -> Vec<PathBuf> {
        let prefix = self.prefix();
        let flags = Config::ask(&prefix.join("bin/llvm-config")).and_then(|config| config.words(&["--cppflags"]));
        let named = flags.iter().flatten().filter_map(|flag| flag.strip_prefix("-I")).map(PathBuf::from);
        named.chain([prefix.join("include")]).collect()
    }

    pub fn worker_program(&self) -> &Path {
        &self.worker_program
    }
}

enum Source {
    Library(PathBuf),
    Config(Config),
}

fn default() -> Result<Source, FindError> {
    if let Some(library) = rust_library() {
        return Ok(Source::Library(library));
    }
    Config::installed().into_iter().max_by_key(|config| config.major).map(Source::Config).ok_or(FindError::Nowhere)
}

fn by_major(major: u32) -> Result<Source, FindError> {
    if major < OLDEST {
        return Err(FindError::TooOld(major));
    }
    if let Some(config) = Config::installed().into_iter().find(|config| config.major == major) {
        return Ok(Source::Config(config));
    }
    let has_major = |library: &PathBuf| file_name(library).contains(&format!(".so.{major}."));
    rust_library().filter(has_major).map(Source::Library).ok_or(FindError::NoSuchVersion(major))
}

fn by_path(path: &Path) -> Result<Source, FindError> {
    // A bare name such as `llvm-config-19` means the program on the path, unless there is such a file here.
    let on_path =
        || config::search_path().into_iter().map(|directory| directory.join(path)).find(|file| file.is_file());
    let found = if path.exists() || path.components().count() > 1 { None } else { on_path() };
    let resolved = fs::canonicalize(found.as_deref().unwrap_or(path))
        .map_err(|cause| FindError::Unreadable { path: path.into(), cause })?;

    if resolved.is_dir() {
        let directories = [resolved.join("lib"), resolved.join("lib64"), resolved.clone()];
        if let Some(library) = directories.iter().find_map(|directory| usable_library_in(directory)) {
            return Ok(Source::Library(library));
        }
        if let Some(config) = ["bin/llvm-config", "llvm-config", "../bin/llvm-config"]
            .iter()
            .find_map(|name| Config::ask(&resolved.join(name)))
        {
            return Ok(Source::Config(config));
        }
        let stripped =
            directories.iter().flat_map(|directory| libraries_in(directory)).map(|library| inspect(&library));
        return Err(stripped
            .filter_map(Result::err)
            .find(|error| matches!(error, FindError::Stripped(_)))
            .unwrap_or(FindError::NotLlvm(path.into())));
    }
    // Only a program with this name is run, so that a slip of the hand does not run something else.
    if file_name(&resolved).contains("llvm-config") {
        return Config::ask(&resolved).map(Source::Config).ok_or_else(|| FindError::NotLlvm(path.into()));
    }
    inspect(path).map(|()| Source::Library(resolved))
}

/// Where the Rust toolchain is installed.
pub fn rust_sysroot() -> Option<PathBuf> {
    let output =
        Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(["--print", "sysroot"]).output().ok()?;
    output.status.success().then_some(str::from_utf8(&output.stdout).ok()?.trim().into())
}

fn rust_library() -> Option<PathBuf> {
    usable_library_in(&rust_sysroot()?.join("lib"))
}

/// The real files behind every `libLLVM.so*` and `libLLVM-*.so` of a directory, the newest version first.
fn libraries_in(directory: &Path) -> Vec<PathBuf> {
    let is_library =
        |name: &str| name.starts_with("libLLVM.so") || name.starts_with("libLLVM-") && name.contains(".so");
    let files = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut libraries: Vec<_> = files.filter(|path| is_library(file_name(path))).flat_map(fs::canonicalize).collect();
    libraries.sort_by(|a, b| b.cmp(a));
    libraries.dedup();
    libraries
}

fn usable_library_in(directory: &Path) -> Option<PathBuf> {
    libraries_in(directory).into_iter().find(|library| inspect(library).is_ok())
}

fn inspect(library: &Path) -> Result<(), FindError> {
    match Image::open(library) {
        Err(irfuzz_probe::Error::Read { path, cause }) => Err(FindError::Unreadable { path, cause }),
        Ok(image) if symbols::is_llvm(&image) => {
            if symbols::matcher_tables(&image).is_empty() {
                Err(FindError::Stripped(library.into()))
            } else {
                Ok(())
            }
        }
        _ => Err(FindError::NotLlvm(library.into())),
    }
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
