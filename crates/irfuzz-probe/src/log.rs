//! A list of numbers in shared memory: a child appends to it, and its parent can read it even after a crash.

use std::{
    slice,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::{Error, memory};

/// The first word is the length and the items follow it. Stubs append to it directly, so that layout is fixed.
pub struct Log(&'static [AtomicU32]);

impl Log {
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        let words = capacity + 1;
        let address = memory::shared(words * size_of::<u32>())?;
        // SAFETY: the mapping is that long, zeroed, aligned to a page and never unmapped.
        Ok(Self(unsafe { slice::from_raw_parts(address as *const AtomicU32, words) }))
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Runs in signal handlers.
    pub fn push(&self, item: u32) {
        let length = self.0[0].load(Relaxed) + 1;
        if let Some(slot) = self.0.get(length as usize) {
            slot.store(item, Relaxed);
            self.0[0].store(length, Relaxed);
        }
    }

    /// Runs in signal handlers.
    pub fn len(&self) -> usize {
        self.0[0].load(Relaxed) as usize
    }

    /// The items from a position on. Runs in signal handlers.
    pub fn since(&self, start: usize) -> impl Iterator<Item = u32> {
        self.0[1..].iter().take(self.len()).skip(start).map(|item| item.load(Relaxed))
    }

    pub fn take(&self) -> Vec<u32> {
        let length = self.0[0].swap(0, Relaxed) as usize;
        self.0[1..].iter().take(length).map(|item| item.load(Relaxed)).collect()
    }
}
