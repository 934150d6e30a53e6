//! What every program for one target is made of and run with: the driver, the stubs of library routines, the tools.

use std::{
    cell::LazyCell,
    env, fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use irfuzz_ir::{Constant, DataLayout, Module, Type, interpret::Machine};
use irfuzz_llvm::{Clock, Emit, GuardedDirectory, Instrumentation, Llvm, Target, Worker, WorkerError};
use rustc_hash::FxHashMap;

use crate::{
    Error, Result, arena,
    compilers::{compile, first_line},
    cpu::{Cpu, Cpus, Emulation, VscaleBounds},
    link_failure::unknown_routine,
    platform::{Platform, RunnerKind, System, SystemCalls},
    process::{GuestProcess, Unsupervised},
    sandbox::CANNOT_START,
    stop::Stop,
    stubs::{Stubs, routines_needed_by},
    symbols::linked_name,
    tools::{LinkerOutput, Stepping, Tools},
    traps::Trap,
    unwind::StackUnwinder,
};

/// A link, or the start of a program, is tried this often if its directory is removed under it.
const LINK_ATTEMPTS: usize = 3;

/// What the work clock is charged for a link, and for the start of a program.
const TOOL_TIME: Duration = Duration::from_millis(20);

/// Every object of a program must agree on these.
const ABI_OPTIONS: [&str; 4] = ["-target-abi=", "-float-abi=", "-meabi=", "-hexagon-small-data-threshold="];

/// Whether an option of `llc` lets the code assume something that the interpreter or the emulator does not.
fn changes_results(option: &str) -> bool {
    ["fp-math", "-fp-contract=fast", "-limit-float-precision"].iter().any(|part| option.contains(part))
}

pub struct Runtime {
    pub platform: &'static Platform,
    pub machine: Machine,
    pub tools: Tools,
    pub trap: Trap,
    pub stubs: Stubs,
    pub unwinder: Option<StackUnwinder>,
    pub cpus: Cpus,
    /// For the processes that are started from now on.
    pub emulation: Rc<Emulation>,
    /// The emulation for each list of `cpus`.
    pub emulations: FxHashMap<Vec<*const Cpu>, Rc<Emulation>>,
    /// The values of `vscale` that the target's options and the emulator allow.
    pub vscale_bounds: VscaleBounds,
    /// The values of `vscale` with which the target's code must be right. The first is the usual one.
    pub vscales: Vec<u32>,
    /// The target's options, which may name routines.
    options: String,
    /// Compiles for the target's CPU and ABI with the default options, whatever is being tested.
    pub helper: Worker,
    /// The object file of `window.ll`.
    pub window: Option<Vec<u8>>,
    /// Why calls do not go through the guard, which may need an instruction that the emulator lacks.
    pub guard_failure: Option<String>,
    directory: GuardedDirectory,
    /// The objects that end every program. The driver's scratch memory would put any after it out of a small code
    /// model's reach.
    support: Vec<Vec<u8>>,
}

/// A runtime keeps one program for each purpose.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Test,
    Reference,
}

