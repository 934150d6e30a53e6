//! One run of a function in a real program: lays its memory out, makes the call, and compares.

use irfuzz_ir::{Function, Symbol};

use crate::{
    executable::Executable,
    harness::harness_name,
    memory_image::{Difference, MemoryImage},
    process::GuestProcess,
    script::{SCRIPT_SIZE, Script},
    stop::Stop,
    symbols::linked_name,
};

/// As in `driver.ll`. The frame of a harness takes the start of it, and a script the end.
const SCRATCH_SIZE: u64 = 8 << 20;

pub struct RunTrial<'a> {
    pub image: MemoryImage<'a>,
    path: CallPath,
    /// Of the run's objects.
    addresses: Vec<Option<u64>>,
}

/// The addresses by which a function is called.
#[derive(Clone, Copy)]
pub struct CallPath {
    harness: u64,
    /// The function itself, if the harness takes that from its frame.
    callee: Option<u64>,
}

impl CallPath {
    /// Looks up a function and its harness, whose symbols have the prefix. Gives `None` if the program lacks one.
    pub fn find(
        executable: Executable,
        function: &Function,
        prefix: &str,
        shared_harness: Option<&str>,
    ) -> Option<Self> {
        let of_symbol = |name: &Symbol| executable.address_of(&linked_name(name, prefix));
        Some(match shared_harness {
            Some(name) => Self { harness: executable.address_of(name)?, callee: Some(of_symbol(&function.name)?) },
            None => Self { harness: of_symbol(&harness_name(&function.name))?, callee: None },
        })
    }
}

/// How a run went wrong.
pub enum Fault {
    Differs(Difference, [String; 3]),
    Stopped(Stop),
}

impl Fault {
    pub fn stop(&self) -> Option<&Stop> {
        if let Self::Stopped(stop) = self { Some(stop) } else { None }
    }
}

impl<'a> RunTrial<'a> {
    /// Prepares one run, if its memory can be laid out. The function's symbols have the prefix.
    pub fn new(executable: Executable, path: CallPath, prefix: &str, mut image: MemoryImage<'a>) -> Option<Self> {
        path.callee.into_iter().for_each(|address| image.set_callee(address));
        let of_symbol = |name: &Symbol| executable.address_of(&linked_name(name, prefix));
        let fits = image.patches[0].before.len() as u64 <= SCRATCH_SIZE - SCRIPT_SIZE;
        let addresses = image.addresses(executable.address_of("irfuzz.scratch").filter(|_| fits)?, of_symbol)?;
        Some(Self { path, image, addresses })
    }

    /// The address and the length of each patch. The frame is the first.
    fn places(&self) -> Vec<(u64, usize)> {
        let start = |object: usize, offset| self.addresses[object].unwrap_or(0).wrapping_add_signed(offset);
        self.image.patches.iter().map(|it| (start(it.object, it.start), it.before.len())).collect()
    }

    /// The preset patches are laid out after the call, since the next run must find the initialisers as they were.
    fn lay_out(&self, is_preset: bool, mut poke: impl FnMut(u64, &[u8])) {
        for (patch, (address, _)) in self.image.patches.iter().zip(self.places()) {
            if patch.is_preset == is_preset {
                let realise = |&byte| self.image.realise(byte, &self.addresses).unwrap_or(0);
                poke(address, &patch.before.iter().map(realise).collect::<Vec<_>>());
            }
        }
    }

    /// Takes the bytes of its patches from the front.
    fn compare(&self, bytes: &mut &[u8]) -> Option<Fault> {
        let actual: Vec<_> = self.image.patches.iter().filter_map(|it| bytes.split_off(..it.before.len())).collect();
        let difference = self.image.compare(&actual, &self.addresses)?;
        Some(Fault::Differs(difference, self.image.describe(difference, actual[difference.patch], &self.addresses)))
    }

    pub fn perform(&self, process: &mut GuestProcess, executable: Executable) -> Option<Fault> {
        let places = self.places();
        self.lay_out(false, |address, bytes| process.poke(address, bytes));
        let called = process.call(self.path.harness, places[0].0, most_routines(self.image.run.steps), &executable);
        let fault = match called.and_then(|()| process.peek(&places)) {
            Ok(bytes) => self.compare(&mut &bytes[..]),
            Err(stop) => Some(Fault::Stopped(executable.blame(stop))),
        };
        self.lay_out(true, |address, bytes| process.poke(address, bytes));
        fault
    }
}

/// Whether all of the trials could be made in one go, and went right.
pub fn all_agree(trials: &[RunTrial], process: &mut GuestProcess, executable: Executable) -> bool {
    let Some((scratch, runner)) = executable.address_of("irfuzz.scratch").zip(executable.address_of("irfuzz.script"))
    else {
        return false;
    };
    let mut script = Script::at(scratch + SCRATCH_SIZE - SCRIPT_SIZE);
    for trial in trials {
        let places = trial.places();
        trial.lay_out(false, |address, bytes| script.poke(address, bytes));
        script.call(trial.path.harness, places[0].0, process.has_guard);
        places.into_iter().for_each(|(address, length)| script.peek(address, length));
        trial.lay_out(true, |address, bytes| script.poke(address, bytes));
    }
    let most_routines = trials.iter().map(|trial| most_routines(trial.image.run.steps)).sum();
    script.fits()
        && script.run(process, runner, most_routines, &executable).is_ok_and(|bytes| {
            let mut rest = &bytes[..];
            trials.iter().all(|trial| trial.compare(&mut rest).is_none())
        })
}

/// A call that makes more calls of library routines than this is in an endless loop.
pub fn most_routines(steps: u64) -> u64 {
    1000 + 20 * steps
}
