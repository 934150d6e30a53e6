//! Gives LLVM's objects other addresses, by a seed. They are on the C library's heap, which irfuzz itself does not use.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    hint::black_box,
};

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;

const SMALL_BLOCKS: usize = 8000;
const LARGEST_SMALL_BLOCK: usize = 512;
/// LLVM's bump allocators take memory in slabs of this size.
const SLAB: usize = 4096;
const SLABS: usize = 200;
/// The heap is shifted by at most this many slabs.
const LONGEST_SHIFT: usize = 4096;

/// Moves all later objects by whole pages, as the system's random addresses would. So a failure that depends on
/// addresses comes and goes from one worker to the next, and does so in the same way in every run.
pub fn shift(seed: u64) {
    allocate(SLAB * Pcg64Mcg::seed_from_u64(seed).random_range(1..=LONGEST_SHIFT));
}

/// Allocates many blocks, and frees half of them in a random order. LLVM's next allocations fill those holes.
pub fn shuffle(seed: u64) {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut sizes: Vec<_> = (0..SMALL_BLOCKS).map(|_| rng.random_range(1..=LARGEST_SMALL_BLOCK)).collect();
    sizes.extend([SLAB; SLABS]);
    sizes.shuffle(&mut rng);
    let mut blocks = Vec::from_iter(sizes.into_iter().map(allocate));
    blocks.shuffle(&mut rng);
    for &(block, layout) in &blocks[blocks.len() / 2..] {
        // SAFETY: each block was allocated just above, and is freed once.
        unsafe { System.dealloc(block, layout) };
    }
}

fn allocate(size: usize) -> (*mut u8, Layout) {
    let layout = Layout::array::<u8>(size.max(1)).expect("it is small");
    // SAFETY: the size is not zero.
    (black_box(unsafe { System.alloc(layout) }), layout)
}
