//! What an LLVM that was built with a sanitizer needs of the processes that run it.

use std::env;

use irfuzz_probe::Image;

use super::{CmakeCache, FindError, link::locate};

/// What an instrumented library imports, and the names of the runtime that has it: GCC's, and two of Clang's.
const RUNTIMES: [(&str, [&str; 3]); 2] = [
    ("__asan_init", ["libasan.so", "libclang_rt.asan.so", "libclang_rt.asan-x86_64.so"]),
    ("__ubsan_handle_", ["libubsan.so", "libclang_rt.ubsan_standalone.so", "libclang_rt.ubsan_standalone-x86_64.so"]),
];

/// A report ends in `abort`, and is not symbolised, because the worker names the frames much faster.
const REPORTS: &str = "abort_on_error=1:halt_on_error=1:symbolize=0:detect_leaks=0";
/// The probe needs these signals, and a large quarantine would look like a leak.
const WORKER: &str = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:quarantine_size_mb=32";

#[derive(Clone, Debug)]
pub struct Sanitizer {
    runtime: String,
}

impl Sanitizer {
    pub(super) fn needed_by(image: &Image, cmake: &CmakeCache) -> Result<Option<Self>, FindError> {
        let imports = image.imports();
        let needed = RUNTIMES.iter().find(|(sign, _)| imports.iter().any(|name| name.starts_with(sign)));
        let Some((_, [of_gcc, of_clang @ ..])) = needed else { return Ok(None) };
        // GCC makes a library depend on its runtime, and Clang usually does not.
        let dependency = image.dependencies().into_iter().find(|name| name.starts_with(of_gcc));
        let names = dependency.map_or(of_clang.to_vec(), |name| vec![name]);
        let runtime = names.iter().find_map(|name| locate(&cmake.compiler(), name));
        runtime.map(|runtime| Some(Self { runtime })).ok_or_else(|| FindError::NoRuntime(names[0].into()))
    }

    /// The runtime must be loaded before anything else.
    pub fn worker_environment(&self) -> [(&'static str, String); 3] {
        let options = |name| (name, with_users(name, &format!("{REPORTS}:{WORKER}")));
        [("LD_PRELOAD", self.runtime.clone()), options("ASAN_OPTIONS"), options("UBSAN_OPTIONS")]
    }

    /// For one of LLVM's own programs, which may use this many bytes.
    pub fn tool_environment(memory: u64) -> (&'static str, String) {
        (
            "ASAN_OPTIONS",
            with_users("ASAN_OPTIONS", &format!("{REPORTS}:handle_segv=0:hard_rss_limit_mb={}", memory >> 20)),
        )
    }
}

/// Later options win, and ours must.
fn with_users(variable: &str, ours: &str) -> String {
    env::var(variable).map_or(ours.into(), |theirs| format!("{theirs}:{ours}"))
}
