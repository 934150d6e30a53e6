//! Puts the functions of one program through their runs.

use irfuzz_ir::interpret::Run;

use crate::{
    Basis, Caveat, FunctionVerdict, Mismatch, Result, Skip, Subject,
    executable::Executable,
    memory_image::MemoryImage,
    process::GuestProcess,
    reproducer::{self, Misbehaviour},
    stop::Stop,
    tools::Stepping,
    trial::{Fault, RunTrial, all_agree, most_routines},
};

/// This many runs make a script. They must not take longer together than one call may.
const PER_SCRIPT: usize = 64;
/// A report lists this many of the values that a function found in memory.
const MOST_LISTED: usize = 24;
/// A fault is the emulator's if it comes and goes this often with the emulator's optimiser.
const STEPPING_ROUNDS: usize = 3;

pub struct Session<'a> {
    executable: Executable<'a>,
    /// There is none after anything has gone wrong, since that may have damaged its memory.
    process: Option<GuestProcess>,
}

impl<'a> Session<'a> {
    pub fn new(executable: Executable<'a>) -> Self {
        Self { executable, process: None }
    }

    /// Checks a definition of a subject whose symbols have the prefix.
    pub fn check(&mut self, subject: &Subject, number: usize, prefix: &str) -> Result<FunctionVerdict> {
        let function = subject.function(number);
        let executable = self.executable;
        let trial = |run| RunTrial::new(executable, function, prefix, run, subject.machine());
        let (sets, trials): (Vec<u32>, Vec<_>) =
            subject.runs[number].iter().flatten().filter_map(|(set, run)| Some((set, trial(run)?))).unzip();
        // The first run is made alone, since a function that cannot be run at all would end two processes otherwise.
        let mut is_quick = false;
        let mut agreed = 0;
        while let Some(trial) = trials.get(agreed) {
            if let Some(process) = self.process.as_mut().filter(|_| is_quick) {
                let chunk = &trials[agreed..trials.len().min(agreed + PER_SCRIPT)];
                is_quick = all_agree(chunk, process, executable);
                if is_quick {
                    agreed += chunk.len();
                } else {
                    self.process = None;
                }
                continue;
            }
            let is_used = self.process.is_some();
            let mut fault = self.perform(trial)?;
            // An earlier function may be to blame.
            if is_used && fault.as_ref().is_some_and(|it| it.excuse().is_none()) {
                fault = self.perform(trial)?;
            }
            match fault.map(|fault| (fault.excuse(), fault)) {
                None => agreed += 1,
                Some((Some(skip), _)) => return Ok(FunctionVerdict::Skipped(skip)),
                Some((None, fault)) => {
                    let evidence = "it is right when it translates one instruction at a time";
                    let caveat =
                        self.is_emulators_fault(trial, &fault)?.then(|| Caveat::EmulatorFault(evidence.into()));
                    let mismatch = self.report(subject, number, sets[agreed], &trial.image, fault);
                    return Ok(FunctionVerdict::Wrong(Mismatch { caveat, ..mismatch }.into()));
                }
            }
            is_quick = agreed == 1;
        }
        Ok(if agreed > 0 {
            FunctionVerdict::Agrees(agreed)
        } else {
            FunctionVerdict::Skipped(Skip::DoesNotLink("its memory cannot be laid out".into()))
        })
    }

    fn is_emulators_fault(&mut self, trial: &RunTrial, fault: &Fault) -> Result<bool> {
        if !self.executable.runtime.tools.is_emulated() || matches!(fault, Fault::Stopped(Stop::OutOfTime)) {
            return Ok(false);
        }
        for _ in 0..STEPPING_ROUNDS {
            let Ok(mut process) = self.executable.start(Stepping::On)? else { return Ok(false) };
            if trial.perform(&mut process, self.executable).is_some() || self.perform(trial)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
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
            caveat: None,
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
        let outcome = process.call_for_status(main, 0, most_routines(steps), &self.executable);
        Ok(outcome.unwrap_or_else(|stop| self.executable.blame(stop).excuse().is_none()))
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
