//! Links an LLVM's static libraries into one shared library, and keeps it in a cache.
//!
//! A cached file is named `<installation>-<fingerprint>.so`, so a rebuilt LLVM gets a new one that replaces the old.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Config, FindError, file_name};

const COMPONENTS: [&str; 5] = ["all-targets", "irreader", "bitwriter", "passes", "analysis"];

pub fn cached_library(config: &Config, on_link: &dyn Fn(&Path)) -> Result<PathBuf, FindError> {
    let no_archives = || FindError::NoArchives { config: config.program.clone(), major: config.major };
    let names = config.words(&[&["--link-static", "--libnames"][..], &COMPONENTS].concat()).ok_or_else(no_archives)?;
    // Debian's `llvm-config` lists Polly, which is in another package and which no backend needs.
    let archives: Vec<_> =
        names.iter().filter(|name| !name.contains("Polly")).map(|name| config.library_directory.join(name)).collect();
    let fingerprint = fingerprint(&archives).map_err(|_| no_archives())?;

    let cache = cache_directory();
    let installation = format!("llvm{}-{}", config.major, short_hash(config.library_directory.as_os_str().as_bytes()));
    let library = cache.join(format!("{installation}-{fingerprint}.so"));
    if library.exists() {
        return Ok(library);
    }

    let unwritable = |cause| FindError::Cache { path: cache.clone(), cause };
    fs::create_dir_all(&cache).map_err(unwritable)?;
    let turn = File::create(cache.join(format!("{installation}.lock"))).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;
    if !library.exists() {
        on_link(&config.library_directory);
        remove_outdated(&cache, &format!("{installation}-"));
        let partial = library.with_extension(format!("{}.partial", std::process::id()));
        link(config, &archives, &partial)?;
        fs::rename(&partial, &library).map_err(unwritable)?;
    }
    Ok(library)
}

fn cache_directory() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("IRFUZZ_CACHE_DIR").unwrap_or_else(|| {
        let home = || variable("HOME").unwrap_or_default().join(".cache");
        variable("XDG_CACHE_HOME").unwrap_or_else(home).join("irfuzz")
    })
}

fn fingerprint(archives: &[PathBuf]) -> io::Result<String> {
    let mut facts = String::new();
    for archive in archives {
        let metadata = fs::metadata(archive)?;
        facts += &format!("{archive:?} {} {:?}\n", metadata.len(), metadata.modified()?);
    }
    Ok(short_hash(facts.as_bytes()))
}

fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..12].into()
}

fn remove_outdated(cache: &Path, prefix: &str) {
    for path in fs::read_dir(cache).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if file_name(&path).starts_with(prefix) {
            let _ = fs::remove_file(path);
        }
    }
}

fn compiler() -> OsString {
    env::var_os("CXX").unwrap_or("c++".into())
}

fn link(config: &Config, archives: &[PathBuf], output: &Path) -> Result<(), FindError> {
    let words = |option| config.words(&["--link-static", option]).unwrap_or_default();
    let runtime_flags =
        words("--cxxflags").into_iter().filter(|flag| flag.starts_with("-stdlib=") || flag.starts_with("-fsanitize"));
    let result = Command::new(compiler())
        .args(["-shared", "-Wl,-Bsymbolic", "-Wl,--gc-sections", "-Wl,-z,defs", "-o"])
        .arg(output)
        .args(runtime_flags)
        .arg("-L")
        .arg(&config.library_directory)
        .args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(&config.library_directory)
        .arg("-Wl,--whole-archive")
        .args(archives)
        .arg("-Wl,--no-whole-archive")
        .args(words("--system-libs").into_iter().map(system_library))
        .output()
        .map_err(|error| FindError::Link {
            cause: format!("cannot run {}: {error}", compiler().display()),
            remedy: "install a C++ compiler such as g++, or name one in CXX".into(),
        })?;
    if result.status.success() { Ok(()) } else { Err(explain(&String::from_utf8_lossy(&result.stderr))) }
}

/// Debian's LLVM needs zlib and zstd but does not bring their development packages. The libraries that it does
/// bring serve as well.
fn system_library(flag: String) -> String {
    let exists = |file: &str| {
        let answer = Command::new(compiler()).arg(format!("-print-file-name={file}")).output();
        answer.is_ok_and(|answer| answer.stdout.starts_with(b"/"))
    };
    match flag.strip_prefix("-l") {
        Some(name) if !exists(&format!("lib{name}.so")) && exists(&format!("lib{name}.so.1")) => {
            format!("-l:lib{name}.so.1")
        }
        _ => flag,
    }
}

fn explain(errors: &str) -> FindError {
    let known = [
        ("-fPIC", "build LLVM with -DLLVM_ENABLE_PIC=ON"),
        ("cannot find", "install that library's development package"),
        ("file format not recognized", "LLVM was built with LTO, so name its compiler in CXX"),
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
