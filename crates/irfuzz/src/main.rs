//! The `irfuzz` command: options, commands and views.

#![forbid(unsafe_code)]

mod cli;
mod commands;
mod html;
mod view;

use std::{io, process::ExitCode};

use self::view::Console;

/// LLVM has the C library's heap to itself, so the addresses of its objects do not depend on what irfuzz allocates.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    irfuzz_llvm::serve_if_worker();
    irfuzz_exec::confine_if_asked();
    let console = Console::default();
    match console.while_logging(|| commands::parse()?.run(&console)) {
        Ok(status) => status,
        // Whoever reads our output, such as `head`, has seen enough.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console.print(format!("error: {error:#}"));
            ExitCode::from(cli::TROUBLE)
        }
    }
}
