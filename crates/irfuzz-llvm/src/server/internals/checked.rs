//! Which internals may be used.

use serde::{Deserialize, Serialize};

use super::signatures::Reading;
use crate::{Capability, Loss};

/// What passed its check. It is the same for every worker of one LLVM.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub working: Vec<Capability>,
    pub losses: Vec<Loss>,
    /// How to read the descriptors of intrinsics.
    pub reading: Option<Reading>,
}

impl Checked {
    pub fn has(&self, capability: Capability) -> bool {
        self.working.contains(&capability)
    }
}
