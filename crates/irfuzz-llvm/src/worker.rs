//! The campaign's handle on a worker process.

use std::{cell::RefCell, rc::Rc, time::Duration};

use irfuzz_probe::Detour;
use serde_bytes::ByteBuf;

use crate::{
    Backend, Clock, Compilation, Coverage, Disassembled, Emit, Ending, Instrumentation, IntrinsicNames, Limits,
    LlcOption, Llvm, OptLevel, Outcome, Processors, RegisteredTarget, Surveys, Target, Version, WorkerError,
    outputs::Outputs,
    process::WorkerProcess,
    protocol::{Answer, Greeting, Job, Request, Welcome},
};

const ATTEMPTS: usize = 5;
/// What the work clock is charged for the death of a child and the next fork.
const FAILURE_TIME: Duration = Duration::from_millis(5);

/// A process that holds LLVM, set up for one target.
pub struct Worker {
    connection: Rc<RefCell<Connection>>,
    /// Which of the workers on that connection it is.
    number: usize,
    emit: Emit,
    backend: Backend,
    pub surveys: Surveys,
    /// The rearmed blocks that LLVM enters only while it sets the target up, such as a constructor's.
    pub set_up_blocks: Vec<u32>,
    pub limits: Limits,
    /// What LLVM does otherwise in each compilation.
    pub detours: Vec<Detour>,
}

struct Connection {
    llvm: Llvm,
    greeting: Greeting,
    /// The process is ended while its workers sleep.
    process: Option<WorkerProcess>,
    /// How many workers have been made by [`Worker::share`].
    sharers: usize,
    outputs: Outputs,
}

impl Worker {
    /// The worker ends with the thread that starts it.
    pub fn start(llvm: &Llvm, target: &Target, instrumentation: Instrumentation) -> Result<Self, WorkerError> {
        Self::start_rearming(llvm, target, instrumentation, &[])
    }

    /// Like `start`. The trace of each function has those of these blocks that it enters, even if they are not new.
    pub fn start_rearming(
        llvm: &Llvm,
        target: &Target,
        instrumentation: Instrumentation,
        blocks: &[u32],
    ) -> Result<Self, WorkerError> {
        let Some(omissions) = &llvm.omissions else {
            return Self::start_exactly(llvm, target, instrumentation, blocks);
        };
        loop {
            let (target, _) = omissions.apply(target);
            match Self::start_exactly(llvm, &target, instrumentation, blocks) {
                Err(WorkerError::Setup(error)) if omissions.learn(&target, &error) => {}
                started => return started,
            }
        }
    }

    fn start_exactly(
        llvm: &Llvm,
        target: &Target,
        instrumentation: Instrumentation,
        blocks: &[u32],
    ) -> Result<Self, WorkerError> {
        let greeting = |checked| Greeting::Serve {
            files: llvm.files.clone(),
            checked,
            target: target.clone().into(),
            instrumentation,
            rearmed: blocks.into(),
        };
        let (process, Welcome { backend, surveys, checked, set_up_blocks }) =
            retry_if_lost(|| WorkerProcess::start(llvm, &greeting(llvm.checked.get().cloned())))?;
        let greeting = greeting(Some(llvm.checked.get_or_init(|| checked).clone()));
        let connection = Connection {
            llvm: llvm.clone(),
            greeting,
            process: Some(process),
            sharers: 0,
            outputs: Outputs::default(),
        };
        Ok(Self {
            connection: Rc::new(RefCell::new(connection)),
            number: 0,
            emit: target.emit,
            backend,
            surveys,
            set_up_blocks,
            limits: Limits::default(),
            detours: Vec::new(),
        })
    }

