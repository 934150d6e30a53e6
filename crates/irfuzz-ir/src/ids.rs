//! The numbers by which a function knows its values and its blocks.

/// A parameter or an instruction of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub(crate) u32);

impl ValueId {
    /// For tables with one row for each of [`Function::value_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    /// For tables with one row for each of [`Function::block_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}
