//! Offers a campaign the inputs of other shards, and of other targets of its architecture.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;

use super::{Campaign, Input, Origin};
use crate::{
    seeds::Importer,
    store::{self, Directory},
};

/// The least time between two looks at the directories.
const PERIOD: Duration = Duration::from_secs(2);
/// A large or distant file system should not take more than one part in so many of the time.
const THRIFT: u32 = 50;

#[derive(Default)]
pub struct Inbox {
    /// The names of files, which stand for their contents.
    seen: HashSet<String>,
    files: Vec<PathBuf>,
    pub functions: Vec<Module>,
    next_look: Option<Instant>,
}

impl Inbox {
    /// Says whether the file is news.
    pub fn note(&mut self, path: &Path) -> bool {
        self.seen.insert(store::name_of(path))
    }
}

impl Campaign<'_> {
    pub(super) fn offer(&mut self) -> Result<Option<Input>> {
        if self.inbox.next_look.is_none_or(|time| Instant::now() >= time) {
            let started = Instant::now();
            self.look_around();
            self.inbox.next_look = Some(started + PERIOD.max(started.elapsed() * THRIFT));
        }
        while self.inbox.functions.is_empty()
            && let Some(path) = self.inbox.files.pop()
        {
            // Its owner may have removed it since, or written it with a newer LLVM.
            let mut importer = Importer(&mut self.plain);
            if let Ok(module) = importer.import(&path)?.and_then(|module| importer.retarget(module, false)) {
                self.inbox.functions.extend(module.split());
            }
        }
        let prefix = self.worker.backend().intrinsic_prefix.as_deref();
        Ok(self.inbox.functions.pop().map(|module| {
            let may_need_other_cpu = prefix.is_some_and(|prefix| module.symbols().any(|it| it.starts_with(prefix)));
            Input { module, origin: Origin::Offered { may_need_other_cpu } }
        }))
    }

    /// The files of the same target come first. What cannot be listed now may be there next time.
    fn look_around(&mut self) {
        let (ours, architecture) = (self.post.store.path(), self.post.target.architecture());
        let shards = self.common.shared.as_deref().and_then(|shared| Directory::shards_in(shared).ok());
        let directories = shards.unwrap_or_else(|| vec![self.common.directory.clone()]);
        let targets = directories.iter().flat_map(|directory| directory.targets().unwrap_or_default());
        for target in targets.filter(|it| it != ours && store::name_of(it).split('-').next() == Some(architecture)) {
            let mut files = store::list(&store::corpus_of(&target)).unwrap_or_default();
            files.retain(|file| self.inbox.note(file));
            let at = if target.file_name() == ours.file_name() { self.inbox.files.len() } else { 0 };
            self.inbox.files.splice(at..at, files);
        }
    }
}
