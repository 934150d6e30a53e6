//! Compiles many subjects into one program, and has each function checked.

use std::path::Path;

use irfuzz_ir::{FloatKind, Module, interpret::Machine};
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Target, Worker, shell_words};

use crate::{
    Effort, FunctionVerdict, Mismatch, Result, Skip, Subject,
    platform::{Platform, RunnerKind, START},
    runtime::{self, Runtime, first_line},
    session::Session,
};

/// This many subjects share an object file. If LLVM fails on one, the work on those before it is lost.
const PER_OBJECT: usize = 16;

pub struct Executor {
    pub(crate) llvm: Llvm,
    pub(crate) target: Target,
    /// Has no instrumentation.
    pub(crate) worker: Worker,
    /// Compiles at another level, to tell a harness's faults from its callee's. It is started when it is first needed.
    pub(crate) reference: Option<Worker>,
    pub(crate) runtime: Runtime,
}

/// Some of the functions of one subject.
struct Part {
    subject: usize,
    functions: Vec<usize>,
    /// Keeps its symbols apart from those of the others. One that cannot be renamed has none, and a program to itself.
    prefix: String,
}

struct ObjectFile {
    parts: Vec<Part>,
    bytes: Vec<u8>,
}

/// The state of one call of `check`.
struct Check<'a> {
    subjects: &'a [Subject],
    verdicts: Vec<Vec<FunctionVerdict>>,
    /// The parts of each program that is still to be made.
    programs: Vec<Vec<Part>>,
}

impl Executor {
    /// The limits are LLVM's, for each object file.
    pub fn new(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        // An incomplete GlobalISel cannot select the calls and the loads of a harness.
        let mut target = Target { falls_back: true, ..target.clone() };
        let needed = Platform::of(&target.triple).and_then(|platform| platform.abi.option).map(String::from);
        target.options.extend(needed.filter(|option| !target.options.contains(option)));
        let runtime = Runtime::new(llvm, &target)?;
        let mut worker = Worker::start(llvm, &target, Instrumentation::Off)?;
        worker.limits = limits;
        let mut executor = Self { llvm: llvm.clone(), target, worker, reference: None, runtime };
        executor.learn_conventions().map(|()| executor)
    }

    /// Which registers LLVM uses to pass a library routine a 16-bit float differs among targets and versions.
    fn learn_conventions(&mut self) -> Result<()> {
        let samples = irfuzz_ir::parse(include_str!("conversions.ll")).expect("it is valid");
        let subjects: Vec<_> =
            samples.split().map(|it| Subject::new(it, 1, self.machine(), Effort::thorough(&samples))).collect();
        for (kind, verdicts) in
            [FloatKind::Half, FloatKind::Half, FloatKind::BFloat].into_iter().zip(self.check(&subjects)?)
        {
            use {FunctionVerdict::*, Skip::*};
            if let [Wrong(_) | Skipped(MissingRoutine(_) | DoesNotLink(_))] = verdicts[..] {
                self.runtime.pass_as_integer(kind);
            }
        }
        Ok(())
    }

    pub fn machine(&self) -> &Machine {
        &self.runtime.machine
    }

    /// Ends its processes until they are needed again.
    pub fn rest(&mut self) {
        self.worker.sleep();
        self.runtime.rest();
    }

