//! Links an LLVM's static libraries into one shared library.

use std::{ffi::OsStr, path::Path, process::Command};

use super::{CmakeCache, Components, Config, FindError};
use crate::GuardedDirectory;

/// The libraries that LLVM may need, with the version to take where there is no development package.
const SYSTEM_LIBRARIES: [(&str, u32); 9] =
    [("z", 1), ("zstd", 1), ("tinfo", 6), ("xml2", 2), ("z3", 4), ("rt", 1), ("dl", 2), ("m", 6), ("pthread", 0)];

/// All of the archives that we call are linked, and of the others what those need.
pub fn link(
    archives: &Components,
    cmake: &CmakeCache,
    config: Option<&Config>,
    scratch: &GuardedDirectory,
    output: &Path,
) -> Result<(), FindError> {
    let compiler = cmake.compiler();
    let directory = &archives.directory;
    let configured = |option| config.and_then(|it| it.words(&["--link-static", option])).unwrap_or_default();
    let mut flags = cmake.link_flags();
    flags.extend(
        configured("--cxxflags").into_iter().filter(|it| it.starts_with("-stdlib=") || it.starts_with("-fsanitize")),
    );
    // Clang leaves a sanitizer's functions undefined in a shared library.
    if !flags.iter().any(|flag| flag.starts_with("-fsanitize")) {
        flags.push("-Wl,-z,defs".into());
    }
    let is_usual = |word: &String| SYSTEM_LIBRARIES.iter().any(|(name, _)| word.strip_prefix("-l") == Some(name));
    let result = scratch
        .command(&compiler)
        .args(["-shared", "-Wl,-Bsymbolic", "-o"])
        .arg(output)
        .args(flags)
        .arg("-L")
        .arg(directory)
        .args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(directory)
        .arg("-Wl,--whole-archive")
        .args(archives.roots())
        .args(["-Wl,--no-whole-archive", "-Wl,--start-group"])
        .args(archives.all())
        .args(["-Wl,--end-group", "-Wl,--as-needed"])
        .args(cmake.system_libraries())
        .args(configured("--system-libs").into_iter().filter(|word| !is_usual(word)))
        .args(
            SYSTEM_LIBRARIES.iter().filter_map(|&(name, version)| system_library(&compiler, directory, name, version)),
        )
        .output()
        .map_err(|error| FindError::Link {
            cause: format!("cannot run {}: {error}", compiler.display()),
            remedy: "install a C++ compiler such as g++, or name one in CXX".into(),
        })?;
    if result.status.success() { Ok(()) } else { Err(explain(&String::from_utf8_lossy(&result.stderr))) }
}

/// The flag that links a library, if it is beside LLVM's or the compiler finds it.
fn system_library(compiler: &OsStr, directory: &Path, name: &str, version: u32) -> Option<String> {
    let files = [format!("lib{name}.so"), format!("lib{name}.so.{version}"), format!("lib{name}.a")];
    let beside = files.iter().find(|file| directory.join(file).exists());
    beside.or_else(|| files.iter().find(|file| locate(compiler, file).is_some())).map(|file| format!("-l:{file}"))
}

/// Where the compiler finds one of its own files, or of the system's.
pub fn locate(compiler: &OsStr, file: &str) -> Option<String> {
    let answer = Command::new(compiler).arg(format!("-print-file-name={file}")).output().ok()?;
    Some(str::from_utf8(&answer.stdout).ok()?.trim_end().to_owned()).filter(|path| path.starts_with('/'))
}

fn explain(errors: &str) -> FindError {
    let known = [
        ("-fPIC", "build LLVM with -DLLVM_ENABLE_PIC=ON"),
        ("cannot find", "install that library's development package"),
        ("file format not recognized", "LLVM was built with LTO, so name its compiler in CXX"),
        ("undefined", "build llc again, since the archives do not fit together"),
        ("No space left", "free some space, or set IRFUZZ_CACHE_DIR"),
    ];
    let explained =
        known.iter().find_map(|(sign, remedy)| Some((errors.lines().find(|line| line.contains(sign))?, *remedy)));
    let (cause, remedy) = explained.unwrap_or_else(|| {
        (
            errors.lines().next().unwrap_or("the linker failed"),
            "build LLVM with -DLLVM_BUILD_LLVM_DYLIB=ON, so that no link is needed",
        )
    });
    FindError::Link { cause: cause.into(), remedy: remedy.into() }
}
