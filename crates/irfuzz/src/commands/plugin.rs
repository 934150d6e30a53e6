//! `irfuzz serve-plugin`, the other end of `irfuzz-afl`.
//!
//! A *field* is its length in 8 bytes, least significant first, and then its bytes. An empty field says that we are
//! ready. A request is a seed and the largest size allowed, in 8 bytes each, and then two fields: the input, and
//! another to take code from. The answer is one field, which is empty if no mutant was small enough.

use std::io::{self, Read, Write};

use anyhow::Result;
use irfuzz_engine::setup::Setup;
use irfuzz_ir::Module;
use irfuzz_llvm::Outcome;
use irfuzz_mutate::Mutator;
use irfuzz_triage::import::{self, SeedCpu};

use crate::cli::{MutatorArgs, TargetArgs};

/// How many mutants are made before the size is given up on. The later ones start from nothing.
const ATTEMPTS: u64 = 8;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    mutator: MutatorArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut setup = args.target.setup()?;
    let mut server = PluginServer { mutator: setup.mutator(args.mutator.operations())?, setup };
    let mut requests = io::stdin().lock();
    let mut answers = io::stdout().lock();
    let mut answer = Vec::new();
    loop {
        answers.write_all(&[&(answer.len() as u64).to_le_bytes()[..], &answer].concat())?;
        answers.flush()?;
        let Ok(seed) = number(&mut requests) else { return Ok(()) };
        answer = server.mutate(seed, number(&mut requests)?, field(&mut requests)?, field(&mut requests)?)?;
    }
}

fn number(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

fn field(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = number(from)?;
    let mut bytes = Vec::new();
    from.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

struct PluginServer {
    setup: Setup,
    mutator: Mutator,
}

impl PluginServer {
    /// Text gives text. Anything else gives bitcode, which every harness reads.
    fn mutate(&mut self, seed: u64, most: u64, input: Vec<u8>, donor: Vec<u8>) -> Result<Vec<u8>> {
        let is_bitcode = import::is_bitcode(&input);
        let parent = self.load(input)?;
        let donor = self.load(donor)?;
        for attempt in 0..ATTEMPTS {
            let start = parent
                .clone()
                .filter(|_| attempt < ATTEMPTS / 2)
                .unwrap_or_else(|| self.mutator.capabilities().empty_module());
            let text = self.mutator.mutate(start, donor.as_ref(), seed.rotate_left(8) ^ attempt).module.to_string();
            let mutant = if parent.is_some() && !is_bitcode {
                Outcome::Done(text.into())
            } else {
                self.setup.plain.encode(text.as_bytes())?
            };
            if let Outcome::Done(bytes) = mutant
                && bytes.len() as u64 <= most
            {
                return Ok(bytes);
            }
        }
        Ok(Vec::new())
    }

    fn load(&mut self, input: Vec<u8>) -> Result<Option<Module>> {
        let Ok(input) = import::accept(input) else { return Ok(None) };
        let module = import::bytes(&mut self.setup.plain, &input)?;
        Ok(module.and_then(|module| import::retarget(module, self.setup.plain.backend(), SeedCpu::Keep)).ok())
    }
}
