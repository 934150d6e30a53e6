//! Parts of IR that only some targets support.
//!
//! Only what a backend may rightly refuse is a feature. A type that every backend should handle is not, because a
//! crash on its sample would hide the very bug that we are looking for.

use irfuzz_ir::{AddressSpace, FloatKind};

use crate::tables::conventions::Convention;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Calls,
    /// More arguments than fit in registers.
    StackArguments,
    IndirectCalls,
    VariadicCalls,
    VaArg,
    MustTail,
    Exceptions,
    BlockAddresses,
    DynamicAlloca,
    ThreadLocal,
    Atomics,
    Scalable,
    Assembly,
    /// One of the strategies that make what only some backends have.
    Strategy(&'static str),
    /// An attribute that needs support from the CPU or the system.
    Attribute(&'static str),
    Float(FloatKind),
    LoadsFrom(AddressSpace),
    StoresTo(AddressSpace),
    Convention(&'static Convention),
    /// The attribute that makes a function an interrupt handler.
    Handler(&'static str),
}

impl Feature {
    pub const OF_THE_PAPER: [Self; 2] = [Self::Calls, Self::StackArguments];
    pub const BEYOND_THE_PAPER: [Self; 11] = [
        Self::IndirectCalls,
        Self::VariadicCalls,
        Self::VaArg,
        Self::MustTail,
        Self::Exceptions,
        Self::BlockAddresses,
        Self::DynamicAlloca,
        Self::ThreadLocal,
        Self::Atomics,
        Self::Scalable,
        Self::Assembly,
    ];
}
