//! The `irfuzz` process that does the mutating. Its `commands/plugin.rs` describes the messages.

use std::{
    env,
    ffi::OsString,
    io::{self, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
};

pub struct MutatorProcess {
    process: Child,
}

impl MutatorProcess {
    /// The program is `$IRFUZZ`, or the one in the plug-in's directory, or the one on the path.
    pub fn start(plugin: Option<&Path>) -> io::Result<Self> {
        let beside = plugin.map(|path| path.with_file_name("irfuzz")).filter(|path| path.is_file());
        let program = env::var_os("IRFUZZ").or(beside.map(OsString::from)).unwrap_or("irfuzz".into());
        let mut command = Command::new(&program);
        command.arg("serve-plugin").stdin(Stdio::piped()).stdout(Stdio::piped());
        for (variable, option) in [("IRFUZZ_LLVM", "--llvm"), ("IRFUZZ_OPERATIONS", "--operations")] {
            command.args(env::var_os(variable).into_iter().flat_map(|value| [option.into(), value]));
        }
        let cannot_run =
            |error| io::Error::other(format!("cannot run {}: {error}; set IRFUZZ to its path", program.display()));
        let mut server = Self { process: command.spawn().map_err(cannot_run)? };
        server.receive().map(|_| server)
    }

    /// The mutant is empty if none fits in `most` bytes.
    pub fn mutate(&mut self, seed: u64, most: usize, input: &[u8], donor: &[u8]) -> io::Result<Vec<u8>> {
        let [seed, most, input_size, donor_size] =
            [seed, most as u64, input.len() as u64, donor.len() as u64].map(u64::to_le_bytes);
        let request = [&seed[..], &most, &input_size, input, &donor_size, donor].concat();
        self.process.stdin.as_mut().expect("it is a pipe").write_all(&request)?;
        self.receive()
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let answers = self.process.stdout.as_mut().expect("it is a pipe");
        let mut length = [0; 8];
        answers.read_exact(&mut length).map_err(|_| io::Error::other("irfuzz has ended"))?;
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        answers.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl Drop for MutatorProcess {
    /// A process that the fuzzer forked may still hold the pipe, so closing it is not enough.
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
