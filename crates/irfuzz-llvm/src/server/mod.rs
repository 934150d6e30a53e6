//! The worker process: a fork server.
//!
//! It loads and instruments LLVM once, and hands each job to a child, which does job after job until it dies. The
//! server then commits what the finished jobs covered and forks again, so that a crash costs little and uses up no
//! breakpoints.

mod api;
mod backtrace;
mod checks;
mod child;
mod compiler;
mod internals;
mod intrinsics;
mod module;
mod setup;
mod survey;
mod trial;
mod validation;

use std::{
    env,
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof},
    },
    os::{fd::AsFd, unix::net::UnixStream},
    process,
};

use irfuzz_probe::{Hits, Probe};
use nix::sys::{prctl, signal::Signal};

use self::{api::Api, backtrace::Backtraces, child::Child, compiler::Compiler};
pub use self::{compiler::EMPTY, internals::Checked};
use crate::{
    Capability, Coverage, LlcOption, Outcome, Run, SetupError, Trace,
    protocol::{Answer, Channel, Files, Greeting, Request, WORKER_ARGUMENT},
};

/// If this process was started as a worker, serves until the campaign hangs up, and exits.
pub fn serve_if_worker() {
    if env::args_os().nth(1).is_none_or(|argument| argument != WORKER_ARGUMENT) {
        return;
    }
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    let _ = prctl::set_name(c"irfuzz-worker");
    let result = io::stdin().as_fd().try_clone_to_owned().and_then(|socket| serve(Channel(UnixStream::from(socket))));
    match result {
        Err(error) if !matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) => {
            eprintln!("irfuzz worker: {error}");
            process::abort()
        }
        _ => child::exit_at_once(0),
    }
}

fn serve(mut campaign: Channel) -> io::Result<()> {
    match campaign.receive()? {
        Greeting::List(files) => {
            campaign.send(&Api::load(&files.libraries, |_| false).map(|api| (api.version(), api.architectures())))
        }
        Greeting::ListOptions(files) => campaign.send(&list_options(&files)),
        Greeting::Serve { files, checked, target, instrumentation } => {
            let (mut server, welcome) = match setup::set_up(&files, checked, &target, instrumentation) {
                Ok(ready) => ready,
                Err(error) => return campaign.send(&Err::<(), SetupError>(error)),
            };
            campaign.send(&Ok::<_, SetupError>(welcome))?;
            loop {
                let request = campaign.receive()?;
                campaign.send(&server.run(&request)?)?;
            }
        }
    }
}

/// With `llc`'s own, unless registering those fails.
fn list_options(files: &Files) -> Result<Vec<LlcOption>, SetupError> {
    let api = Api::load(&files.libraries, internals::symbols::is_wanted)?;
    let all = validation::list_options(api, &Checked { working: vec![Capability::LlcOptions], ..Checked::default() })?;
    Ok(if all.is_empty() { validation::list_options(api, &Checked::default())? } else { all })
}

/// The instrumentation of a worker that has any.
#[derive(Clone, Copy)]
struct Meter {
    probe: &'static Probe,
    /// Which of the probe's tables is the target's.
    table: Option<usize>,
    /// Without marks, a run is not divided among its functions, and the first gets all of it.
    has_marks: bool,
}

struct Server {
    backtraces: Backtraces,
    compiler: Compiler,
    meter: Option<Meter>,
    child: Option<Child>,
    /// What the current child's finished jobs covered. Committing waits for the next fork, because each write to
    /// a page that a child shares would copy it.
    uncommitted: Vec<Hits>,
}

impl Server {
    fn run(&mut self, request: &Request) -> io::Result<Run<Answer>> {
        let run = self.run_once(request)?;
        if run.outcome.was_killed() { self.run_once(request) } else { Ok(run) }
    }

    fn run_once(&mut self, request: &Request) -> io::Result<Run<Answer>> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => self.fork()?,
        };
        let mut outcome = child.run(request, || self.meter.map_or(0, |meter| meter.probe.progress()))?;
        let mut hits = self.meter.map(|meter| meter.probe.take()).unwrap_or_default();
        if self.meter.is_some_and(|meter| !meter.has_marks) {
            hits.stretches.iter_mut().for_each(|stretch| stretch.subject = Some(0));
        }
        let coverage = apportion(&hits, self.meter.and_then(|meter| meter.table));
        if let Outcome::Failed(failure) = &mut outcome {
            (failure.stacks, failure.backend) = (self.backtraces.take(), self.compiler.backend_name());
        } else {
            if !hits.blocks.is_empty() {
                (hits.entries, hits.stretches) = Default::default();
                self.uncommitted.push(hits);
            }
            self.child = Some(child).filter(|child| !child.is_bloated());
        }
        Ok(Run { outcome, coverage })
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
