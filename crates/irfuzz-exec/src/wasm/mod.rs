//! WebAssembly, which has its own linker and its own object format, and runs on a thread of irfuzz.

mod machine;
mod symbols;

pub use machine::{function_addresses, spawn};
pub use symbols::{object_symbols, variable_addresses};

/// The stack comes first, so that it overflows into nothing. A call with the wrong signature would link as a trap, but
/// for the last option.
pub const LINKER_OPTIONS: [&str; 12] = [
    "--no-entry",
    "--export-all",
    "--export-table",
    "--growable-table",
    "--import-undefined",
    "--no-check-features",
    "--no-demangle",
    "--threads=1",
    "--stack-first",
    "-z",
    "stack-size=8388608",
    "--fatal-warnings",
];

pub fn is_module(file: &[u8]) -> bool {
    file.starts_with(b"\0asm")
}
