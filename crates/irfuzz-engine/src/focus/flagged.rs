//! An input that one stage has singled out, and that the others should see before the rest.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Target};
use irfuzz_triage::{Classified, Failure, FindingStore};

pub struct Flagged {
    pub module: Rc<Module>,
    pub flag: Flag,
    /// A stage that takes this must record it. The campaign records one that is left.
    pub fix: Option<Fix>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// Writing its object has failed, or has reached a rare part of the focus.
    Object,
    /// The baseline emits other code for it. This holds a hash of the mnemonics that only one build has.
    Differs(u64),
    /// The baseline emits no code for it.
    BaselineFails,
}

/// A bug that only the baseline has, unless the code for its input is now wrong.
pub struct Fix {
    pub text: String,
    pub classified: Classified,
    pub target: Target,
    pub backend: Backend,
}

impl Fix {
    pub fn record(self, fixed: Option<&FindingStore>) -> Result<()> {
        let failure = Failure::new(self.text.as_bytes(), self.classified, &self.target, &self.backend);
        fixed.map_or(Ok(()), |fixed| fixed.record(failure))
    }
}
