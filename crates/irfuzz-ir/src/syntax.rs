//! The spellings that differ between versions of LLVM.

use serde::{Deserialize, Serialize};

/// How a module is printed. The parser reads every syntax. The default is LLVM 16's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Syntax {
    /// `splat (i8 1)`, in place of a list of equal lanes or a `shufflevector`.
    pub(crate) splats: bool,
    /// `+inf`, `f0x3555` and decimals for every format, in place of `0xH3555` and the bits of a `double`.
    pub(crate) exact_floats: bool,
}

impl Syntax {
    /// A module that every LLVM reads, for [`of_printed_sample`](Self::of_printed_sample).
    pub const SAMPLE: &str = "@lanes = global <2 x i8> <i8 1, i8 1>\n@pi = global double 3.141592653589793\n";

    /// The syntax of the LLVM that printed [`SAMPLE`](Self::SAMPLE) as this text.
    pub fn of_printed_sample(text: &str) -> Self {
        Self { splats: text.contains("splat ("), exact_floats: text.contains("f0x") }
    }
}
