//! What every program for one target is made of and run with: the driver, the stubs of library routines, the tools.

use std::{collections::HashMap, env, fs, io};

use irfuzz_ir::{Constant, DataLayout, FloatKind, Module, Type, interpret::Machine};
use irfuzz_llvm::{Emit, GuardedDirectory, Instrumentation, Llvm, Outcome, Target, Worker};

use crate::{
    Error, Result, atomics,
    library::{self, LibraryCall},
    platform::{Platform, RunnerKind, SystemCalls},
    process::{GuestProcess, Values},
    stop::Stop,
    symbols::Symbols,
    tools::{LinkerOutput, Tools},
    traps::Trap,
};

/// The linker defines these.
const GIVEN: [&str; 5] = ["_GLOBAL_OFFSET_TABLE_", ".TOC.", "_gp_disp", "__gnu_local_gp", "__global_pointer$"];

/// The name of the file that the linker writes.
const EXECUTABLE: &str = "program";
/// A link is tried this often if its directory is removed under it.
const LINK_ATTEMPTS: usize = 3;

/// Every object of a program must agree on these.
const ABI_OPTIONS: [&str; 4] = ["-target-abi=", "-float-abi=", "-meabi=", "-hexagon-small-data-threshold="];

/// Whether an option of `llc` lets the code assume something that the interpreter or the emulator does not.
fn changes_results(option: &str) -> bool {
    let is_our_length = option.starts_with("-aarch64-sve-vector-bits-") && option.ends_with("=256");
    let loosens = ["fp-math", "-fp-contract=fast", "-limit-float-precision", "vector-bits"];
    loosens.iter().any(|part| option.contains(part)) && !is_our_length
}

pub struct Runtime {
    pub platform: &'static Platform,
    pub machine: Machine,
    pub tools: Tools,
    pub trap: Trap,
    /// It is left out if it needs an instruction that the emulator lacks.
    has_guard: bool,
    /// Compiles for the target's CPU and ABI with the default options, whatever is being tested.
    helper: Worker,
    directory: GuardedDirectory,
    driver: Vec<u8>,
    /// What the driver defines.
    provided: HashMap<String, u64>,
    /// The library routines that have a stub, which numbers them from 1.
    routines: Vec<RoutineStub>,
    /// The 16-bit formats that routines take and give in integer registers.
    as_integers: Vec<FloatKind>,
}

struct RoutineStub {
    name: String,
    /// There is none if the stub does the work itself, or irfuzz lacks the routine.
    call: Option<LibraryCall>,
    object: Vec<u8>,
}

/// The program that was linked last.
pub struct Linked {
    pub program: Vec<u8>,
    pub addresses: HashMap<String, u64>,
    /// What it needs of a library.
    pub routines: Vec<String>,
}

/// Gives LLVM's complaint if it fails.
pub fn compile(worker: &mut Worker, module: Module, emit: Emit) -> Result<Result<Vec<u8>, String>> {
    let module = Module { syntax: worker.backend().syntax, ..module };
    Ok(match worker.emit(module.to_string().as_bytes(), emit)? {
        Outcome::Done(bytes) => Ok(bytes),
        Outcome::Invalid(message) => Err(message),
        Outcome::Failed(failure) => Err(format!("{}{}", failure.message, failure.ending)),
    })
}

pub fn first_line(message: &str) -> String {
    message.lines().next().unwrap_or_default().into()
}

