//! The `irfuzz` command.

#![forbid(unsafe_code)]

mod campaign;
mod cli;
mod commands;
mod corpus;
mod coverage;
mod examiner;
mod examples;
mod findings;
mod measure;
mod progress;
mod seeds;
mod setup;
mod stats;
mod store;
mod triage;
mod versions;

use std::{io, process::ExitCode};

const BUG_FOUND: u8 = 1;
/// A wrong call or a broken set-up. It is also what `clap` exits with.
const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    irfuzz_llvm::serve_if_worker();
    match commands::run(cli::parse()) {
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
