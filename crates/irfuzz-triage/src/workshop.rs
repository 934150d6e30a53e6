//! Keeps processes from one examination to the next. Starting an oracle of wrong code takes longer than most of its work.

use std::{collections::VecDeque, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::{Emit, Limits, Target};

use crate::{Cause, Class, OracleKind, Reproducer, Toolchain, cause::Tracer};

/// Each has up to four workers.
const MOST_KEPT: usize = 8;
/// Each has a copy of all of LLVM's code. An examination may need one with the options and one without.
const MOST_TRACERS: usize = 2;

/// How near compiling an input comes to a cause's culprit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nearness {
    Elsewhere,
    /// It selects a sibling of the pattern.
    Sibling,
    /// It selects the pattern, or enters the block that the repair leads around.
    Same,
}

/// Its processes end with the thread that starts them.
pub struct Workshop {
    pub toolchain: Arc<dyn Toolchain>,
    limits: Limits,
    /// In both, the one that was used last is first.
    kept: VecDeque<Reproducer>,
    tracers: VecDeque<Tracer>,
}

impl Workshop {
    pub fn new(toolchain: Arc<dyn Toolchain>, limits: Limits) -> Self {
        Self { toolchain, limits, kept: VecDeque::new(), tracers: VecDeque::new() }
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

    /// There is no answer for a cause with neither a pattern nor a repair, or without a tracer.
    pub(crate) fn nearness(
        &mut self,
        cause: &Cause,
        input: &[u8],
        target: &Target,
        class: &Class,
    ) -> Result<Option<Nearness>> {
        if cause.pattern.is_none() && cause.landmark.is_none() {
            return Ok(None);
        }
        let limits = self.limits;
        let Some(tracer) = self.tracer(target, class)? else { return Ok(None) };
        let reached = tracer.trace(input, limits)?;
        let Some(pattern) = &cause.pattern else {
            let enters = cause.landmark.is_some_and(|block| tracer.enters(&reached, block));
            return Ok(Some(if enters { Nearness::Same } else { Nearness::Elsewhere }));
        };
        let selected = tracer.patterns_in(&reached);
        Ok(Some(match selected.iter().any(|(_, it)| it == pattern) {
            true => Nearness::Same,
            false if selected.iter().any(|(_, it)| it.is_sibling_of(pattern)) => Nearness::Sibling,
            false => Nearness::Elsewhere,
        }))
    }

    pub(crate) fn tracer(&mut self, target: &Target, class: &Class) -> Result<Option<&mut Tracer>> {
        let emit = match target.emit {
            _ if *class == Class::WrongCode => Emit::Object,
            // A detour in the assembler would only make it accept what it should not.
            Emit::Reassembled => Emit::Assembly,
            emit => emit,
        };
        let target = Target { emit, ..target.clone() };
        let needs_patterns = class.may_be_of_pattern();
        let place = self.tracers.iter().position(|it| it.target == target && (it.sees_patterns || !needs_patterns));
        let kept = place.and_then(|place| self.tracers.remove(place));
        let Some(tracer) = kept.map_or_else(|| self.toolchain.tracer(&target, needs_patterns), |it| Ok(Some(it)))?
        else {
            return Ok(None);
        };
        self.tracers.push_front(tracer);
        self.tracers.truncate(MOST_TRACERS);
        Ok(self.tracers.front_mut())
    }
}
