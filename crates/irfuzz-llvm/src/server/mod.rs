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
mod disassembler;
mod exceptions;
mod fork_server;
mod heap;
mod internals;
mod intrinsics;
mod module;
mod optimiser;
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

use nix::sys::{
    prctl,
    signal::{SigSet, Signal},
};

use self::{api::Api, internals::symbols::is_wanted};
pub use self::{compiler::EMPTY, internals::Checked};
use crate::{
    Capability, LlcOption, SetupError,
    protocol::{Channel, Files, Greeting, WORKER_ARGUMENT},
};

/// If this process was started as a worker, serves until the campaign hangs up, and exits.
pub fn serve_if_worker() {
    if env::args_os().nth(1).is_none_or(|argument| argument != WORKER_ARGUMENT) {
        return;
    }
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    let _ = prctl::set_name(c"irfuzz-worker");
    // The allocator turns huge pages off for the whole process, and a fork would then take several times as long.
    let _ = prctl::set_thp_disable(false);
    // A job is paused by signals to its process group. If both come during a fork, Linux gives the child the SIGSTOP, but
    // drops a SIGCONT that is neither blocked nor handled. A blocked one still continues a process.
    let _ = SigSet::from(Signal::SIGCONT).thread_block();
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
    let (layout, greeting) = campaign.receive()?;
    heap::shift(layout);
    match greeting {
        Greeting::List(files) => campaign
            .send(&Api::load(&files.libraries, is_wanted).map(|api| (api.version(), api.architectures())))
            .map(drop),
        Greeting::ListOptions(files) => campaign.send(&list_options(&files)).map(drop),
        Greeting::Serve { files, checked, target, instrumentation, rearmed } => {
            let (mut server, welcome) = match setup::set_up(&files, checked, &target, instrumentation, rearmed) {
                Ok(ready) => ready,
                Err(error) => return campaign.send(&Err::<(), SetupError>(error)).map(drop),
            };
            campaign.send(&Ok::<_, SetupError>(welcome))?;
            loop {
                let request = campaign.receive()?;
                campaign.send(&server.run(&request)?)?;
            }
        }
    }
}

/// Lists the library's options, and `llc`'s own too if those can be registered.
fn list_options(files: &Files) -> Result<Vec<LlcOption>, SetupError> {
    let api = Api::load(&files.libraries, is_wanted)?;
    let all = validation::list_options(api, &Checked { working: vec![Capability::LlcOptions], ..Checked::default() })?;
    Ok(if all.is_empty() { validation::list_options(api, &Checked::default())? } else { all })
}
