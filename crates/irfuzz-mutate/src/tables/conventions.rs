//! Calling conventions.

use irfuzz_ir::{Architecture, Function};

use crate::random::table_row;

#[derive(Debug, PartialEq, Eq)]
pub struct Convention {
    pub name: &'static str,
    weight: u32,
    /// The names or the families of those that have it. Empty for all.
    architectures: &'static [&'static str],
    /// Entry points, such as kernels and shaders, cannot be called.
    pub callable: bool,
    /// Whether a function may return a value.
    pub returns: bool,
}
table_row!(Convention, Convention);

const fn ordinary(name: &'static str, weight: u32, architectures: &'static [&'static str]) -> Convention {
    Convention { name, weight, architectures, callable: true, returns: true }
}

const fn entry(name: &'static str, weight: u32, architectures: &'static [&'static str], returns: bool) -> Convention {
    Convention { name, weight, architectures, callable: false, returns }
}

impl Convention {
    pub fn suits(&self, architecture: Option<&Architecture>) -> bool {
        let is_named = |it: &Architecture| self.architectures.iter().any(|name| [it.name, it.family].contains(name));
        self.architectures.is_empty() || architecture.is_some_and(is_named)
    }
}

pub const CONVENTIONS: &[Convention] = &[
    ordinary("fastcc", 6, &[]),
    ordinary("coldcc", 2, &[]),
    ordinary("tailcc", 2, &[]),
    ordinary("swiftcc", 2, &[]),
    ordinary("swifttailcc", 1, &[]),
    ordinary("preserve_mostcc", 1, &[]),
    ordinary("preserve_allcc", 1, &[]),
    ordinary("preserve_nonecc", 1, &["x86_64", "aarch64"]),
    ordinary("cxx_fast_tlscc", 1, &[]),
    ordinary("win64cc", 2, &["x86_64", "aarch64"]),
    ordinary("x86_64_sysvcc", 1, &["x86_64"]),
    ordinary("x86_regcallcc", 2, &["x86"]),
    ordinary("x86_vectorcallcc", 2, &["x86"]),
    ordinary("intel_ocl_bicc", 1, &["x86"]),
    ordinary("x86_stdcallcc", 2, &["i686"]),
    ordinary("x86_fastcallcc", 2, &["i686"]),
    ordinary("x86_thiscallcc", 2, &["i686"]),
    ordinary("aarch64_vector_pcs", 2, &["aarch64"]),
    ordinary("aarch64_sve_vector_pcs", 2, &["aarch64"]),
    ordinary("arm_apcscc", 2, &["arm"]),
    ordinary("arm_aapcscc", 2, &["arm"]),
    ordinary("arm_aapcs_vfpcc", 6, &["arm"]),
    ordinary("riscv_vector_cc", 2, &["riscv"]),
    ordinary("amdgpu_gfx", 4, &["amdgcn"]),
    entry("amdgpu_kernel", 30, &["amdgcn", "r600"], false),
    entry("amdgpu_ps", 8, &["amdgcn", "r600"], true),
    entry("amdgpu_cs", 4, &["amdgcn", "r600"], true),
    entry("amdgpu_vs", 2, &["amdgcn", "r600"], true),
    entry("ptx_kernel", 10, &["nvptx"], false),
    entry("spir_kernel", 10, &["spirv"], false),
];

const DEFAULT: &Convention = &ordinary("ccc", 0, &[]);

/// The row of a function's convention. A seed may have one that is not listed here, with rules of its own.
pub fn of(function: &Function) -> Option<&'static Convention> {
    match &function.convention {
        None => Some(DEFAULT),
        Some(keyword) => CONVENTIONS.iter().find(|convention| convention.name == keyword.as_str()),
    }
}