    /// For each subject, a verdict on each function that it checks.
    pub fn check(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<FunctionVerdict>>> {
        let mut batch = Check { subjects, verdicts: Vec::new(), programs: vec![Vec::new()] };
        for (number, subject) in subjects.iter().enumerate() {
            let presumed = |runs: &Result<_, Skip>| {
                runs.as_ref().map_or_else(|skip| FunctionVerdict::Skipped(skip.clone()), |_| FunctionVerdict::Agrees(0))
            };
            batch.verdicts.push(subject.runs.iter().map(presumed).collect());
            let functions: Vec<_> = (0..subject.runs.len()).filter(|&it| subject.runs[it].is_ok()).collect();
            match (functions.is_empty(), subject.module().is_linkable()) {
                (true, _) => {}
                (_, true) => batch.programs[0].push(Part { subject: number, functions, prefix: format!("p{number}.") }),
                (_, false) => batch.programs.push(vec![Part { subject: number, functions, prefix: String::new() }]),
            }
        }
        while let Some(mut parts) = batch.programs.pop() {
            let mut objects = Vec::new();
            while !parts.is_empty() {
                objects.extend(self.compile(parts.split_off(parts.len().saturating_sub(PER_OBJECT)), &mut batch)?);
            }
            self.run(objects, &mut batch)?;
        }
        for (subject, verdicts) in subjects.iter().zip(&mut batch.verdicts) {
            for (function, verdict) in
                verdicts.iter_mut().enumerate().filter(|(_, it)| matches!(it, FunctionVerdict::Wrong(_)))
            {
                if let Some(mnemonic) = self.faulty_instruction(subject, function)? {
                    *verdict = FunctionVerdict::Skipped(Skip::EmulatorFault(mnemonic));
                }
            }
        }
        Ok(batch.verdicts)
    }

    /// An instruction in the subject's code that the emulator runs wrongly.
    fn faulty_instruction(&mut self, subject: &Subject, function: usize) -> Result<Option<String>> {
        let faults = &self.runtime.tools.faults;
        if faults.is_empty() {
            return Ok(None);
        }
        let assembly = runtime::compile(&mut self.worker, subject.harnessed(&[function]), Emit::Assembly)?;
        Ok(faults.first_in(&String::from_utf8_lossy(&assembly.unwrap_or_default())).map(String::from))
    }

    fn compile(&mut self, mut parts: Vec<Part>, batch: &mut Check) -> Result<Vec<ObjectFile>> {
        let module = |part: &Part| {
            let mut module = batch.subjects[part.subject].harnessed(&part.functions);
            if !part.prefix.is_empty() {
                module.add_prefix(&part.prefix);
            }
            module
        };
        let modules: Vec<_> = parts.iter().map(module).collect();
        if modules.is_empty() {
            return Ok(Vec::new());
        }
        let complaint = match runtime::compile(&mut self.worker, Module::link(&modules), Emit::Object)? {
            Ok(bytes) => return Ok(vec![ObjectFile { parts, bytes }]),
            Err(complaint) => complaint,
        };
        let is_named = |part: &Part| complaint.contains(&format!("function '@{}", part.prefix));
        match parts.iter().position(is_named).or((parts.len() == 1).then_some(0)) {
            Some(culprit) => {
                batch.give_up(parts.remove(culprit), Skip::DoesNotCompile(first_line(&complaint)));
                self.compile(parts, batch)
            }
            None => {
                let rest = parts.split_off(parts.len() / 2);
                Ok([self.compile(parts, batch)?, self.compile(rest, batch)?].into_iter().flatten().collect())
            }
        }
    }

    fn run(&mut self, mut objects: Vec<ObjectFile>, batch: &mut Check) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        match self.runtime.link(&objects.iter().map(|it| &it.bytes[..]).collect::<Vec<_>>())? {
            Ok(linked) => {
                let mut session = Session::new(&self.runtime, linked);
                for Part { subject, functions, prefix } in objects.iter().flat_map(|it| &it.parts) {
                    for &function in functions {
                        batch.verdicts[*subject][function] =
                            session.check(&batch.subjects[*subject], function, prefix)?;
                    }
                }
            }
            Err(_) if objects.len() > 1 => {
                let rest = objects.split_off(objects.len() / 2);
                [objects, rest].into_iter().try_for_each(|half| self.run(half, batch))?;
            }
            Err(complaint) => {
                let mut parts = objects.remove(0).parts;
                match parts.len() {
                    1 => batch.give_up(parts.remove(0), Skip::DoesNotLink(complaint)),
                    count => batch.programs.extend([parts.split_off(count / 2), parts]),
                }
            }
        }
        Ok(())
    }

    /// Whether a mismatch's reproducer fails too, as a program that a command could run.
    pub fn reproduces(&mut self, mismatch: &Mismatch) -> Result<bool> {
        let reproducer = mismatch.reproducer.as_deref().filter(|_| self.runtime.platform.runner != RunnerKind::Wasmi);
        let Some(mut module) = reproducer.and_then(|it| irfuzz_ir::parse(it).ok()) else {
            return Ok(false);
        };
        // The driver has the entry point.
        module.entities.retain(|entity| !entity.line.contains(START));
        let Ok(object) = runtime::compile(&mut self.worker, module, Emit::Object)? else { return Ok(false) };
        let Ok(linked) = self.runtime.link(&[&object])? else { return Ok(false) };
        Session::new(&self.runtime, linked).main_fails(mismatch.steps)
    }

    /// A line for a shell that builds and runs a reproducer with the `llc` on the path. It cannot link one that needs
    /// library routines.
    pub fn command(&self, _: &Mismatch, file: &str) -> String {
        self.command_in(Path::new(""), file)
    }

    /// Like `command`, with the `llc` of this directory.
    pub fn command_in(&self, directory: &Path, file: &str) -> String {
        let llc = shell_words(&[directory.join("llc")]);
        let options = shell_words(&Target { emit: Emit::Object, ..self.target.clone() }.llc_args());
        format!("{llc} {options} {file} -o program.o && {}", self.runtime.tools.link_and_run_command())
    }
}

impl Check<'_> {
    /// One function's harness must not cost the others their verdicts, so each half of them gets another try.
    fn give_up(&mut self, mut part: Part, skip: Skip) {
        match part.functions[..] {
            [only] => self.verdicts[part.subject][only] = FunctionVerdict::Skipped(skip),
            _ => {
                let functions = part.functions.split_off(part.functions.len() / 2);
                self.programs.extend([vec![Part { functions, prefix: part.prefix.clone(), ..part }], vec![part]]);
            }
        }
    }
}
