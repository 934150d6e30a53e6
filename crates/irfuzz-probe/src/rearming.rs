//! Breakpoints that are armed again at each mark, so that every subject reports whether it has entered their blocks.

use std::{
    slice,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::{Error, breakpoints::Breakpoints, memory};

/// The blocks share this many traps, which take some seconds in all. A block that most subjects enter tells nothing
/// about them, and is left alone once it has had its share.
const TRAPS: usize = 4_000_000;
const LEAST_SHARE: usize = 100;

pub struct Rearming {
    blocks: Vec<u32>,
    /// How often each has been armed again, by any process.
    counts: &'static [AtomicU32],
    share: u32,
}

impl Rearming {
    pub fn new(blocks: Vec<u32>) -> Result<Self, Error> {
        let address = memory::shared((blocks.len() + 1) * size_of::<u32>())?;
        // SAFETY: the mapping is that long, zeroed, aligned to a page and never unmapped.
        let counts = unsafe { slice::from_raw_parts(address as *const AtomicU32, blocks.len()) };
        Ok(Self { share: (TRAPS / blocks.len().max(1)).max(LEAST_SHARE) as u32, blocks, counts })
    }

    /// Runs in a signal handler.
    pub fn arm(&self, breakpoints: &Breakpoints) {
        for (&block, count) in self.blocks.iter().zip(self.counts) {
            if !breakpoints.is_armed(block) && count.load(Relaxed) < self.share {
                count.fetch_add(1, Relaxed);
                breakpoints.arm(block);
            }
        }
    }
}
