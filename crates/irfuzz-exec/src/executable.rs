//! A linked program, and what irfuzz does for it while it runs.

use crate::{
    Result,
    process::{GuestProcess, Supervisor, Values},
    runtime::{Linked, Runtime},
    stop::Stop,
    tools::Stepping,
};

#[derive(Clone, Copy)]
pub struct Executable<'a> {
    pub runtime: &'a Runtime,
    /// The program, which must be the last that the runtime has linked for its purpose.
    pub linked: &'a Linked,
}

impl Executable<'_> {
    pub fn start(self, stepping: Stepping) -> Result<Result<GuestProcess, Stop>> {
        self.runtime.start(self.linked, stepping)
    }

    pub fn address_of(self, symbol: &str) -> Option<u64> {
        self.linked.addresses.get(symbol).copied()
    }

    /// Tells a trap, or a jump into data, from any other illegal instruction.
    pub fn blame(self, stop: Stop) -> Stop {
        self.runtime.trap.blame(stop, &self.linked.bytes)
    }
}

impl Supervisor for Executable<'_> {
    fn serve(&self, routine: u32, values: &Values) -> Result<Values, Stop> {
        self.runtime.stubs.serve(routine, values, &self.runtime.machine)
    }

    fn land(&self, process: &mut GuestProcess) -> Result<(), Stop> {
        let symbols = self.address_of("irfuzz.registers").zip(self.address_of("irfuzz_restore"));
        let (Some(unwinder), Some((registers, restore))) = (&self.runtime.unwinder, symbols) else {
            return Err(Stop::CannotUnwind("this platform".into()));
        };
        unwinder.find_pad(process, &self.linked.bytes, registers)?;
        process.jump(restore, registers);
        Ok(())
    }
}
