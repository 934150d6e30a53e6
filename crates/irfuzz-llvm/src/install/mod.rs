//! Turns what the user says of an LLVM into shared libraries that have symbol tables.

mod cache;
mod cmake;
mod components;
mod config;
mod error;
mod files;
mod link;
pub(crate) mod memo;
mod sanitizer;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, OnceLock},
    time::SystemTime,
};

pub(crate) use self::sanitizer::Sanitizer;
use self::{
    cmake::CmakeCache,
    components::Components,
    config::Config,
    error::OLDEST,
    files::{file_name, open, prefix_of},
};
pub use self::{error::FindError, files::file_stamp};
use crate::{Target, omissions::Omissions, protocol::Files, server::Checked};

use crate::{ChangedFunction, CodeMap};

/// A function that every LLVM has.
const SIGN_OF_LLVM: &str = "LLVMContextCreate";
/// A message that only a build with assertions has.
const SIGN_OF_ASSERTIONS: &str = "cast<Ty>() argument of incompatible type!";

/// An LLVM that a worker can load.
#[derive(Clone, Debug)]
pub struct Llvm {
    pub(crate) files: Files,
    /// The sizes and times of its libraries when it was found.
    stamps: Vec<Option<(u64, SystemTime)>>,
    origin: PathBuf,
    worker_program: PathBuf,
    has_assertions: bool,
    pub(crate) sanitizer: Option<Sanitizer>,
    /// What the first worker found out about its internals.
    pub(crate) checked: Arc<OnceLock<Checked>>,
    baseline: Option<Arc<Llvm>>,
    /// Only a baseline has these. Any other LLVM refuses a target that it lacks a part of.
    pub(crate) omissions: Option<Arc<Omissions>>,
}

impl Llvm {
    /// `wanted` is a major version, an `llvm-config`, a prefix, a build directory or a shared library. Without it,
    /// this takes the Rust toolchain's LLVM, or else the newest `llvm-config` on the path.
    ///
    /// `on_link` is called before static libraries are linked, which takes several seconds.
    pub fn find(wanted: Option<&Path>, on_link: &dyn Fn(&Path)) -> Result<Self, FindError> {
        let location = match wanted {
            None => default()?,
            Some(path) => match path.to_str().and_then(|text| text.parse().ok()) {
                Some(major) => by_major(major)?,
                None => by_path(path)?,
            },
        };
        let (libraries, origin) = match &location {
            Location::Library(path) => (vec![path.clone()], path.clone()),
            Location::Directory(directory) => resolve(directory, None, on_link)?,
            Location::Config(config) if config.major < OLDEST => return Err(FindError::TooOld(config.major)),
            Location::Config(config) => resolve(&config.library_directory, Some(config), on_link)?,
        };
        let image = open(&libraries)?;
        let cmake = CmakeCache::read(prefix_of(&origin));
        // A build directory has some headers, and leaves the rest with the source.
        let headers = [prefix_of(&origin)].into_iter().chain(cmake.source_directory()).map(|it| it.join("include"));
        Ok(Self {
            has_assertions: image.imports().contains(&"__assert_fail") && !image.strings(SIGN_OF_ASSERTIONS).is_empty(),
            sanitizer: Sanitizer::needed_by(&image, &cmake)?,
            stamps: libraries.iter().map(|path| file_stamp(path).ok()).collect(),
            files: Files { libraries, headers: headers.collect() },
            origin,
            // This name still leads to the running program after its file has been replaced.
            worker_program: "/proc/self/exe".into(),
            checked: Arc::default(),
            baseline: None,
            omissions: None,
        })
    }

