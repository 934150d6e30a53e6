//! A target's own intrinsics. The interpreter does not know what they compute, so it asks a [`Reference`].

use super::{Byte, Result, Value};
use crate::{Architecture, Function, Inst, Symbol};

pub trait Reference {
    fn answer(&mut self, call: &TargetCall) -> Result<Effects>;
}

pub struct TargetCall<'a> {
    pub caller: &'a Function,
    pub inst: &'a Inst,
    /// Each lane has one known value, except in a first argument that is a scalable vector with no known lane.
    pub arguments: &'a [Value],
    /// There is one if an argument is a pointer.
    pub window: Option<Window>,
}

/// The memory from a pointer on.
pub struct Window {
    /// The pointer is this far from an address that has the alignment.
    pub offset: i64,
    pub align: u64,
    pub bytes: Vec<Byte>,
}

pub struct Effects {
    pub result: Value,
    /// Each with its distance from the pointer.
    pub written: Vec<(i64, Byte)>,
}

impl Symbol {
    pub fn is_target_intrinsic(&self) -> bool {
        self.as_str().strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).is_some_and(Architecture::is_family)
    }
}
