//! The fuzzers that can be compared.

use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Fuzzer {
    /// irfuzz with its default options
    Irfuzz,
    /// irfuzz with --feedback none
    NoFeedback,
    /// irfuzz with --feedback branches
    Branches,
    /// irfuzz with --feedback entries
    Entries,
    /// irfuzz with --operations paper
    PaperOperations,
    /// LLVM's own mutator, with feedback from branches and the table
    Fuzzmutate,
    /// LLVM's own generator
    LlvmStress,
    /// AFL++'s mutation of the bytes of bitcode
    Afl,
    /// Csmith through clang -O2
    #[strum(serialize = "csmith-o2")]
    CsmithO2,
    /// Csmith through clang -O3
    #[strum(serialize = "csmith-o3")]
    CsmithO3,
}
