//! The objects that pointers point into.

use std::{collections::BTreeMap, ops::Range};

use super::Byte;
use crate::{BlockId, Symbol};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// What a made-up pointer points to. Its contents are made up too.
    Input,
    /// A global with no initialiser. Its contents are made up.
    Declared(Symbol),
    Initialised(Symbol),
    Constant(Symbol),
    Stack,
    Function(Symbol),
    Block(Symbol, BlockId),
}

impl ObjectKind {
    /// Whether a caller knows where it is.
    pub fn is_visible(&self) -> bool {
        matches!(self, Self::Input | Self::Declared(_) | Self::Initialised(_) | Self::Constant(_))
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub kind: ObjectKind,
    pub bounds: Range<i64>,
    pub align: u64,
    /// Where its offset 0 lies. Only a made-up object has one, and only if the machine has an arena.
    pub address: Option<u64>,
    /// Whether the run has used that address as a number.
    pub(super) is_pinned: bool,
    /// Whether an integer may lead to it, even if its address is unknown.
    pub(super) is_exposed: bool,
    /// What it held at the start, as far as that was needed.
    pub initial: BTreeMap<i64, Byte>,
    pub written: BTreeMap<i64, Byte>,
    /// What all the other bytes are, unless they are made up.
    pub(super) blank: Option<Byte>,
    pub(super) is_live: bool,
    /// Whether it is a stack slot outside the lifetime that its markers give it.
    pub(super) is_dormant: bool,
}

impl Object {
    pub fn before(&self, offset: i64) -> Option<Byte> {
        self.initial.get(&offset).copied().or(self.blank)
    }

    pub fn after(&self, offset: i64) -> Option<Byte> {
        self.written.get(&offset).copied().or_else(|| self.before(offset))
    }
}
