//! Turns what the user says of an LLVM into shared libraries that have symbol tables.

mod cache;
mod cmake;
mod components;
mod config;
mod link;
mod sanitizer;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use irfuzz_probe::Image;

pub(crate) use self::sanitizer::Sanitizer;
use self::{cmake::CmakeCache, components::Components, config::Config};
use crate::{protocol::Files, server::Checked};

/// The first version with opaque pointers throughout, and with `LLVMGetVersion`.
const OLDEST: u32 = 16;
/// A function that every LLVM has.
const SIGN_OF_LLVM: &str = "LLVMContextCreate";
/// A message that only a build with assertions has.
const SIGN_OF_ASSERTIONS: &str = "cast<Ty>() argument of incompatible type!";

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
    #[error("{config} has no libraries with symbols; install llvm-{major}-dev, or build llc")]
    NoArchives { config: PathBuf, major: u32 },
    #[error("cannot write to the cache {path}: {cause}; set IRFUZZ_CACHE_DIR to a writable directory")]
    Cache { path: PathBuf, cause: io::Error },
    #[error("cannot link LLVM's static libraries: {cause}; {remedy}")]
    Link { cause: String, remedy: String },
    #[error("{0} has LLVM's libraries, but none of a backend; build llc there")]
    NoBackend(PathBuf),
    #[error("this LLVM needs {0}, which its compiler does not find; name that compiler in CXX")]
    NoRuntime(String),
}

/// An LLVM that a worker can load.
#[derive(Clone, Debug)]
pub struct Llvm {
    pub(crate) files: Files,
    origin: PathBuf,
    worker_program: PathBuf,
    has_assertions: bool,
    pub(crate) sanitizer: Option<Sanitizer>,
    /// What the first worker found out about its internals.
    pub(crate) checked: Arc<OnceLock<Checked>>,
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
        let (libraries, origin) = match &source {
            Source::Library(path) => (vec![path.clone()], path.clone()),
            Source::Directory(directory) => resolve(directory, None, on_link)?,
            Source::Config(config) if config.major < OLDEST => return Err(FindError::TooOld(config.major)),
            Source::Config(config) => resolve(&config.library_directory, Some(config), on_link)?,
        };
        let (image, cmake) = (open(&libraries)?, CmakeCache::read(prefix_of(&origin)));
        // A build directory has some headers, and leaves the rest with the source.
        let headers = [prefix_of(&origin)].into_iter().chain(cmake.source_directory()).map(|it| it.join("include"));
        Ok(Self {
            has_assertions: image.imports().contains(&"__assert_fail") && !image.strings(SIGN_OF_ASSERTIONS).is_empty(),
            sanitizer: Sanitizer::needed_by(&image, &cmake)?,
            files: Files { libraries, headers: headers.collect() },
            origin,
            // This name still leads to the running program after its file has been replaced.
            worker_program: "/proc/self/exe".into(),
            checked: Arc::default(),
        })
    }

    /// Runs workers from another program, for callers whose `main` cannot call `serve_if_worker`.
    pub fn with_worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { worker_program: program.into(), ..self }
    }

    /// The library that workers load. If there are several, it is the first.
    pub fn library(&self) -> &Path {
        &self.files.libraries[0]
    }

    pub fn has_assertions(&self) -> bool {
        self.has_assertions
    }

    /// The user's own library, or the directory of the libraries or archives that make it up.
    pub fn origin(&self) -> &Path {
        &self.origin
    }

    /// The directory that has its `lib`.
    pub fn prefix(&self) -> &Path {
        prefix_of(&self.origin)
    }

    pub fn worker_program(&self) -> &Path {
        &self.worker_program
    }
}

enum Source {
    Library(PathBuf),
    /// One that has libraries or archives, and no `llvm-config`.
    Directory(PathBuf),
    Config(Config),
}

fn prefix_of(origin: &Path) -> &Path {
    origin.ancestors().nth(if origin.is_dir() { 1 } else { 2 }).unwrap_or(origin)
}

/// The libraries to load, and where they come from.
fn resolve(
    directory: &Path,
    config: Option<&Config>,
    on_link: &dyn Fn(&Path),
) -> Result<(Vec<PathBuf>, PathBuf), FindError> {
    let [shared, archives] = ["so", "a"].map(|extension| Components::find(directory, extension));
    let cmake = CmakeCache::read(prefix_of(directory));
    // `ninja llc` may rebuild the archives and leave an old `libLLVM.so` beside them.
    let is_current =
        |library: &PathBuf| cmake.is_empty() || archives.as_ref().is_none_or(|it| !it.is_newer_than(library));
    if let Some(library) = usable_library_in(directory).filter(is_current) {
        return Ok((vec![library.clone()], library));
    }
    let libraries = match (shared, archives, config) {
        (Some(it), ..) | (_, Some(it), _) if !it.has_backend() => return Err(FindError::NoBackend(directory.into())),
        (Some(shared), ..) => {
            inspect(&shared.core())?;
            shared.in_load_order()?
        }
        (_, Some(archives), _) => vec![cache::library(&archives, &cmake, config, on_link)?],
        (.., Some(config)) => {
            return Err(FindError::NoArchives { config: config.program.clone(), major: config.major });
        }
        _ => return Err(FindError::Stripped(libraries_in(directory).pop().unwrap_or(directory.into()))),
    };
    Ok((libraries, directory.into()))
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
        return in_directory(&resolved).ok_or_else(|| FindError::NotLlvm(path.into()));
    }
    if file_name(&resolved) == "llc" {
        return in_directory(prefix_of(&resolved)).ok_or_else(|| FindError::NotLlvm(path.into()));
    }
    // Only a program with this name is run, so that a slip of the hand does not run something else.
    if file_name(&resolved).contains("llvm-config") {
        return Config::ask(&resolved).map(Source::Config).ok_or_else(|| FindError::NotLlvm(path.into()));
    }
    inspect(path).map(|()| Source::Library(resolved))
}

/// Takes a prefix or a build directory, or its `bin` or `lib`.
fn in_directory(directory: &Path) -> Option<Source> {
    let has_llvm = |it: &PathBuf| {
        ["so", "a"].iter().any(|kind| Components::find(it, kind).is_some()) || !libraries_in(it).is_empty()
    };
    let libraries = [directory.join("lib"), directory.join("lib64"), directory.into()].into_iter().find(has_llvm);
    let programs = ["bin/llvm-config", "llvm-config", "../bin/llvm-config"];
    let config = programs.iter().find_map(|name| Config::ask(&directory.join(name)));
    // A directory that was copied or moved may have an `llvm-config` that speaks of another.
    let is_ours = |config: &Config| {
        libraries
            .as_ref()
            .is_none_or(|it| fs::canonicalize(it).ok() == fs::canonicalize(&config.library_directory).ok())
    };
    config.filter(is_ours).map(Source::Config).or(libraries.map(Source::Directory))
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
    match open(&[library.into()])? {
        image if !image.functions_named(|name| name == SIGN_OF_LLVM).is_empty() => Ok(()),
        image if image.exports().contains(&SIGN_OF_LLVM) => Err(FindError::Stripped(library.into())),
        _ => Err(FindError::NotLlvm(library.into())),
    }
}

fn open(libraries: &[PathBuf]) -> Result<Image, FindError> {
    Image::open_all(libraries).map_err(|error| match error {
        irfuzz_probe::Error::Read { path, cause } => FindError::Unreadable { path, cause },
        irfuzz_probe::Error::NotALibrary(path) => FindError::NotLlvm(path),
        _ => FindError::NotLlvm(libraries[0].clone()),
    })
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