impl Runtime {
    pub fn new(llvm: &Llvm, target: &Target) -> Result<Self> {
        let Target { triple, cpu, features, mut options, .. } = target.clone();
        if let Some(option) = options.iter().find(|option| changes_results(option)) {
            let cause = format!("`{option}` changes what the code may compute");
            return Err(Error::Unusable { target: target.to_string(), cause });
        }
        options.retain(|option| ABI_OPTIONS.iter().any(|name| option.starts_with(name)));
        let plain = Target { triple, cpu, features, options, ..Target::default() };
        let helper = Worker::start(llvm, &plain, Instrumentation::Off)?;
        let backend = helper.backend();
        let platform = Platform::of(&backend.triple).ok_or_else(|| Error::Platform(target.triple.clone()))?;
        let layout = DataLayout::new(&backend.data_layout);
        let mut runtime = Self {
            tools: Tools::find(platform, llvm.worker_program(), layout.pointer_bits(Default::default()) == 64)?,
            machine: Machine { has_denormals: platform.has_denormals, ..Machine::new(layout) },
            trap: Trap::default(),
            has_guard: true,
            directory: GuardedDirectory::new(&env::temp_dir())?,
            driver: Vec::new(),
            provided: HashMap::new(),
            routines: Vec::new(),
            as_integers: Vec::new(),
            platform,
            helper,
        };
        let outcome = runtime.set_up()?;
        outcome
            .map(|()| runtime)
            .map_err(|cause| Error::Unusable { target: target.to_string(), cause: first_line(&cause) })
    }

    fn set_up(&mut self) -> Result<Result<(), String>> {
        let sources = [include_str!("probe.ll"), concat!(include_str!("driver.ll"), include_str!("guard.ll"))];
        let [probe, mut driver] = sources.map(|it| irfuzz_ir::parse(it).expect("it is valid"));
        self.platform.add_start(&mut driver, "irfuzz_main");
        self.platform.add_system_call(&mut driver);
        let SystemCalls { read, write, sigaction } = self.platform.calls;
        for (name, number) in [("irfuzz.read", read), ("irfuzz.write", write), ("irfuzz.sigaction", sigaction)] {
            let global = driver.globals.iter_mut().find(|it| it.name.as_str() == name).expect("the driver has it");
            global.initialiser = Some(Constant::int(&Type::I32, number));
        }
        self.trap = Trap::of_probe(&self.build(probe.clone(), Emit::Object)?.unwrap_or_default());
        let (assembly, driver) = match (self.build(probe, Emit::Assembly)?, self.build(driver, Emit::Object)?) {
            (Ok(assembly), Ok(driver)) => (String::from_utf8_lossy(&assembly).into_owned(), driver),
            (Err(complaint), _) | (_, Err(complaint)) => return Ok(Err(complaint)),
        };
        if assembly.contains(".opd") {
            return Ok(Err("lld cannot link PowerPC's ELFv1 ABI; add -target-abi=elfv2".into()));
        }
        let lengths = assembly.split("zvl").skip(1).filter_map(|rest| rest.split_once('b')?.0.parse().ok());
        let vector_bits = lengths.fold(128u32, u32::max);
        self.machine.vscale = if self.platform.name.starts_with("riscv") { vector_bits / 64 } else { 2 };
        self.machine.rounds_each_step = !(self.platform.is_x86() && assembly.contains("fadd"));
        self.provided = Symbols::of(&driver).defined;
        self.driver = driver;
        let idle = match self.link(&[])? {
            Ok(linked) => linked.addresses.get("irfuzz.idle").copied().unwrap_or_default(),
            Err(complaint) => return Ok(Err(complaint)),
        };
        let mut outcome = Ok(());
        let cpus = self.platform.cpus;
        for (has_guard, cpu) in [true, false].into_iter().flat_map(|it| cpus.iter().map(move |cpu| (it, cpu))) {
            self.has_guard = has_guard;
            self.tools.cpu = cpu.replace("VLEN", &vector_bits.to_string());
            let called =
                self.start()?.and_then(|mut it| it.call(idle, 0, 0, &|number, values| self.serve(number, values)));
            outcome = called.map_err(|stop| stop.to_string());
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome)
    }

    fn build(&mut self, module: Module, emit: Emit) -> Result<Result<Vec<u8>, String>> {
        compile(&mut self.helper, Module { data_layout: self.machine.layout.clone(), ..module }, emit)
    }

    pub fn pass_as_integer(&mut self, kind: FloatKind) {
        self.as_integers.push(kind);
        self.routines.clear();
    }

    /// Ends the helper's process until it is needed again.
    pub fn rest(&mut self) {
        self.helper.sleep();
    }