    /// Runs workers from another program, for callers whose `main` cannot call `serve_if_worker`.
    pub fn with_worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { worker_program: program.into(), ..self }
    }

    /// The baseline is the LLVM that this one is judged against, such as the same one before a patch. Its workers
    /// leave out any option, feature or CPU that it lacks.
    pub fn with_baseline(self, baseline: Self) -> Self {
        let baseline = Self { omissions: Some(Arc::default()), ..baseline };
        Self { baseline: Some(baseline.into()), ..self }
    }

    pub fn baseline(&self) -> Option<Self> {
        self.baseline.as_deref().cloned()
    }

    /// What its workers have left out of a target so far, in words.
    pub fn omitted_from(&self, target: &Target) -> Vec<String> {
        self.omissions.as_ref().map(|omissions| omissions.apply(target).1).unwrap_or_default()
    }

    /// Tells it from other builds.
    pub fn stamp(&self) -> String {
        format!("{:?}", self.stamps)
    }

    /// A library that has been replaced or removed since this LLVM was found.
    pub(crate) fn changed_library(&self) -> Option<&Path> {
        let mut libraries = self.libraries().iter().zip(&self.stamps);
        libraries.find(|(path, stamp)| file_stamp(path).ok() != **stamp).map(|(path, _)| path.as_path())
    }

    /// Reads its libraries, which takes about a second.
    pub fn code_map(&self) -> Result<CodeMap, FindError> {
        Ok(CodeMap::of(open(&self.files.libraries)?))
    }

    /// Like `code_map`, and far quicker, for the blocks that an instrumented worker has listed.
    pub fn code_map_with(&self, block_starts: Vec<u32>) -> Result<CodeMap, FindError> {
        Ok(CodeMap::with_blocks(open(&self.files.libraries)?, block_starts))
    }

    /// `code` is its own. Gives `None` without a baseline, or if half of all functions differ.
    pub fn changes_since_baseline(&self, code: &CodeMap) -> Result<Option<Vec<ChangedFunction>>, FindError> {
        let old = self.baseline.as_ref().map(|baseline| open(&baseline.files.libraries)).transpose()?;
        Ok(old.and_then(|old| code.changes_since(&old)))
    }

    /// All that workers load.
    pub fn libraries(&self) -> &[PathBuf] {
        &self.files.libraries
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

enum Location {
    Library(PathBuf),
    /// One that has libraries or archives, and no `llvm-config`.
    Directory(PathBuf),
    Config(Config),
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

fn default() -> Result<Location, FindError> {
    if let Some(library) = rust_library() {
        return Ok(Location::Library(library));
    }
    Config::installed().into_iter().max_by_key(|config| config.major).map(Location::Config).ok_or(FindError::Nowhere)
}

fn by_major(major: u32) -> Result<Location, FindError> {
    if major < OLDEST {
        return Err(FindError::TooOld(major));
    }
    if let Some(config) = Config::installed().into_iter().find(|config| config.major == major) {
        return Ok(Location::Config(config));
    }
    let has_major = |library: &PathBuf| file_name(library).contains(&format!(".so.{major}."));
    rust_library().filter(has_major).map(Location::Library).ok_or(FindError::NoSuchVersion(major))
}

fn by_path(path: &Path) -> Result<Location, FindError> {
    // A bare name such as `llvm-config-19` means the program on the path, unless there is such a file here.
    let found = if path.exists() || path.components().count() > 1 { None } else { which::which(path).ok() };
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
        return Config::ask(&resolved).map(Location::Config).ok_or_else(|| FindError::NotLlvm(path.into()));
    }
    inspect(path).map(|()| Location::Library(resolved))
}

/// Takes a prefix or a build directory, or its `bin` or `lib`.
fn in_directory(directory: &Path) -> Option<Location> {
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
    config.filter(is_ours).map(Location::Config).or(libraries.map(Location::Directory))
}

/// Where the Rust toolchain is installed.
pub fn rust_sysroot() -> Option<&'static Path> {
    static SYSROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
        let output = Command::new(rustc).args(["--print", "sysroot"]).output().ok()?;
        output.status.success().then_some(str::from_utf8(&output.stdout).ok()?.trim().into())
    });
    SYSROOT.as_deref()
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
