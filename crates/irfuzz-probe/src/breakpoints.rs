//! A one-shot breakpoint on each basic block. A block is known by its position in address order.

use std::cell::Cell;

use crate::library::Placement;

pub const INT3: u8 = 0xcc;

pub struct Breakpoints {
    placement: Placement,
    blocks: Vec<u32>,
    /// The byte that each breakpoint replaced, or `INT3` while the block is not armed.
    replaced: Vec<Cell<u8>>,
}

impl Breakpoints {
    /// # Safety
    /// Each of `blocks`, as it is placed, must be the start of an instruction in memory that stays writable.
    pub unsafe fn new(placement: Placement, blocks: Vec<u32>) -> Self {
        Self { placement, replaced: vec![Cell::new(INT3); blocks.len()], blocks }
    }

    pub fn count(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn starts(&self) -> &[u32] {
        &self.blocks
    }

    /// The block that starts at an absolute address. Runs in signal handlers.
    pub fn starting_at(&self, address: usize) -> Option<u32> {
        self.blocks.binary_search(&self.placement.in_image(address)?).ok().map(|block| block as u32)
    }

    pub fn is_armed(&self, block: u32) -> bool {
        self.replaced[block as usize].get() != INT3
    }

    pub fn arm(&self, block: u32) {
        if !self.is_armed(block) {
            self.exchange(block);
        }
    }

    /// Runs in signal handlers.
    pub fn disarm(&self, block: u32) {
        if self.is_armed(block) {
            self.exchange(block);
        }
    }

    fn exchange(&self, block: u32) {
        let first_byte = self.placement.address(self.blocks[block as usize] as usize) as *mut u8;
        let kept = &self.replaced[block as usize];
        // SAFETY: `new` was promised a writable instruction, and it gets either its own byte or a breakpoint.
        kept.set(unsafe { first_byte.replace(kept.get()) });
    }
}
