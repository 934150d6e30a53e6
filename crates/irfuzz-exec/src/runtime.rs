//! What every program for one target is made of and run with: the driver, the stubs of library routines, the tools.

use std::{collections::HashMap, fs, path::PathBuf};

use irfuzz_ir::{Constant, DataLayout, FloatKind, Module, Type, interpret::Machine};
use irfuzz_llvm::{Emit, Instrumentation, Llvm, Outcome, Target, Worker};
use tempfile::TempDir;

use crate::{
    Error, Result,
    library::{self, LibraryCall},
    platform::Platform,
    process::{GuestProcess, Stop, Values},
    tools::{self, Tools},
};

/// The linker defines these.
const GIVEN: [&str; 5] = ["_GLOBAL_OFFSET_TABLE_", ".TOC.", "_gp_disp", "__gnu_local_gp", "__global_pointer$"];

/// Every object of a program must agree on these.
const ABI_OPTIONS: [&str; 3] = ["-target-abi=", "-float-abi=", "-meabi="];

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
    /// Compiles for the target's CPU and ABI with the default options, whatever is being tested.
    helper: Worker,
    directory: TempDir,
    /// What the driver defines.
    provided: HashMap<String, u64>,
    /// The library routines that have a stub, which numbers them from 1.
    routines: Vec<(String, Option<LibraryCall>)>,
    /// The 16-bit formats that routines take and give in integer registers.
    as_integers: Vec<FloatKind>,
}

/// The program that was linked last.
pub struct Linked {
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
        let mut runtime = Self {
            machine: Machine {
                has_denormals: platform.has_denormals,
                ..Machine::new(DataLayout::new(&backend.data_layout))
            },
            tools: Tools::find(platform, llvm.worker_program())?,
            directory: tempfile::Builder::new().prefix("irfuzz-").tempdir()?,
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
        let [probe, mut driver] =
            [include_str!("probe.ll"), include_str!("driver.ll")].map(|it| irfuzz_ir::parse(it).expect("it is valid"));
        self.platform.add_start(&mut driver, "irfuzz_main");
        self.platform.add_system_call(&mut driver);
        for (name, number) in ["irfuzz.read", "irfuzz.write"].into_iter().zip(self.platform.calls) {
            let global = driver.globals.iter_mut().find(|it| it.name.as_str() == name).expect("the driver has it");
            global.initialiser = Some(Constant::int(&Type::I32, number));
        }
        let (assembly, driver) = match (self.build(probe, Emit::Assembly)?, self.build(driver, Emit::Object)?) {
            (Ok(assembly), Ok(driver)) => (String::from_utf8_lossy(&assembly).into_owned(), driver),
            (Err(complaint), _) | (_, Err(complaint)) => return Ok(Err(complaint)),
        };
        let lengths = assembly.split("zvl").skip(1).filter_map(|rest| rest.split_once('b')?.0.parse().ok());
        let vector_bits = lengths.fold(128u32, u32::max);
        self.machine.vscale = if self.platform.name.starts_with("riscv") { vector_bits / 64 } else { 2 };
        self.machine.rounds_each_step = !(self.platform.is_x86() && assembly.contains("fadd"));
        self.provided = tools::symbols(&driver).0;
        fs::write(self.path("driver.o"), driver)?;
        let idle = match self.link(&[])? {
            Ok(linked) => linked.addresses.get("irfuzz.idle").copied().unwrap_or_default(),
            Err(complaint) => return Ok(Err(complaint)),
        };
        let mut outcome = Ok(());
        for cpu in self.platform.cpus {
            self.tools.cpu = cpu.replace("VLEN", &vector_bits.to_string());
            let called =
                self.start()?.and_then(|mut it| it.call(idle, 0, 0, |number, values| self.serve(number, values)));
            outcome = called.map(drop).map_err(|stop| stop.to_string());
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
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
        let mut paths = Vec::new();
        let mut routines = Vec::new();
        for (number, object) in objects.iter().enumerate() {
            paths.push(self.path(&format!("{number}.o")));
            fs::write(&paths[number], object)?;
            routines.extend(tools::symbols(object).1.into_iter().filter(|name| !GIVEN.contains(&name.as_str())));
        }
        routines.sort();
        routines.dedup();
        for name in &routines {
            if !self.provided.contains_key(name) {
                paths.extend(self.stub(name)?);
            }
        }
        // Its arena would put anything after it out of reach of a small code model.
        paths.push(self.path("driver.o"));
        if let Err(complaint) = self.tools.link(&paths, &self.path("program"))? {
            return Ok(Err(complaint.replace(&*self.path("").to_string_lossy(), "")));
        }
        Ok(Ok(Linked { addresses: tools::symbols(&fs::read(self.path("program"))?).0, routines }))
    }

    /// Even a routine that irfuzz lacks gets one, since no run may call it.
    fn stub(&mut self, name: &str) -> Result<Option<PathBuf>> {
        let known = self.routines.iter().position(|(it, _)| it == name);
        let number = known.unwrap_or(self.routines.len()) as u32 + 1;
        let path = self.path(&format!("stub-{number}.o"));
        if known.is_none() {
            let mut routine = LibraryCall::named(name, self.platform.abi, &self.machine);
            let mut object = self
                .build(library::stub(name, number, routine.as_ref(), self.platform, &self.as_integers), Emit::Object)?;
            // A stub that needs a routine itself is of no use.
            let stands_alone = |object: &Vec<u8>| {
                tools::symbols(object).1.iter().all(|it| self.provided.contains_key(it) || GIVEN.contains(&it.as_str()))
            };
            if !object.as_ref().is_ok_and(stands_alone) {
                (routine, object) = (
                    None,
                    self.build(library::stub(name, number, None, self.platform, &self.as_integers), Emit::Object)?,
                );
            }
            let Ok(object) = object else { return Ok(None) };
            fs::write(&path, object)?;
            self.routines.push((name.into(), routine));
        }
        Ok(Some(path))
    }

    /// Starts the program that was linked last.
    pub fn start(&self) -> Result<Result<GuestProcess, Stop>> {
        Ok(GuestProcess::start(self.tools.command(&self.path("program")), self.machine.layout.is_big_endian)?)
    }

    pub fn serve(&self, number: u32, values: &Values) -> Result<Values, Stop> {
        match self.routines.get(number as usize - 1) {
            Some((_, Some(routine))) => Ok(routine.serve(values, &self.machine)),
            other => Err(Stop::MissingRoutine(other.map_or("an unknown routine", |(name, _)| name).into())),
        }
    }
}