pub struct Linked {
    pub purpose: Purpose,
    pub bytes: Vec<u8>,
    pub addresses: FxHashMap<String, u64>,
    /// What it needs of a library.
    pub routines: Vec<String>,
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
        let mut helper = Worker::start(llvm, &plain, Instrumentation::Off)?;
        let cpus = Cpus::new(target, &mut helper)?;
        let backend = helper.backend();
        let platform = Platform::of(&backend.triple).ok_or_else(|| Error::Platform(target.triple.clone()))?;
        let layout = DataLayout::new(&backend.data_layout);
        let Platform { has_denormals, argument_list, .. } = *platform;
        let pointer_bits = layout.pointer_bits(Default::default());
        let arena = Some(arena::range(platform, pointer_bits));
        let mut runtime = Self {
            tools: Tools::find(platform, llvm.worker_program(), pointer_bits == 64)?,
            machine: Machine {
                major: backend.version.major,
                has_denormals,
                argument_list,
                arena,
                ..Machine::new(layout)
            },
            trap: Trap::default(),
            stubs: Stubs::default(),
            unwinder: None,
            cpus,
            emulation: Rc::default(),
            emulations: FxHashMap::default(),
            vscale_bounds: VscaleBounds::of_target(target, platform),
            vscales: Vec::new(),
            options: target.options.join(" "),
            window: None,
            guard_failure: None,
            directory: GuardedDirectory::new(&env::temp_dir())?,
            support: Vec::new(),
            platform,
            helper,
        };
        runtime.fit_target()?;
        if !runtime.emulation.lacking.is_empty() {
            let features = plain.features.iter().cloned().chain(runtime.emulation.removals()).collect();
            runtime.helper = match Worker::start(llvm, &Target { features, ..plain }, Instrumentation::Off) {
                Err(WorkerError::Setup(error)) => {
                    let cause = format!("the emulator lacks features that it cannot do without: {error}");
                    return Err(Error::Unusable { target: target.to_string(), cause });
                }
                helper => helper?,
            };
        }
        let outcome = runtime.set_up(target)?;
        outcome
            .map(|()| runtime)
            .map_err(|cause| Error::Unusable { target: target.to_string(), cause: first_line(&cause) })
    }

    fn set_up(&mut self, target: &Target) -> Result<Result<(), String>> {
        let probe = irfuzz_ir::parse(include_str!("probe.ll")).expect("it is valid");
        self.trap = Trap::of_probe(&self.build(probe.clone(), Emit::Object)?.unwrap_or_default());
        let (assembly, driver) = match (self.build(probe, Emit::Assembly)?, self.build(self.driver(), Emit::Object)?) {
            (Ok(assembly), Ok(driver)) => (String::from_utf8_lossy(&assembly).into_owned(), driver),
            (Err(complaint), _) | (_, Err(complaint)) => return Ok(Err(complaint)),
        };
        if assembly.contains(".opd") {
            return Ok(Err("lld cannot link PowerPC's ELFv1 ABI; add -target-abi=elfv2".into()));
        }
        self.machine.rounds_each_step = !(self.platform.is_x86() && assembly.contains("fadd"));
        let quiets = self.platform.name == "i686" || self.platform.name.starts_with("mips");
        self.machine.keeps_signalling_nans = self.machine.rounds_each_step && !quiets;
        let has_own_model = target.options.iter().any(|option| option.starts_with("-exception-model"));
        // No unwinder restores the registers that these features make callee-saved.
        let saves_more = self.cpus.target.enabled.iter().any(|feature| feature.starts_with("call-saved-"));
        if self.platform.abi.system == System::Elf && !has_own_model && !saves_more {
            self.add_unwinder()?;
        }
        self.support.push(driver);
        self.support.iter().for_each(|object| self.stubs.provide(object));
        if self.platform.runner != RunnerKind::Wasmi {
            let window = irfuzz_ir::parse(include_str!("reference/window.ll")).expect("it is valid");
            self.window = self.build(window, Emit::Object)?.ok();
        }
        self.choose_cpu(&target.triple)
    }

    pub fn driver(&self) -> Module {
        let text = concat!(include_str!("driver.ll"), include_str!("guard.ll"), include_str!("script.ll"));
        let mut driver = irfuzz_ir::parse(text).expect("it is valid");
        self.platform.add_start(&mut driver, "irfuzz_main");
        arena::add_mapping(&mut driver, self.platform, &self.machine);
        self.platform.add_system_call(&mut driver);
        let SystemCalls { read, write, sigaction, .. } = self.platform.calls;
        for (name, number) in [("irfuzz.read", read), ("irfuzz.write", write), ("irfuzz.sigaction", sigaction)] {
            let global = driver.globals.iter_mut().find(|it| it.name.as_str() == name).expect("the driver has it");
            global.initialiser = Some(Constant::int(&Type::I32, number));
        }
        driver
    }

    fn add_unwinder(&mut self) -> Result<()> {
        for unwinder in StackUnwinder::candidates(self.platform.name) {
            if let Ok(object) = self.build(unwinder.module(), Emit::Object)? {
                self.support.push(object);
                self.unwinder = Some(unwinder);
                self.machine.unwinds = true;
                break;
            }
        }
        Ok(())
    }

    /// Takes the first of the emulator's CPUs that runs an empty program, with the guard if any can.
    fn choose_cpu(&mut self, triple: &str) -> Result<Result<(), String>> {
        let empty = match self.link(&[], Purpose::Test)? {
            Ok(linked) => linked,
            Err(complaint) => return Ok(Err(complaint)),
        };
        let idle = empty.addresses.get("irfuzz.idle").copied().unwrap_or_default();
        let mut failure = String::new();
        for has_guard in [true, false] {
            self.guard_failure = (!has_guard).then(|| format!("a call with many live registers ends with {failure}"));
            for cpu in self.platform.cpus_for(triple) {
                self.tools.cpu = cpu;
                let process = match self.start_process(&empty, Stepping::Off)? {
                    // Another CPU would not help a driver that LLVM has miscompiled.
                    Err(Stop::OutOfTime) => return Ok(Err("the driver that this LLVM compiled hangs".into())),
                    process => process,
                };
                match process.and_then(|mut it| it.call(idle, 0, 0, &Unsupervised)) {
                    Ok(()) => return Ok(Ok(())),
                    Err(stop) => failure = stop.to_string(),
                }
            }
        }
        Ok(Err(failure))
    }

    pub fn build(&mut self, module: Module, emit: Emit) -> Result<Result<Vec<u8>, String>> {
        compile(&mut self.helper, Module { data_layout: self.machine.layout.clone(), ..module }, emit)
    }

    /// Like `link`, for the objects of these modules. It also fails where a real link would, for want of a routine.
    pub fn link_for_test(&mut self, objects: &[&[u8]], modules: &[&Module]) -> Result<Result<Linked, String>> {
        let texts = LazyCell::new(|| modules.iter().map(|it| it.to_string()).collect::<String>() + &self.options);
        let is_named = |name: &str| {
            let mut declared = modules.iter().flat_map(|it| &it.functions).filter(|it| !it.is_definition());
            name.starts_with("irfuzz") || declared.any(|it| linked_name(&it.name, "") == name) || texts.contains(name)
        };
        match unknown_routine(&routines_needed_by(objects), is_named) {
            Some(complaint) => Ok(Err(complaint)),
            None => self.link(objects, Purpose::Test),
        }
    }

    /// The inner error is the linker's complaint.
    pub fn link(&mut self, objects: &[&[u8]], purpose: Purpose) -> Result<Result<Linked, String>> {
        let routines = routines_needed_by(objects);
        let Self { stubs, helper, machine, platform, .. } = self;
        let mut build =
            |module| Ok(compile(helper, Module { data_layout: machine.layout.clone(), ..module }, Emit::Object)?.ok());
        routines.iter().try_for_each(|name| stubs.add(name, platform, machine, &mut build))?;
        let mut linked = self.run_linker(objects, &routines, purpose);
        for _ in 1..LINK_ATTEMPTS {
            if linked.is_err() || !self.directory.path().exists() {
                linked = self.run_linker(objects, &routines, purpose);
            }
        }
        Ok(linked?.map(|(bytes, addresses)| Linked { purpose, bytes, addresses, routines }))
    }

    fn run_linker(
        &self,
        objects: &[&[u8]],
        routines: &[String],
        purpose: Purpose,
    ) -> io::Result<Result<LinkerOutput, String>> {
        Clock::charge(TOOL_TIME);
        let directory = self.directory.path();
        self.directory.restore()?;
        let window = self.window.iter().filter(|_| purpose == Purpose::Reference);
        let ours = self.stubs.objects_for(routines).chain(self.support.iter().chain(window).map(Vec::as_slice));
        let ours = ours.enumerate().map(|(number, object)| (format!("support-{number}.o"), object));
        let numbered = objects.iter().enumerate().map(|(number, &object)| (format!("{number}.o"), object));
        let mut paths = Vec::new();
        for (name, object) in numbered.chain(ours) {
            fs::write(directory.join(&name), object)?;
            paths.push(directory.join(name));
        }
        let linked = self.tools.link(&self.directory, &paths, &self.path_of(purpose))?;
        Ok(linked.map_err(|complaint| complaint.replace(&*directory.join("").to_string_lossy(), "")))
    }

    fn path_of(&self, purpose: Purpose) -> PathBuf {
        self.directory.path().join(<&str>::from(purpose))
    }

    /// Starts the program that was linked last for the purpose.
    pub fn start(&self, linked: &Linked, stepping: Stepping) -> Result<Result<GuestProcess, Stop>> {
        Ok(self.start_process(linked, stepping)?.map_err(|stop| Stop::DidNotStart(stop.to_string())))
    }

    /// Writes the program again if its directory has been removed since the link.
    fn start_process(&self, linked: &Linked, stepping: Stepping) -> Result<Result<GuestProcess, Stop>> {
        let path = self.path_of(linked.purpose);
        let rewrite = || {
            self.directory.restore()?;
            fs::File::options().write(true).create_new(true).mode(0o700).open(&path)?.write_all(&linked.bytes)
        };
        let mut started = self.spawn(&path, stepping);
        for _ in 1..LINK_ATTEMPTS {
            if !matches!(started, Ok(Ok(_))) && !path.exists() {
                started = rewrite().map_err(Error::Io).and_then(|()| self.spawn(&path, stepping));
            }
        }
        started
    }

    fn spawn(&self, program: &Path, stepping: Stepping) -> Result<Result<GuestProcess, Stop>> {
        Clock::charge(TOOL_TIME);
        let spawn = |line| self.tools.spawn(program, stepping, line);
        match GuestProcess::start(spawn, self.machine.layout.is_big_endian, self.guard_failure.is_none())? {
            Err(Stop::Ended(status, printed)) if status.code() == Some(CANNOT_START) => {
                Err(io::Error::other(first_line(&printed)).into())
            }
            process => Ok(process),
        }
    }
}
