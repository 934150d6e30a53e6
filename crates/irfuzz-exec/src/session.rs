//! Puts the functions of one program through their runs.

use irfuzz_ir::{Symbol, interpret::Run};

use crate::{
    Basis, FunctionVerdict, Mismatch, Result, Skip, Subject,
    executable::Executable,
    harness::harness_name,
    memory_image::{Difference, MemoryImage},
    process::GuestProcess,
    reproducer::{self, Misbehaviour},
    stop::Stop,
    tools::Stepping,
};

/// As in `driver.ll`.
const ARENA_SIZE: u64 = 32 << 20;
/// A report lists this many of the values that a function found in memory.
const MOST_LISTED: usize = 24;
/// A fault is the emulator's if it comes and goes this often with the emulator's optimiser.
const STEPPING_ROUNDS: usize = 3;

pub struct Session<'a> {
    executable: Executable<'a>,
    /// There is none after anything has gone wrong, since that may have damaged its memory.
    process: Option<GuestProcess>,
}

/// One run, with the addresses of its harness and its objects.
#[derive(Clone, Copy)]
struct Trial<'a> {
    image: &'a MemoryImage<'a>,
    harness: u64,
    addresses: &'a [Option<u64>],
}

/// How a run went wrong.
enum Fault {
    Differs(Difference, [String; 3]),
    Stopped(Stop),
}

impl<'a> Session<'a> {
    pub fn new(executable: Executable<'a>) -> Self {
        Self { executable, process: None }
    }

    /// Checks a definition of a subject whose symbols have the prefix.
    pub fn check(&mut self, subject: &Subject, number: usize, prefix: &str) -> Result<FunctionVerdict> {
        let function = subject.function(number);
        let mut agreed = 0;
        for (set, run) in subject.runs[number].iter().flatten() {
            let image = MemoryImage::new(function, run, subject.machine());
            let of_symbol =
                |name: &Symbol| self.executable.address_of(name.with_prefix(prefix).as_str().trim_matches('"'));
            let arena = self.executable.address_of("irfuzz.arena").map_or(0..0, |start| start..start + ARENA_SIZE);
            let (Some(harness), Some(addresses)) =
                (of_symbol(&harness_name(&function.name)), image.addresses(arena, of_symbol))
            else {
                continue;
            };
            let is_used = self.process.is_some();
            let trial = Trial { image: &image, harness, addresses: &addresses };
            let mut fault = self.perform(trial)?;
            // An earlier function may be to blame.
            if is_used && fault.as_ref().is_some_and(|it| it.excuse().is_none()) {
                fault = self.perform(trial)?;
            }
            match fault.map(|fault| (fault.excuse(), fault)) {
                None => agreed += 1,
                Some((Some(skip), _)) if agreed == 0 => return Ok(FunctionVerdict::Skipped(skip)),
                Some((Some(_), _)) => break,
                Some((None, fault)) if self.is_emulators_fault(trial, &fault)? => {
                    let evidence = "it is right when it translates one instruction at a time";
                    return Ok(FunctionVerdict::Skipped(Skip::EmulatorFault(evidence.into())));
                }
                Some((None, fault)) => {
                    return Ok(FunctionVerdict::Wrong(self.report(subject, number, *set, &image, fault).into()));
                }
            }
        }
        Ok(if agreed > 0 {
            FunctionVerdict::Agrees(agreed)
        } else {
            FunctionVerdict::Skipped(Skip::DoesNotLink("its memory cannot be laid out".into()))
        })
    }

