//! Hands each job to a child, and forks another when that one dies.

use std::{io, mem};

use irfuzz_probe::{Hits, Probe};

use super::{backtrace::Backtraces, child::Child, compiler::InProcessLlc};
use crate::{
    Compilation, Coverage, Outcome, Trace,
    protocol::{Answer, Job, Request},
};

/// The instrumentation of a worker that has any.
#[derive(Clone, Copy)]
pub struct Meter {
    pub probe: &'static Probe,
    /// Which of the probe's tables is the target's.
    pub table: Option<usize>,
    /// Without marks, a run is not divided among its functions, and the first gets all of it.
    pub has_marks: bool,
}

pub struct ForkServer {
    pub backtraces: Backtraces,
    pub compiler: InProcessLlc,
    pub meter: Option<Meter>,
    /// The second takes the jobs with detours, which may leave LLVM in any state.
    pub children: [Option<Child>; 2],
    /// What the current child's finished jobs covered. Committing waits for the next fork, because each write to
    /// a page that a child shares would copy it.
    pub uncommitted: Vec<Hits>,
}

impl ForkServer {
    pub fn run(&mut self, request: &Request) -> io::Result<Compilation<Answer>> {
        if let Job::Renew = request.job {
            self.children = [None, None];
            return Ok(Compilation { outcome: Outcome::Done(Answer::Nothing), coverage: Coverage::default() });
        }
        let run = self.run_once(request)?;
        if run.outcome.was_killed() { self.run_once(request) } else { Ok(run) }
    }

    fn run_once(&mut self, request: &Request) -> io::Result<Compilation<Answer>> {
        let is_isolated = request.job.is_isolated();
        let place = usize::from(matches!(request.job, Job::CompileWithDetours(..)));
        let mut child = match self.children[place].take().filter(|_| !is_isolated) {
            Some(child) => child,
            None => self.fork()?,
        };
        let mut outcome = child.run(request, || self.meter.map_or(0, |meter| meter.probe.progress()))?;
        if let (Job::EmitWithOptions(..), Outcome::Done(Answer::Bytes(bytes))) = (&request.job, &mut outcome) {
            outcome = Outcome::Done(Answer::BytesAndLog(mem::take(bytes), mem::take(&mut child.warnings)));
        }
        let mut hits = self.meter.map(|meter| meter.probe.take()).unwrap_or_default();
        if self.meter.is_some_and(|meter| !meter.has_marks) {
            hits.stretches.iter_mut().for_each(|stretch| stretch.subject = Some(0));
        }
        let coverage = apportion(&hits, self.meter.and_then(|meter| meter.table));
        if let Outcome::Failed(failure) = &mut outcome {
            (failure.stacks, failure.backend) = (self.backtraces.take(), self.compiler.backend_name());
        } else {
            if !hits.blocks.is_empty() && !is_isolated {
                (hits.entries, hits.stretches) = Default::default();
                self.uncommitted.push(hits);
            }
            self.children[place] = Some(child).filter(|child| !is_isolated && !child.is_bloated());
        }
        Ok(Compilation { outcome, coverage })
    }

    fn fork(&mut self) -> io::Result<Child> {
        if let Some(meter) = self.meter {
            self.uncommitted.drain(..).for_each(|hits| meter.probe.commit(&hits));
        }
        Child::fork(|job| self.compiler.run(job))
    }
}

/// Gives each function what LLVM reached while it worked on that one.
fn apportion(hits: &Hits, table: Option<usize>) -> Coverage {
    let mut coverage = Coverage::default();
    for stretch in &hits.stretches {
        let trace = match stretch.subject {
            Some(function) => {
                coverage.functions.resize_with(coverage.functions.len().max(function + 1), Trace::default);
                &mut coverage.functions[function]
            }
            None => &mut coverage.module,
        };
        let entries = hits.entries[stretch.entries.clone()].iter().filter(|entry| Some(entry.table) == table);
        trace.entries.extend(entries.map(|entry| entry.offset));
        trace.blocks.extend(&hits.blocks[stretch.blocks.clone()]);
        trace.time += stretch.time;
        coverage.last_function = stretch.subject;
    }
    coverage
}
