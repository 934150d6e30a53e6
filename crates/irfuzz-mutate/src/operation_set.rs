//! How much of LLVM IR is generated.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OperationSet {
    /// The types, instructions and strategies of the IRFuzzer paper, and no more.
    Paper,
    #[default]
    All,
}
