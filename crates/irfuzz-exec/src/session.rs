//! Puts the functions of one program through their runs.

use irfuzz_ir::interpret::Run;

use crate::{
    Caveat, FunctionVerdict, Mismatch, Result, Skip, Subject,
    executable::Executable,
    memory_image::MemoryImage,
    process::GuestProcess,
    reproducer::{self, Misbehaviour},
    stop::Stop,
    tools::Stepping,
    trial::{CallPath, Fault, RunTrial, all_agree, most_routines},
};

/// This many runs make a script. They must not take longer together than one call may.
const PER_SCRIPT: usize = 64;
/// A report lists this many of the values that a function found in memory.
const MOST_LISTED: usize = 24;
/// A fault is the emulator's if it comes and goes this often with the emulator's optimiser.
const STEPPING_ROUNDS: usize = 3;

/// One function of a subject, in a program.
#[derive(Clone, Copy)]
pub struct LinkedFunction<'a> {
    pub subject: &'a Subject,
    pub number: usize,
    /// The prefix of the subject's symbols.
    pub prefix: &'a str,
    /// The name of the harness that calls it through a pointer, if it has none of its own.
    pub shared_harness: Option<&'a str>,
}

pub struct Session<'a> {
    executable: Executable<'a>,
    /// The running program. It is dropped after anything has gone wrong, since its memory may be damaged.
    process: Option<GuestProcess>,
}

impl<'a> Session<'a> {
    pub fn new(executable: Executable<'a>) -> Self {
        Self { executable, process: None }
    }

    /// If the function is wrong, this also gives how it stopped.
    pub fn check(&mut self, checked: LinkedFunction) -> Result<(FunctionVerdict, Option<Stop>)> {
        let LinkedFunction { subject, number, prefix, shared_harness } = checked;
        let function = subject.function(number);
        let runs = subject.runs[number].as_deref().unwrap_or_default();
        let path = CallPath::find(self.executable, function, prefix, shared_harness);
        let trial =
            |run| RunTrial::new(self.executable, path?, prefix, MemoryImage::new(function, run, subject.machine()));
        let (sets, trials): (Vec<u32>, Vec<_>) = runs.iter().filter_map(|(set, run)| Some((set, trial(run)?))).unzip();
        let Some((place, fault)) = self.first_fault(&trials)? else {
            let unplaced = || FunctionVerdict::Skipped(Skip::DoesNotLink("its memory cannot be laid out".into()));
            let is_whole = !trials.is_empty() && trials.len() == runs.len();
            return Ok((if is_whole { FunctionVerdict::Agrees(trials.len()) } else { unplaced() }, None));
        };
        if let Some(skip) = fault.stop().and_then(Stop::skip) {
            return Ok((FunctionVerdict::Skipped(skip), None));
        }
        let caveat = self.evidence_against_emulator(&trials[place], &fault)?.map(Caveat::EmulatorFault);
        let mismatch = Mismatch { caveat, ..self.report(subject, number, sets[place], &trials[place].image, &fault) };
        Ok((FunctionVerdict::Wrong(mismatch.into()), if let Fault::Stopped(stop) = fault { Some(stop) } else { None }))
    }

    /// The first of the trials that goes wrong in a process that has run no other function.
    fn first_fault(&mut self, trials: &[RunTrial]) -> Result<Option<(usize, Fault)>> {
        let Some((first, rest)) = trials.split_first() else { return Ok(None) };
        let is_new = self.process.is_none();
        // The first is made alone, since a function that cannot be run at all would end two processes otherwise.
        if let Some(fault) = self.perform(first)? {
            let is_own =
                fault.stop().is_some_and(|it| matches!(it, Stop::IllegalInstruction(_)) || it.skip().is_some());
            if is_new || is_own {
                return Ok(Some((0, fault)));
            }
        }
        if let Some(process) = &mut self.process
            && rest.chunks(PER_SCRIPT).all(|chunk| all_agree(chunk, process, self.executable))
        {
            return Ok(None);
        }
        // All are made again, since the code may be wrong only with what an earlier call has left in a register.
        self.process = None;
        for (place, trial) in trials.iter().enumerate() {
            if let Some(fault) = self.perform(trial)? {
                return Ok(Some((place, fault)));
            }
        }
        Ok(None)
    }

    fn evidence_against_emulator(&mut self, trial: &RunTrial, fault: &Fault) -> Result<Option<String>> {
        match fault.stop() {
            _ if self.executable.runtime.tools.emulator.is_none() => return Ok(None),
            Some(stop) if stop.is_emulator_crash() => return Ok(Some(format!("it crashes with {stop}"))),
            Some(Stop::OutOfTime | Stop::IllegalInstruction(_)) => return Ok(None),
            _ => {}
        }
        for _ in 0..STEPPING_ROUNDS {
            let Ok(mut process) = self.executable.start(Stepping::On)? else { return Ok(None) };
            if trial.perform(&mut process, self.executable).is_some() || self.perform(trial)?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some("it is right when it translates one instruction at a time".into()))
    }

    fn perform(&mut self, trial: &RunTrial) -> Result<Option<Fault>> {
        let mut process =
            match self.process.take().map_or_else(|| self.executable.start(Stepping::Off), |it| Ok(Ok(it)))? {
                Ok(process) => process,
                Err(stop) => return Ok(Some(Fault::Stopped(stop))),
            };
        let fault = trial.perform(&mut process, self.executable);
        self.process = fault.is_none().then_some(process);
        Ok(fault)
    }

    fn report(&self, subject: &Subject, number: usize, set: u32, image: &MemoryImage, fault: &Fault) -> Mismatch {
        let ending = |stop: &Stop| ["how it ends".into(), "a return".into(), stop.to_string()];
        let (misbehaviour, description) = match fault {
            Fault::Differs(difference, description) => (Misbehaviour::Differs(*difference), description.clone()),
            Fault::Stopped(stop @ Stop::ClobberedCaller) => (Misbehaviour::ClobbersCaller, ending(stop)),
            Fault::Stopped(stop) => (Misbehaviour::DoesNotReturn, ending(stop)),
        };
        let reproducer = reproducer::build(subject, number, image, misbehaviour, self.executable.runtime.platform);
        Mismatch {
            arguments: image.run.arguments.iter().map(|it| image.run.show(it)).collect(),
            memory: inputs_of(image.run),
            routines: self.executable.linked.routines.clone(),
            reproducer: reproducer.map(|module| module.to_string()),
            set,
            steps: image.run.steps,
            ..subject.mismatch(number, description)
        }
    }

    /// Whether a reproducer's `main` crashes, hangs or gives other than zero.
    pub fn main_fails(&self, steps: u64) -> Result<bool> {
        let (Ok(mut process), Some(main)) = (self.executable.start(Stepping::Off)?, self.executable.address_of("main"))
        else {
            return Ok(false);
        };
        let outcome = process.call_for_status(main, 0, most_routines(steps), &self.executable);
        Ok(outcome.unwrap_or_else(|stop| stop.skip().is_none()))
    }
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
