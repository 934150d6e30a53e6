//! Shuffles the heap, so that LLVM's objects get other addresses, in another order.

use std::{hint::black_box, mem};

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;

const SMALL_BLOCKS: usize = 8000;
const LARGEST_SMALL_BLOCK: usize = 512;
/// LLVM's bump allocators take memory in slabs of this size.
const SLAB: usize = 4096;
const SLABS: usize = 200;

/// Allocates many blocks, and frees half of them in a random order. LLVM's next allocations fill those holes.
pub fn shuffle(seed: u64) {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut sizes: Vec<_> = (0..SMALL_BLOCKS).map(|_| rng.random_range(1..=LARGEST_SMALL_BLOCK)).collect();
    sizes.extend([SLAB; SLABS]);
    sizes.shuffle(&mut rng);
    let mut blocks: Vec<Vec<u8>> = black_box(sizes.into_iter().map(Vec::with_capacity).collect());
    blocks.shuffle(&mut rng);
    blocks.truncate(blocks.len() / 2);
    mem::forget(blocks);
}
