//! How a build directory was configured, from its `CMakeCache.txt`.

use std::{env, ffi::OsString, fs, path::Path};

use rustc_hash::FxHashMap;

/// The variables of `CMakeCache.txt`. It is empty for an LLVM that is not a build directory.
pub struct CmakeCache(FxHashMap<String, String>);

impl CmakeCache {
    pub fn read(build_directory: &Path) -> Self {
        Self::parse(&String::from_utf8_lossy(&fs::read(build_directory.join("CMakeCache.txt")).unwrap_or_default()))
    }

    /// An entry is a line of `NAME:TYPE=value`.
    fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let (key, value) = line.split_once('=')?;
            Some((key.split(':').next()?.to_owned(), value.to_owned()))
        };
        Self(text.lines().filter(|line| !line.starts_with(['#', '/'])).filter_map(entry).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Nothing if CMake takes the value for false.
    fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?;
        let is_false = ["", "0", "OFF", "NO", "FALSE", "N"].contains(&value.to_uppercase().as_str());
        (!is_false && !value.ends_with("NOTFOUND")).then_some(value)
    }

    pub fn source_directory(&self) -> Option<&Path> {
        self.get("LLVM_SOURCE_DIR").map(Path::new)
    }

    /// The one that built LLVM, since no other may be able to read its objects. `CXX` stands in if that one is gone.
    pub fn compiler(&self) -> OsString {
        let original = self.get("CMAKE_CXX_COMPILER").filter(|it| !it.starts_with('/') || Path::new(it).exists());
        original.map(OsString::from).or_else(|| env::var_os("CXX")).unwrap_or("c++".into())
    }

    /// The user's own flags, and those that LLVM derives from its options and does not store.
    pub fn link_flags(&self) -> Vec<String> {
        let kind = self.get("CMAKE_BUILD_TYPE").unwrap_or_default().to_uppercase();
        let names = ["CMAKE_CXX_FLAGS", "CMAKE_SHARED_LINKER_FLAGS"].map(|it| [it.into(), format!("{it}_{kind}")]);
        let lines = names.as_flattened().iter().filter_map(|name| self.get(name));
        let mut flags: Vec<_> = lines.filter_map(shlex::split).flatten().collect();

        let linker = self.get("LLVM_USE_LINKER").or(self.get("LLVM_ENABLE_LLD").and(Some("lld")));
        flags.extend(linker.map(|linker| format!("-fuse-ld={linker}")));
        let lto = self.get("LLVM_ENABLE_LTO");
        flags.extend(lto.map(|kind| if kind.eq_ignore_ascii_case("thin") { "-flto=thin" } else { "-flto" }.into()));
        flags.extend(
            self.get("LLVM_USE_SANITIZER").map(|it| format!("-fsanitize={}", it.to_lowercase().replace(';', ","))),
        );
        flags.extend(self.get("LLVM_ENABLE_LIBCXX").map(|_| "-stdlib=libc++".into()));
        flags
    }

    /// The files that CMake found for the libraries that LLVM needs.
    pub fn system_libraries(&self) -> impl Iterator<Item = &str> {
        let names = ["ZLIB_LIBRARY_RELEASE", "zstd_LIBRARY", "Terminfo_LIBRARIES", "Z3_LIBRARIES"];
        names.into_iter().filter_map(|name| self.get(name)).filter(|path| Path::new(path).is_file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_become_the_flags_that_llvm_links_with() {
        let cache = CmakeCache::parse(
            "//A comment=1\r\nCMAKE_BUILD_TYPE:STRING=Release\r\nCMAKE_CXX_FLAGS:STRING=\"-B/a b\"\r\n\
             CMAKE_CXX_FLAGS_DEBUG:STRING=-g\r\nCMAKE_CXX_FLAGS_RELEASE:STRING=-O3\r\nLLVM_ENABLE_LLD:BOOL=ON\r\n\
             LLVM_ENABLE_LTO:STRING=Thin\r\nLLVM_USE_SANITIZER:STRING=Address;Undefined\r\nLLVM_ENABLE_LIBCXX:BOOL=OFF",
        );
        assert_eq!(cache.link_flags(), ["-B/a b", "-O3", "-fuse-ld=lld", "-flto=thin", "-fsanitize=address,undefined"]);
    }
}
