//! Many orders for a program, which it gets and carries out at once. `script.ll` is the other end.
//!
//! An order of its own takes two system calls on either side, and those cost more than most calls under an emulator.

use crate::{
    process::{GuestProcess, Supervisor},
    stop::Stop,
};

/// The bytes of the program's memory that a script needs. Its output takes the second half.
pub const SCRIPT_SIZE: u64 = 4 << 20;
const OUTPUT: u64 = SCRIPT_SIZE / 2;
const STEP_SIZE: usize = 32;

enum ScriptStep {
    End,
    Copy,
    Call,
    GuardedCall,
}

pub struct Script {
    /// Where it goes in the program's memory.
    start: u64,
    /// What it pokes.
    data: Vec<u8>,
    steps: Vec<(ScriptStep, [u64; 3])>,
    output_size: u64,
}

impl Script {
    pub fn at(start: u64) -> Self {
        Self { start, data: Vec::new(), steps: Vec::new(), output_size: 0 }
    }

    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        self.steps.push((ScriptStep::Copy, [address, self.start + self.data.len() as u64, bytes.len() as u64]));
        self.data.extend(bytes);
    }

    pub fn call(&mut self, function: u64, argument: u64, has_guard: bool) {
        self.steps.push((if has_guard { ScriptStep::GuardedCall } else { ScriptStep::Call }, [function, argument, 0]));
    }

    pub fn peek(&mut self, address: u64, length: usize) {
        self.steps.push((ScriptStep::Copy, [self.start + OUTPUT + self.output_size, address, length as u64]));
        self.output_size += length as u64;
    }

    pub fn fits(&self) -> bool {
        self.output_size.max((self.data.len() + (self.steps.len() + 2) * STEP_SIZE) as u64) <= OUTPUT
    }

    /// Gives all that it peeks at. `runner` is the address of `irfuzz.script`.
    pub fn run(
        self,
        process: &mut GuestProcess,
        runner: u64,
        most_routines: u64,
        supervisor: &dyn Supervisor,
    ) -> Result<Vec<u8>, Stop> {
        let Self { start, mut data, steps, output_size } = self;
        data.resize(data.len().next_multiple_of(STEP_SIZE), 0);
        let first_step = start + data.len() as u64;
        for (kind, operands) in steps.into_iter().chain([(ScriptStep::End, [0; 3])]) {
            data.extend(process.encode(kind as u32, &operands));
        }
        process.poke(start, &data);
        if process.call_for_status(runner, first_step, most_routines, supervisor)? {
            return Err(Stop::ClobberedCaller);
        }
        process.peek(&[(start + OUTPUT, output_size as usize)])
    }
}
