//! What irfuzz knows about one platform.

use irfuzz_ir::{FloatKind, interpret::ArgumentList};

pub struct Platform {
    /// The name of its [`Architecture`].
    pub name: &'static str,
    pub runner: RunnerKind,
    /// The emulator's. The first that runs an empty program is used, unless one is made for the target.
    /// `VLEN` stands for the bits of a vector register
    /// of RISC-V, and `VBYTES` for the bytes of one of SVE.
    pub cpus: &'static [&'static str],
    /// LLVM's features for extensions that the emulator can run. They are left out if its disassembler ignores them.
    pub extensions: &'static str,
    /// The attributes of functions for CPUs with few optional features, the plainest first.
    pub plain_cpus: &'static [&'static [&'static str]],
    pub argument_list: Option<ArgumentList>,
    /// Calls `MAIN`, and exits with its result.
    pub(super) start: &'static str,
    /// A function that makes a system call with its first four arguments. The fifth is the number. Where `mmap`
    /// checks its sixth argument, the offset, that is zero.
    pub(super) system: &'static str,
    pub calls: SystemCalls,
    pub abi: Abi,
    pub has_denormals: bool,
}

/// What runs the programs of a platform.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunnerKind {
    Native,
    /// Holds what follows `qemu-`.
    Qemu(&'static str),
    Wasmi,
}

#[derive(Clone, Copy)]
pub struct SystemCalls {
    pub read: u32,
    pub write: u32,
    pub sigaction: u32,
    /// How a program maps memory, unless all of it is there from the start.
    pub mapping: Option<Mapping>,
}

/// How to call `mmap`, or `mmap2` where there is one.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub number: u64,
    /// The value of `MAP_ANONYMOUS`.
    pub anonymous: u64,
    /// Whether it takes the address of a list of its arguments.
    pub is_indirect: bool,
}

/// irfuzz itself answers these.
pub const WASM_CALLS: SystemCalls = SystemCalls { read: 0, write: 1, sigaction: 2, mapping: None };

/// Whose calling conventions and frames the code has. Code for Darwin or Windows is put in ELF objects all the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum System {
    Elf,
    Darwin,
    Windows,
}

/// How objects are linked, and how library routines are called where that differs from a call of the same types in IR.
#[derive(Clone, Copy)]
pub struct Abi {
    pub system: System,
    /// What the routines that end in `l` take, if LLVM calls them for one type alone.
    pub long_double: Option<FloatKind>,
    /// Whether even an unsigned word is sign-extended.
    pub sign_extends: bool,
    /// An option of `llc` without which lld cannot link the code.
    pub option: Option<&'static str>,
}
