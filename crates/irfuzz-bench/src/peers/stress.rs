//! `llvm-stress`, which generates a function from a seed and takes no feedback.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use super::peer::{Peer, output_of, tool};
use crate::Bench;

/// The default size of `llvm-stress`, in instructions.
const SIZE: u32 = 100;

pub struct Stress(PathBuf);

impl Stress {
    pub fn prepare(bench: &Bench) -> Result<Self> {
        tool(bench, "llvm-stress", "llvm").map(Self)
    }

    /// `llvm-stress` crashes on a few seeds.
    pub fn generate(&self, seed: u32, size: u32) -> Option<Vec<u8>> {
        output_of(Command::new(&self.0).args([format!("-seed={seed}"), format!("-size={size}")])).ok()
    }
}

impl Peer for Stress {
    fn make(&mut self, seed: u32) -> Result<Option<Vec<u8>>> {
        Ok(self.generate(seed, SIZE))
    }
}
