//! A running program. `driver.ll` is the other end of the line.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::Duration,
};

use crate::{
    deadline::{Deadline, LOOK_PERIOD},
    runner::Runner,
    stop::Stop,
};

/// No call takes the interpreter this long, and compiled code is quicker even in an emulator.
const CALL_TIME: Duration = Duration::from_secs(1);
/// For loading an emulator and a large program.
const LOAD_TIME: Duration = Duration::from_secs(3);
/// In wall-clock time. A program that has not taken its orders by then never will.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// The driver sends this in place of a routine's number, with an address.
const ILLEGAL_INSTRUCTION: u32 = u32::MAX;
/// `throw.ll` sends this, and then takes orders.
const THROWN: u32 = u32::MAX - 1;

/// The values that go with a message: three of up to 16 bytes each.
pub type Values = [u8; 48];

enum DriverRequest {
    Poke,
    Peek,
    Call,
    GuardedCall,
}

/// What a program asks of irfuzz during a call.
pub trait Supervisor {
    /// Does the work of the library routine with this number.
    fn serve(&self, routine: u32, values: &Values) -> Result<Values, Stop>;

    /// Takes a program that has thrown an exception to the landing pad.
    fn land(&self, process: &mut GuestProcess) -> Result<(), Stop>;
}

/// For a call that should ask for nothing.
pub struct Unsupervised;

impl Supervisor for Unsupervised {
    fn serve(&self, routine: u32, _: &Values) -> Result<Values, Stop> {
        Err(Stop::MissingRoutine(format!("routine {routine}")))
    }

    fn land(&self, _: &mut GuestProcess) -> Result<(), Stop> {
        Err(Stop::CannotUnwind("the driver".into()))
    }
}

pub struct GuestProcess {
    /// What runs the program, until it has stopped.
    runner: Option<Box<dyn Runner>>,
    line: UnixStream,
    is_big_endian: bool,
    /// Whether calls go through the guard.
    pub has_guard: bool,
    /// Orders wait here until one needs an answer.
    unsent: Vec<u8>,
}

impl GuestProcess {
    pub fn start(
        spawn: impl FnOnce(UnixStream) -> io::Result<Box<dyn Runner>>,
        is_big_endian: bool,
        has_guard: bool,
    ) -> io::Result<Result<Self, Stop>> {
        let (line, theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(LOOK_PERIOD))?;
        line.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let mut process = Self { runner: Some(spawn(theirs)?), line, is_big_endian, has_guard, unsent: Vec::new() };
        if let Err(stop) = process.receive(&mut [0; 64], LOAD_TIME) {
            return Ok(Err(stop));
        }
        process.runner.iter().try_for_each(|runner| runner.seal()).map(|()| Ok(process))
    }

    /// The driver reads the first half of the kind, whichever that is.
    pub fn encode(&self, kind: u32, operands: &[u64]) -> Vec<u8> {
        let bytes = if self.is_big_endian { u64::to_be_bytes } else { u64::to_le_bytes };
        [u64::from(kind) * 0x1_0000_0001].iter().chain(operands).copied().flat_map(bytes).collect()
    }

    fn order(&mut self, order: DriverRequest, address: u64, operand: u64) {
        self.unsent.extend(self.encode(order as u32, &[address, operand]));
    }

    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        self.order(DriverRequest::Poke, address, bytes.len() as u64);
        self.unsent.extend(bytes);
    }

    /// The bytes at each address, one after the other.
    pub fn peek(&mut self, ranges: &[(u64, usize)]) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::new();
        // Neither end may have to wait for the other to read.
        for ranges in ranges.chunks(256) {
            ranges.iter().for_each(|&(address, length)| self.order(DriverRequest::Peek, address, length as u64));
            let start = bytes.len();
            bytes.resize(start + ranges.iter().map(|(_, length)| length).sum::<usize>(), 0);
            self.receive(&mut bytes[start..], CALL_TIME)?;
        }
        Ok(bytes)
    }

    /// Calls a function that takes a pointer. It must leave its caller's registers and frame as they are.
    pub fn call(
        &mut self,
        function: u64,
        argument: u64,
        most_routines: u64,
        supervisor: &dyn Supervisor,
    ) -> Result<(), Stop> {
        self.order(if self.has_guard { DriverRequest::GuardedCall } else { DriverRequest::Call }, function, argument);
        if self.await_status(most_routines, supervisor)? && self.has_guard {
            Err(Stop::ClobberedCaller)
        } else {
            Ok(())
        }
    }

    /// Calls a function that does not return.
    pub fn jump(&mut self, function: u64, argument: u64) {
        self.order(DriverRequest::Call, function, argument);
    }

    /// Says whether its result is other than zero.
    pub fn call_for_status(
        &mut self,
        function: u64,
        argument: u64,
        most_routines: u64,
        supervisor: &dyn Supervisor,
    ) -> Result<bool, Stop> {
        self.order(DriverRequest::Call, function, argument);
        self.await_status(most_routines, supervisor)
    }

    /// Serves at most `most_routines` calls meanwhile. Says whether the status is other than zero.
    fn await_status(&mut self, most_routines: u64, supervisor: &dyn Supervisor) -> Result<bool, Stop> {
        let number = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        for _ in 0..=most_routines {
            let mut mailbox = [0; 64];
            self.receive(&mut mailbox, CALL_TIME)?;
            let (head, values) = mailbox.split_last_chunk().expect("the values fit");
            match number(*head.first_chunk().expect("a number fits")) {
                0 => return Ok(values[..4] != [0; 4]),
                ILLEGAL_INSTRUCTION => {
                    let address = if self.is_big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
                    let address = address(*values.first_chunk().expect("an address fits"));
                    return Err(Stop::IllegalInstruction(Some(address).filter(|&it| it != 0)));
                }
                THROWN => supervisor.land(self)?,
                routine => self.unsent.extend([head, &supervisor.serve(routine, values)?].concat()),
            }
        }
        Err(Stop::OutOfTime)
    }

    fn receive(&mut self, bytes: &mut [u8], limit: Duration) -> Result<(), Stop> {
        let result = self.line.write_all(&self.unsent).and_then(|()| self.read(bytes, limit));
        self.unsent.clear();
        result.map_err(|error| match (self.end(), error.kind()) {
            (Some(stop), kind) if kind != io::ErrorKind::WouldBlock => stop,
            _ => Stop::OutOfTime,
        })
    }

    fn read(&mut self, mut bytes: &mut [u8], limit: Duration) -> io::Result<()> {
        let mut deadline = Deadline::after(limit);
        while !bytes.is_empty() {
            match self.line.read(bytes) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => bytes = &mut bytes[count..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(error) if self.runner.as_ref().is_none_or(|it| deadline.has_passed(&it.thread())) => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Option<Stop> {
        let _ = self.line.shutdown(Shutdown::Both);
        self.runner.take().map(Runner::end)
    }
}

impl Drop for GuestProcess {
    fn drop(&mut self) {
        self.end();
    }
}