    fn is_emulators_fault(&mut self, trial: Trial, fault: &Fault) -> Result<bool> {
        if !self.executable.runtime.tools.is_emulated() || matches!(fault, Fault::Stopped(Stop::OutOfTime)) {
            return Ok(false);
        }
        for _ in 0..STEPPING_ROUNDS {
            self.process = self.executable.start(Stepping::On)?.ok();
            let is_right_in_steps = self.process.is_some() && self.perform(trial)?.is_none();
            self.process = None;
            if !is_right_in_steps || self.perform(trial)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn perform(&mut self, Trial { image, harness, addresses }: Trial) -> Result<Option<Fault>> {
        let mut process =
            match self.process.take().map_or_else(|| self.executable.start(Stepping::Off), |it| Ok(Ok(it)))? {
                Ok(process) => process,
                Err(stop) => return Ok(Some(Fault::Stopped(stop))),
            };
        let places = image
            .patches
            .iter()
            .map(|it| (addresses[it.object].unwrap_or(0).wrapping_add_signed(it.start), it.before.len()));
        let places: Vec<_> = places.collect();
        let lay_out = |process: &mut GuestProcess, is_preset: bool| {
            for (patch, (address, _)) in
                image.patches.iter().zip(&places).filter(|(patch, _)| patch.is_preset == is_preset)
            {
                let bytes: Vec<_> =
                    patch.before.iter().map(|&byte| image.realise(byte, addresses).unwrap_or(0)).collect();
                process.poke(*address, &bytes);
            }
        };
        lay_out(&mut process, false);
        let called = process.call(harness, places[0].0, most_routines(image.run.steps), &self.executable);
        let bytes = match called.and_then(|()| process.peek(&places)) {
            Ok(bytes) => bytes,
            Err(stop) => return Ok(Some(Fault::Stopped(self.executable.blame(stop)))),
        };
        let mut rest = &bytes[..];
        let actual: Vec<_> = places.iter().filter_map(|(_, length)| rest.split_off(..*length)).collect();
        if let Some(difference) = image.compare(&actual, addresses) {
            return Ok(Some(Fault::Differs(
                difference,
                image.describe(difference, actual[difference.patch], addresses),
            )));
        }
        // The next run must find the initialisers as they were.
        lay_out(&mut process, true);
        self.process = Some(process);
        Ok(None)
    }

    fn report(&self, subject: &Subject, number: usize, set: u32, image: &MemoryImage, fault: Fault) -> Mismatch {
        let ending = |stop: Stop| ["how it ends".into(), "a return".into(), stop.to_string()];
        let (misbehaviour, [place, expected, actual]) = match fault {
            Fault::Differs(difference, description) => (Misbehaviour::Differs(difference), description),
            Fault::Stopped(stop @ Stop::ClobberedCaller) => (Misbehaviour::ClobbersCaller, ending(stop)),
            Fault::Stopped(stop) => (Misbehaviour::DoesNotReturn, ending(stop)),
        };
        let reproducer = reproducer::build(subject, number, image, misbehaviour, self.executable.runtime.platform);
        Mismatch {
            function: subject.function(number).name.to_string(),
            arguments: image.run.arguments.iter().map(|it| image.run.show(it)).collect(),
            memory: inputs_of(image.run),
            routines: self.executable.linked.routines.clone(),
            basis: Basis::Interpreter,
            vscale: None,
            reproducer: reproducer.map(|module| module.to_string()),
            place,
            expected,
            actual,
            set,
            steps: image.run.steps,
        }
    }

    /// Whether a reproducer's `main` crashes, hangs or gives other than zero.
    pub fn main_fails(&self, steps: u64) -> Result<bool> {
        let (Ok(mut process), Some(main)) = (self.executable.start(Stepping::Off)?, self.executable.address_of("main"))
        else {
            return Ok(false);
        };
        let outcome = process.call_main(main, most_routines(steps), &self.executable);
        Ok(outcome.unwrap_or_else(|stop| self.executable.blame(stop).excuse().is_none()))
    }
}

impl Fault {
    /// Why it need not be the compiler's.
    fn excuse(&self) -> Option<Skip> {
        let Self::Stopped(stop) = self else { return None };
        stop.excuse()
    }
}

/// A call that makes more calls of library routines than this is in an endless loop.
fn most_routines(steps: u64) -> u64 {
    1000 + 20 * steps
}

fn inputs_of(run: &Run) -> Vec<String> {
    let listed = run
        .inputs
        .iter()
        .take(MOST_LISTED)
        .map(|(place, value)| format!("{} = {}", run.show_pointer(*place), run.show(value)));
    listed
        .chain((run.inputs.len() > MOST_LISTED).then(|| format!("and {} more", run.inputs.len() - MOST_LISTED)))
        .collect()
}
