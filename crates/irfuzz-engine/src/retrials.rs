//! Has the stored findings of a directory tried against the baseline.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::Limits;
use irfuzz_triage::{Finding, Retrial, Toolchain};
use rustc_hash::FxHashSet;

use crate::progress::Progress;

/// Each toolchain has the baseline. A finding keeps the verdict of the first for which it may be new.
pub fn run(
    directory: &Path,
    toolchains: &[Arc<dyn Toolchain>],
    limits: Limits,
    is_wanted: impl Fn(&Finding) -> bool,
) -> Result<()> {
    let mut settled = FxHashSet::default();
    for toolchain in toolchains {
        let mut retrial = Retrial::new(Arc::clone(toolchain), limits);
        let due = retrial.due_in(directory)?;
        let mut progress = Progress::new("trying stored findings", due.len());
        for (folder, finding) in due {
            progress.step();
            if is_wanted(&finding)
                && !settled.contains(&folder.name())
                && retrial.run(&folder, &finding)?.is_some_and(|finding| finding.may_be_new())
            {
                settled.insert(folder.name());
            }
        }
    }
    Ok(())
}
