//! Keeps processes from one examination to the next. Starting an oracle of wrong code takes longer than most of its work.

use std::{collections::VecDeque, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::{Limits, Target};

use crate::{Class, OracleKind, Reproducer, Toolchain, cause::Tracer};

/// Each has up to four workers.
const MOST_KEPT: usize = 6;

/// Its processes end with the thread that starts them.
pub struct Workshop {
    pub toolchain: Arc<dyn Toolchain>,
    limits: Limits,
    /// The one that was used last is first.
    kept: VecDeque<Reproducer>,
    tracer: Option<Tracer>,
}

impl Workshop {
    pub fn new(toolchain: Arc<dyn Toolchain>, limits: Limits) -> Self {
        Self { toolchain, limits, kept: VecDeque::new(), tracer: None }
    }

    /// A reproducer that remembers no earlier input.
    pub fn take(&mut self, kind: &'static OracleKind, target: &Target) -> Result<Reproducer> {
        let place = self.kept.iter().position(|it| it.kind.name == kind.name && it.target == *target);
        match place.and_then(|place| self.kept.remove(place)) {
            Some(mut reproducer) => reproducer.oracle.renew().map(|()| reproducer),
            None => Reproducer::start(Arc::clone(&self.toolchain), kind, target, self.limits),
        }
    }

    pub fn keep(&mut self, reproducer: Reproducer) {
        self.kept.push_front(reproducer);
        self.kept.truncate(MOST_KEPT);
    }

    /// Gives `None` if the oracle does not start for the target.
    pub(crate) fn with<T>(
        &mut self,
        kind: &'static OracleKind,
        target: &Target,
        work: impl FnOnce(&mut Reproducer) -> Result<T>,
    ) -> Result<Option<T>> {
        let Ok(mut reproducer) = self.take(kind, target) else { return Ok(None) };
        let result = work(&mut reproducer)?;
        self.keep(reproducer);
        Ok(Some(result))
    }

    /// Only one is kept, since it has a copy of all of LLVM's code.
    pub(crate) fn tracer(&mut self, target: &Target, class: &Class) -> Result<Option<&mut Tracer>> {
        let needs_patterns = class.may_be_of_pattern();
        self.tracer.take_if(|tracer| tracer.target != *target || needs_patterns && !tracer.sees_patterns);
        if self.tracer.is_none() {
            self.tracer = self.toolchain.tracer(target, needs_patterns)?;
        }
        Ok(self.tracer.as_mut())
    }
}
