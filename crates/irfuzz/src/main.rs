//! The `irfuzz` command.

#![forbid(unsafe_code)]

mod bench;
mod campaign;
mod chart;
mod cli;
mod commands;
mod corpus;
mod coverage;
mod doctor;
mod examiner;
mod examples;
mod findings;
mod fleet;
mod measure;
mod minimise;
mod plan;
mod progress;
mod report;
mod seeds;
mod selection;
mod setup;
mod stats;
mod store;
mod triage;
mod versions;
mod view;

use std::{io, process::ExitCode};

const BUG_FOUND: u8 = 1;
/// A wrong call or a broken set-up. It is also what `clap` exits with.
const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    irfuzz_llvm::serve_if_worker();
    irfuzz_exec::confine_if_asked();
    match cli::parse().and_then(commands::run) {
        Ok(status) => status,
        // Whoever reads our output, such as `head`, has seen enough.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(TROUBLE)
        }
    }
}
