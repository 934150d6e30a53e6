//! WebAssembly, which has its own linker and its own object format, and runs on a thread of irfuzz.

mod machine;

use rustc_hash::FxHashMap;

pub use machine::{function_addresses, spawn};

/// The stack comes first, so that it overflows into nothing, and ends where the arena starts. A call with the wrong signature would link as a trap, but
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

/// Only the linker's map has the internal variables. A line of it is an address, an offset, a size and a name.
pub fn variable_addresses(map: &str) -> FxHashMap<String, u64> {
    let variable = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        Some((words.get(3..)?.join(" "), u64::from_str_radix(words[0], 16).ok()?))
    };
    map.lines().filter_map(variable).collect()
}
