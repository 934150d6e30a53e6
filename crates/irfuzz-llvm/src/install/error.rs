//! Why an LLVM could not be found or prepared.

use std::{io, path::PathBuf};

/// The first version with opaque pointers throughout, and with `LLVMGetVersion`.
pub const OLDEST: u32 = 16;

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
