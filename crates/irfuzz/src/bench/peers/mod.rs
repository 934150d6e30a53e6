//! Other fuzzers, each as a source of inputs.

mod afl;
mod csmith;
mod fuzzmutate;
mod stress;

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Read, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use irfuzz_llvm::{Outcome, Run, Worker};

pub use self::{afl::Afl, csmith::Csmith, fuzzmutate::FuzzMutate, stress::Stress};
use super::Bench;
use crate::{seeds::Importer, store};

pub trait Peer {
    /// Gives IR as text or bitcode, or nothing if this try came to nothing.
    fn make(&mut self, seed: u32) -> Result<Option<Vec<u8>>>;

    /// Hears how its last input fared.
    fn learn(&mut self, _input: &[u8], _run: &Run, _is_new: bool) -> Result<()> {
        Ok(())
    }
}

/// What a program prints, if it succeeds.
fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// A program of the LLVM that is being fuzzed.
fn tool(bench: &Bench, name: &str, package: &str) -> Result<PathBuf> {
    let path = bench.llvm.prefix().join("bin").join(name);
    ensure!(path.is_file(), "there is no {}; install {package}-{}", path.display(), bench.version.major);
    Ok(path)
}

/// Compiles one of our C++ programs, unless that has been done.
fn build(bench: &Bench, source: &str, flags: &[impl AsRef<OsStr>]) -> Result<PathBuf> {
    let directory = bench.directory.join("programs");
    let program = std::path::absolute(directory.join(store::short_hash(source.as_bytes())))?;
    if !program.exists() {
        let (file, partial) = (program.with_extension("cpp"), program.with_extension("partial"));
        store::create_directory(&directory).and_then(|()| store::write(&file, source))?;
        let mut compiler = Command::new(env::var_os("CXX").unwrap_or("c++".into()));
        output_of(compiler.arg("-O2").arg(file).arg("-o").arg(&partial).args(flags))?;
        fs::rename(partial, &program)?;
    }
    Ok(program)
}

/// The user's seeds as bitcode for this target. Those that irfuzz would skip are skipped.
fn encoded_seeds(bench: &Bench, plain: &mut Worker) -> Result<Vec<Vec<u8>>> {
    let (mut importer, mut seeds) = (Importer(plain), Vec::new());
    for path in &bench.seeds {
        if let Ok(module) = importer.import(path)?.and_then(|module| importer.retarget(module, false))
            && let Outcome::Done(bitcode) = importer.0.encode(module.to_string().as_bytes())?
        {
            seeds.push(bitcode);
        }
    }
    Ok(seeds)
}

/// Our C++ programs take and give their length in four bytes, and then the bytes.
fn send(to: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    to.write_all(&[&(bytes.len() as u32).to_ne_bytes(), bytes].concat())
}

fn receive(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
    from.read_exact(&mut bytes).map(|()| bytes)
}
