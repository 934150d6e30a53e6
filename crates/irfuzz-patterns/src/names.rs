//! The names of what a table refers to by number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What the numbers in a table stand for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    /// Of SelectionDAG's nodes.
    pub opcodes: BTreeMap<u16, String>,
    pub types: BTreeMap<u16, String>,
    pub instructions: Vec<String>,
    /// The generic ones and the target's own.
    pub intrinsics: BTreeMap<u32, String>,
}

pub const NAMELESS: &str = "?";

impl Names {
    pub(crate) fn opcode(&self, number: i64) -> &str {
        self.opcodes.get(&(number as u16)).map_or(NAMELESS, String::as_str)
    }

    pub(crate) fn ty(&self, number: i64) -> Option<&str> {
        self.types.get(&number.try_into().ok()?).map(String::as_str)
    }

    pub(crate) fn instruction(&self, number: i64) -> &str {
        self.instructions.get(number as usize).map_or(NAMELESS, String::as_str)
    }

    pub(crate) fn intrinsic(&self, number: i64) -> &str {
        self.intrinsics.get(&(number as u32)).map_or(NAMELESS, String::as_str)
    }
}
