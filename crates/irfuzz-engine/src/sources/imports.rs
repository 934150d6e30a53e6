//! The corpora of other shards, and of other targets of the same architecture.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Target, Worker};
use irfuzz_triage::{
    files,
    import::{self, SeedCpu},
};
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashSet;

use super::source::{Generation, Input, Origin, Source};
use crate::{
    Shared,
    output::{OutputDirectory, corpus_of},
};

/// The least time between two scans of the directories.
const SCAN_PERIOD: Duration = Duration::from_secs(2);
/// On a large or distant file system, the period is this many times what a scan takes.
const SCAN_COST_FACTOR: u32 = 50;

pub struct Imports {
    shared: Arc<Shared>,
    /// Our own target's directory, and its architecture.
    directory: PathBuf,
    architecture: String,
    /// Has no instrumentation.
    reader: Worker,
    /// The names of files, which stand for their contents.
    seen: FxHashSet<String>,
    /// The last of each is taken first.
    files: Vec<PathBuf>,
    functions: Vec<Module>,
    next_scan: Duration,
}

struct Imported {
    /// The call may be for another CPU.
    calls_target_intrinsic: bool,
}

impl Imports {
    /// `functions` are offered before any others.
    pub fn new(shared: Arc<Shared>, target: &Target, directory: &Path, reader: Worker, functions: Vec<Module>) -> Self {
        Self {
            shared,
            directory: directory.into(),
            architecture: target.architecture().into(),
            reader,
            seen: FxHashSet::default(),
            files: Vec::new(),
            functions,
            next_scan: Duration::ZERO,
        }
    }

    /// Queues the new files, with those of the same target in front. What cannot be listed now is tried next time.
    fn scan(&mut self) {
        let shards =
            self.shared.options.inputs.shards.as_deref().and_then(|shards| OutputDirectory::shards_in(shards).ok());
        let directories = shards.unwrap_or_else(|| vec![self.shared.directory.clone()]);
        let is_related =
            |it: &PathBuf| *it != self.directory && files::name_of(it).split('-').next() == Some(&self.architecture);
        for target in
            directories.iter().flat_map(|directory| directory.targets().unwrap_or_default()).filter(is_related)
        {
            let mut new = files::list(&corpus_of(&target)).unwrap_or_default();
            new.retain(|file| {
                let name = files::name_of(file);
                self.seen.insert(name.clone()) && !corpus_of(&self.directory).join(name).exists()
            });
            let at = if target.file_name() == self.directory.file_name() { self.files.len() } else { 0 };
            self.files.splice(at..at, new);
        }
    }
}

impl Source for Imports {
    fn name(&self) -> &'static str {
        "offers"
    }

    fn next(&mut self, _: &mut Generation, _: &mut Pcg64Mcg) -> Result<Option<Input>> {
        let clock = self.shared.options.clock;
        let now = clock.now();
        if now >= self.next_scan {
            self.scan();
            self.next_scan = now + SCAN_PERIOD.max(clock.since(now) * SCAN_COST_FACTOR);
        }
        while self.functions.is_empty()
            && let Some(path) = self.files.pop()
        {
            // Its owner may have removed it since the scan, or have written it with a newer LLVM.
            let module = import::file(&mut self.reader, &path)?;
            if let Ok(module) = module.and_then(|it| import::retarget(it, self.reader.backend(), SeedCpu::Remove)) {
                self.functions.extend(module.split());
            }
        }
        let prefix = self.reader.backend().intrinsic_prefix.as_deref();
        Ok(self.functions.pop().map(|module| {
            let calls_target_intrinsic = prefix.is_some_and(|prefix| module.symbols().any(|it| it.starts_with(prefix)));
            Input::new(module, Imported { calls_target_intrinsic })
        }))
    }

    fn imports(&self) -> bool {
        true
    }

    fn sleep(&mut self) {
        self.reader.sleep();
    }
}

impl Origin for Imported {
    fn is_guess(&self, _: &[u32]) -> bool {
        self.calls_target_intrinsic
    }
}
