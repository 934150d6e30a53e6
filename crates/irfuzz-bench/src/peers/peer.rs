//! What a peer must do, and what the peers share.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Read, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use irfuzz_llvm::{Compilation, Outcome, Worker};

use irfuzz_triage::{
    files,
    import::{self, SeedCpu},
};

use crate::Bench;

pub trait Peer {
    /// Gives IR as text or bitcode, or nothing if this try came to nothing.
    fn make(&mut self, seed: u32) -> Result<Option<Vec<u8>>>;

    /// Hears how its last input fared.
    fn learn(&mut self, _input: &[u8], _run: &Compilation, _is_new: bool) -> Result<()> {
        Ok(())
    }
}

/// What a program prints, if it succeeds.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// A program of the LLVM that is being fuzzed.
pub fn tool(bench: &Bench, name: &str, package: &str) -> Result<PathBuf> {
    let path = bench.llvm.prefix().join("bin").join(name);
    ensure!(path.is_file(), "there is no {}; install {package}-{}", path.display(), bench.version.major);
    Ok(path)
}

/// Compiles one of our C++ programs, unless that has been done.
pub fn build(bench: &Bench, source: &str, flags: &[impl AsRef<OsStr>]) -> Result<PathBuf> {
    let directory = bench.directory.join("programs");
    let program = std::path::absolute(directory.join(files::short_hash(source.as_bytes())))?;
    if !program.exists() {
        let file = program.with_extension("cpp");
        let partial = program.with_extension("partial");
        fs_err::create_dir_all(&directory)?;
        files::write(&file, source)?;
        let mut compiler = Command::new(env::var_os("CXX").unwrap_or("c++".into()));
        output_of(compiler.arg("-O2").arg(file).arg("-o").arg(&partial).args(flags))?;
        fs::rename(partial, &program)?;
    }
    Ok(program)
}

/// The user's seeds as bitcode for this target. Those that irfuzz would skip are skipped.
pub fn encoded_seeds(bench: &Bench, plain: &mut Worker) -> Result<Vec<Vec<u8>>> {
    let mut seeds = Vec::new();
    for path in &bench.seeds {
        if let Ok(module) =
            import::file(plain, path)?.and_then(|it| import::retarget(it, plain.backend(), SeedCpu::Remove))
            && let Outcome::Done(bitcode) = plain.encode(module.to_string().as_bytes())?
        {
            seeds.push(bitcode);
        }
    }
    Ok(seeds)
}

/// Our C++ programs take and give their length in four bytes, and then the bytes.
pub fn send(to: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    to.write_all(&[&(bytes.len() as u32).to_ne_bytes(), bytes].concat())
}

pub fn receive(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
    from.read_exact(&mut bytes).map(|()| bytes)
}