    /// The inner error is the linker's complaint.
    pub fn link(&mut self, objects: &[&[u8]]) -> Result<Result<Linked, String>> {
        let symbols = objects.iter().map(|object| Symbols::of(object));
        let (defined, needed): (Vec<_>, Vec<_>) = symbols.map(|it| (it.defined, it.needed)).unzip();
        let mut routines = needed.concat();
        routines.retain(|name| !GIVEN.contains(&name.as_str()) && defined.iter().all(|it| !it.contains_key(name)));
        routines.sort();
        routines.dedup();
        for name in &routines {
            if !self.provided.contains_key(name) && self.routines.iter().all(|stub| stub.name != *name) {
                self.add_stub(name)?;
            }
        }
        let mut linked = self.run_linker(objects, &routines);
        for _ in 1..LINK_ATTEMPTS {
            if linked.is_err() || !self.directory.path().exists() {
                linked = self.run_linker(objects, &routines);
            }
        }
        Ok(linked?.map(|(program, addresses)| Linked { program, addresses, routines }))
    }

    fn run_linker(&self, objects: &[&[u8]], routines: &[String]) -> io::Result<Result<LinkerOutput, String>> {
        let directory = self.directory.path();
        self.directory.restore()?;
        let stubs = self.routines.iter().filter(|stub| routines.contains(&stub.name));
        let stubs = stubs.enumerate().map(|(number, stub)| (format!("stub-{number}.o"), &stub.object[..]));
        let numbered = objects.iter().enumerate().map(|(number, &object)| (format!("{number}.o"), object));
        let mut paths = Vec::new();
        // The driver's arena would put anything after it out of reach of a small code model.
        for (name, object) in numbered.chain(stubs).chain([("driver.o".into(), &self.driver[..])]) {
            fs::write(directory.join(&name), object)?;
            paths.push(directory.join(name));
        }
        let linked = self.tools.link(&self.directory, &paths, &directory.join(EXECUTABLE))?;
        Ok(linked.map_err(|complaint| complaint.replace(&*directory.join("").to_string_lossy(), "")))
    }

    /// Even a routine that irfuzz lacks gets one, since no run may call it.
    fn add_stub(&mut self, name: &str) -> Result<()> {
        if let Some(function) = atomics::definition(name, self.platform.abi)
            && let Ok(object) = self.build(Module { functions: vec![function], ..Module::default() }, Emit::Object)?
        {
            self.routines.push(RoutineStub { name: name.into(), call: None, object });
            return Ok(());
        }
        let number = self.routines.len() as u32 + 1;
        for call in [LibraryCall::named(name, self.platform.abi, &self.machine), None] {
            let stub = match (&call, self.platform.runner) {
                // A stub would have the wrong signature, so the routine is left to be imported.
                (None, RunnerKind::Wasmi) => Module::default(),
                _ => library::stub(name, number, call.as_ref(), self.platform, &self.as_integers),
            };
            let Ok(object) = self.build(stub, Emit::Object)? else { continue };
            // A stub that needs a routine itself is of no use.
            let is_given = |name: &String| self.provided.contains_key(name) || GIVEN.contains(&name.as_str());
            if call.is_none() || Symbols::of(&object).needed.iter().all(is_given) {
                self.routines.push(RoutineStub { name: name.into(), call, object });
                break;
            }
        }
        Ok(())
    }

    /// Starts the program that was linked last.
    pub fn start(&self) -> Result<Result<GuestProcess, Stop>> {
        let program = self.directory.path().join(EXECUTABLE);
        Ok(GuestProcess::start(
            |line| self.tools.spawn(&program, line),
            self.machine.layout.is_big_endian,
            self.has_guard,
        )?)
    }

    pub fn serve(&self, number: u32, values: &Values) -> Result<Values, Stop> {
        match self.routines.get(number as usize - 1) {
            Some(RoutineStub { call: Some(call), .. }) => Ok(call.serve(values, &self.machine)),
            other => Err(Stop::MissingRoutine(other.map_or("an unknown routine", |stub| &stub.name).into())),
        }
    }
}