    /// Another worker on the same process, whose `compile` has this kind of output. What one of them has compiled, the
    /// others get without compiling, and so without coverage.
    pub fn share(&self, emit: Emit) -> Self {
        self.connection.borrow_mut().sharers += 1;
        Self {
            connection: Rc::clone(&self.connection),
            number: self.connection.borrow().sharers,
            emit,
            backend: self.backend.clone(),
            surveys: Surveys::default(),
            set_up_blocks: Vec::new(),
            limits: self.limits,
            detours: Vec::new(),
        }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Ends the process until the next job. The new one reports all coverage afresh.
    pub fn sleep(&mut self) {
        self.connection.borrow_mut().process = None;
    }

    /// Has the next job done by a new child, which has nothing left over from other inputs.
    pub fn renew(&mut self) -> Result<(), WorkerError> {
        self.connection.borrow_mut().outputs = Outputs::default();
        let is_awake = self.connection.borrow().process.is_some();
        if is_awake { self.run(Job::Renew).map(drop) } else { Ok(()) }
    }

    /// Parses, verifies and compiles text or bitcode.
    pub fn compile(&mut self, input: &[u8]) -> Result<Compilation, WorkerError> {
        let Compilation { outcome, coverage } = self.compile_to(input, self.emit)?;
        Ok(Compilation { outcome: outcome.map(drop), coverage })
    }

    /// Like `compile`, with this kind of output, which it gives.
    pub fn compile_to(&mut self, input: &[u8], emit: Emit) -> Result<Compilation<Vec<u8>>, WorkerError> {
        if !self.detours.is_empty() {
            let outcome = self.bytes_of(Job::CompileWithDetours(ByteBuf::from(input), emit, self.detours.clone()))?;
            return Ok(Compilation { outcome, coverage: Coverage::default() });
        }
        let is_shared = self.connection.borrow().sharers > 0;
        if is_shared && let Some(output) = self.connection.borrow_mut().outputs.take(input, emit, self.number) {
            return Ok(Compilation { outcome: Outcome::Done(output), coverage: Coverage::default() });
        }
        let Compilation { outcome, coverage } = self.run(Job::Compile(ByteBuf::from(input), emit))?;
        let outcome = outcome.map(Answer::into_bytes);
        if is_shared && let Outcome::Done(output) = &outcome {
            self.connection.borrow_mut().outputs.keep(input, emit, self.number, output);
        }
        Ok(Compilation { outcome, coverage })
    }

    /// Like `compile`, with the CPU and the features of another target for the functions that name none.
    pub fn compile_for(&mut self, input: &[u8], other: &Target) -> Result<Compilation, WorkerError> {
        let job = Job::CompileFor(ByteBuf::from(input), self.emit, other.cpu.clone(), other.features.join(","));
        let Compilation { outcome, coverage } = self.run(job)?;
        Ok(Compilation { outcome: outcome.map(drop), coverage })
    }

    /// Not every backend can write objects, or read assembly.
    pub fn can_emit(&mut self, emit: Emit) -> Result<bool, WorkerError> {
        Ok(matches!(self.compile_to(crate::server::EMPTY.as_bytes(), emit)?.outcome, Outcome::Done(_)))
    }

    /// Only parses and verifies.
    pub fn verify(&mut self, input: &[u8]) -> Result<Outcome, WorkerError> {
        Ok(self.run(Job::Verify(ByteBuf::from(input)))?.outcome.map(drop))
    }

    /// Turns text or bitcode of any age into the text that this LLVM prints, without debug information.
    pub fn upgrade(&mut self, input: &[u8]) -> Result<Outcome<String>, WorkerError> {
        Ok(self.run(Job::Upgrade(ByteBuf::from(input)))?.outcome.map(|answer| match answer {
            Answer::Text(text) => text,
            _ => unreachable!("an upgrade is answered with text"),
        }))
    }

    /// Turns text into bitcode.
    pub fn encode(&mut self, input: &[u8]) -> Result<Outcome<Vec<u8>>, WorkerError> {
        self.bytes_of(Job::Encode(ByteBuf::from(input)))
    }

    /// Compiles, and gives the object or the assembly.
    pub fn emit(&mut self, input: &[u8], emit: Emit) -> Result<Outcome<Vec<u8>>, WorkerError> {
        Ok(self.compile_to(input, emit)?.outcome)
    }

    /// Like `emit`, in a process that has done no ordinary job. Some backends number their labels across the modules of a
    /// process.
    pub fn emit_alone(&mut self, input: &[u8], emit: Emit) -> Result<Outcome<Vec<u8>>, WorkerError> {
        if !self.detours.is_empty() {
            return self.emit(input, emit);
        }
        Ok(self.emit_with_options(input, emit, &[])?.map(|(output, _)| output))
    }

    /// What compiling an input reaches beyond all that `compile` has reached, whatever other traces had.
    pub fn trace(&mut self, input: &[u8]) -> Result<Coverage, WorkerError> {
        Ok(self.run(Job::Trace(ByteBuf::from(input), self.emit))?.coverage)
    }

    /// The address of each block in the image. A worker without instrumentation knows none.
    pub fn block_starts(&mut self) -> Result<Vec<u32>, WorkerError> {
        match self.run(Job::ListBlocks)?.outcome {
            Outcome::Done(Answer::Addresses(starts)) => Ok(starts),
            _ => Err(WorkerError::Query("it cannot list its blocks".into())),
        }
    }

    /// Like `emit`, in a new process whose heap has first been shuffled. Each seed gives LLVM's objects other
    /// addresses.
    pub fn emit_on_shuffled_heap(
        &mut self,
        input: &[u8],
        emit: Emit,
        seed: u64,
    ) -> Result<Outcome<Vec<u8>>, WorkerError> {
        self.bytes_of(Job::EmitOnShuffledHeap(ByteBuf::from(input), emit, seed))
    }

    /// Like `emit`, in a new process that has more of the library's options, such as `-opt-bisect-limit`. It also gives
    /// what LLVM printed. An option that this LLVM lacks is ignored.
    pub fn emit_with_options(
        &mut self,
        input: &[u8],
        emit: Emit,
        options: &[String],
    ) -> Result<Outcome<(Vec<u8>, String)>, WorkerError> {
        let job = Job::EmitWithOptions(ByteBuf::from(input), emit, options.into());
        Ok(self.run(job)?.outcome.map(|answer| match answer {
            Answer::BytesAndLog(bytes, log) => (bytes.into_vec(), log),
            _ => unreachable!("the job is answered with bytes and a log"),
        }))
    }

    /// Turns assembly into an object.
    pub fn assemble(&mut self, assembly: &[u8]) -> Result<Outcome<Vec<u8>>, WorkerError> {
        self.bytes_of(Job::Assemble(ByteBuf::from(assembly)))
    }

    /// The instructions of each piece of machine code, up to the first bytes that are none. Gives `None` if this
    /// LLVM has no disassembler for the target.
    pub fn disassemble(&mut self, pieces: &[&[u8]]) -> Result<Outcome<Option<Vec<Vec<Disassembled>>>>, WorkerError> {
        let job = Job::Disassemble(pieces.iter().copied().map(ByteBuf::from).collect(), None);
        Ok(self.run(job)?.outcome.map(|answer| if let Answer::Instructions(all) = answer { Some(all) } else { None }))
    }

    /// Like `disassemble`, for another CPU and features than the target's. It also gives nothing if LLVM fails.
    pub fn disassemble_for(
        &mut self,
        pieces: &[&[u8]],
        cpu: &str,
        features: &str,
    ) -> Result<Option<Vec<Vec<Disassembled>>>, WorkerError> {
        let job = Job::Disassemble(
            pieces.iter().copied().map(ByteBuf::from).collect(),
            Some([cpu, features].map(String::from)),
        );
        Ok(if let Outcome::Done(Answer::Instructions(all)) = self.run(job)?.outcome { Some(all) } else { None })
    }

    /// The backend's features among `names` that this CPU and these features imply, if this LLVM tells.
    pub fn enabled_features(
        &mut self,
        names: &[String],
        cpu: &str,
        features: &str,
    ) -> Result<Option<Vec<String>>, WorkerError> {
        let job = Job::FindEnabledFeatures(names.into(), cpu.into(), features.into());
        Ok(if let Outcome::Done(Answer::Names(enabled)) = self.run(job)?.outcome { Some(enabled) } else { None })
    }

    /// The text that LLVM's optimiser leaves for this target. Gives `None` if the library has no optimiser.
    pub fn optimise(&mut self, input: &[u8], level: OptLevel) -> Result<Outcome<Option<String>>, WorkerError> {
        let job = Job::Optimise(ByteBuf::from(input), level);
        Ok(self.run(job)?.outcome.map(|answer| if let Answer::Text(text) = answer { Some(text) } else { None }))
    }

    fn bytes_of(&mut self, job: Job) -> Result<Outcome<Vec<u8>>, WorkerError> {
        Ok(self.run(job)?.outcome.map(Answer::into_bytes))
    }

    pub fn intrinsic_names(&mut self) -> Result<IntrinsicNames, WorkerError> {
        match self.run(Job::NameIntrinsics)?.outcome {
            Outcome::Done(Answer::IntrinsicNames(names)) => Ok(names),
            Outcome::Failed(failure) => {
                Err(WorkerError::Query(format!("listing intrinsics ended with {}", failure.ending)))
            }
            _ => unreachable!("the job is answered with names"),
        }
    }

    /// The signatures of those of the named intrinsics that this LLVM has. One that LLVM dies on is left out.
    pub fn intrinsics(&mut self, names: Vec<String>) -> Result<Vec<irfuzz_ir::Intrinsic>, WorkerError> {
        let mut described = Vec::new();
        let mut pending = vec![&names[..]];
        while let Some(part) = pending.pop() {
            match self.run(Job::DescribeIntrinsics(part.to_vec()))?.outcome {
                Outcome::Done(Answer::Intrinsics(intrinsics)) => described.extend(intrinsics),
                _ if part.len() > 1 => pending.extend(part.chunks(part.len().div_ceil(2)).rev()),
                _ => {}
            }
        }
        Ok(described)
    }

    /// The names that this LLVM would take for ordinary functions.
    pub fn unknown_intrinsics(&mut self, names: Vec<String>) -> Result<Vec<String>, WorkerError> {
        match self.run(Job::FindUnknownIntrinsics(names))?.outcome {
            Outcome::Done(Answer::Names(names)) => Ok(names),
            _ => Err(WorkerError::Query("it cannot look up intrinsics".into())),
        }
    }

    pub fn processors(&mut self) -> Result<Processors, WorkerError> {
        match self.run(Job::PrintProcessors)?.outcome {
            Outcome::Failed(exit) => Ok(Processors::parse(&exit.message)),
            _ => unreachable!("the job ends its process"),
        }
    }

    /// What irfuzz wrote for another LLVM may be in a syntax that this one cannot read, so it gets a second try.
    fn run(&mut self, job: Job) -> Result<Compilation<Answer>, WorkerError> {
        let mut request = Request { job, limits: self.limits };
        let run = self.connection.borrow_mut().ask(&request)?;
        if let (
            Outcome::Invalid(_),
            Job::Compile(input, _)
            | Job::CompileFor(input, ..)
            | Job::EmitOnShuffledHeap(input, ..)
            | Job::EmitWithOptions(input, ..)
            | Job::CompileWithDetours(input, ..)
            | Job::Trace(input, _)
            | Job::Upgrade(input),
        ) = (&run.outcome, &mut request.job)
            && let Some(text) = str::from_utf8(input).ok().and_then(|text| self.backend.syntax.translate(text))
        {
            *input = text.into_bytes().into();
            return self.connection.borrow_mut().ask(&request);
        }
        Ok(run)
    }
}

impl Connection {
    /// A process that someone killed is replaced, like one that sleeps.
    fn ask(&mut self, request: &Request) -> Result<Compilation<Answer>, WorkerError> {
        retry_if_lost(|| {
            let mut process = match self.process.take() {
                Some(process) => process,
                None => WorkerProcess::start::<Welcome>(&self.llvm, &self.greeting)?.0,
            };
            let run: Compilation<Answer> = process.ask(request)?;
            if let Outcome::Failed(log) = &run.outcome {
                Clock::charge(if log.ending == Ending::OutOfTime { request.limits.time } else { FAILURE_TIME });
                // A process crashes when its library is written over.
                self.llvm.check_unchanged()?;
            }
            self.process = Some(process);
            Ok(run)
        })
    }
}

/// Tries again when a process is lost, since the kernel or the user may have killed it.
fn retry_if_lost<T>(mut attempt: impl FnMut() -> Result<T, WorkerError>) -> Result<T, WorkerError> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(WorkerError::Lost(_)) => {}
            result => return result,
        }
    }
    attempt()
}

/// The version of an LLVM, and what it can compile for.
pub fn architectures(llvm: &Llvm) -> Result<(Version, Vec<RegisteredTarget>), WorkerError> {
    Ok(WorkerProcess::start(llvm, &Greeting::List(llvm.files.clone()))?.1)
}

/// The options that an LLVM shows in `-help-hidden`.
pub fn llc_options(llvm: &Llvm) -> Result<Vec<LlcOption>, WorkerError> {
    Ok(WorkerProcess::start(llvm, &Greeting::ListOptions(llvm.files.clone()))?.1)
}
