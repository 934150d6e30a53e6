//! Interprets a linked module of WebAssembly, and serves its system calls on the line.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::mpsc,
    thread::{self, JoinHandle},
};

use wasmi::{
    Caller, CompilationMode, Config, Engine, Error, Extern, ExternType, Linker, Module, Nullable, Store, TrapCode, Val,
    errors::{ErrorKind, HostError},
};

use crate::{platform::WASM_CALLS, runner::Runner, stop::Stop};

/// What the program may spend between two system calls. It is about a second.
const FUEL: u64 = 300_000_000;
/// The interpreter of IR allows far fewer calls and values, so a program that needs more is wrong.
const DEEPEST_RECURSION: usize = 100_000;
const STACK_BYTES: usize = 256 << 20;
const TABLE: &str = "__indirect_function_table";

impl HostError for Stop {}

/// A function is read when it is first called, so an instruction that the interpreter lacks costs only that function.
fn load(program: &[u8]) -> Result<Module, Error> {
    let mut config = Config::default();
    config.consume_fuel(true).compilation_mode(CompilationMode::Lazy).wasm_wide_arithmetic(true);
    config.set_max_recursion_depth(DEEPEST_RECURSION).set_max_stack_height(STACK_BYTES);
    Module::new(&Engine::new(&config), program)
}

/// The address of a function is its index in the table, to which every exported one is added in this order.
fn exported_functions(module: &Module) -> Vec<&str> {
    let mut names = Vec::from_iter(module.exports().filter(|it| it.ty().func().is_some()).map(|it| it.name()));
    names.sort();
    names
}

pub fn function_addresses(program: &[u8]) -> Result<Vec<(String, u64)>, String> {
    let module = load(program).map_err(|error| error.to_string())?;
    let Some(ExternType::Table(table)) = module.get_export(TABLE) else { return Err("it has no table".into()) };
    Ok(exported_functions(&module).into_iter().map(String::from).zip(table.minimum()..).collect())
}

struct InterpreterThread {
    handle: JoinHandle<Result<(), Error>>,
    directory: PathBuf,
}

pub fn spawn(program: Vec<u8>, line: UnixStream) -> io::Result<Box<dyn Runner>> {
    let (sender, receiver) = mpsc::channel();
    let handle = thread::Builder::new().spawn(move || {
        let _ = sender.send(fs::canonicalize("/proc/thread-self"));
        run(&program, line)
    })?;
    Ok(Box::new(InterpreterThread { handle, directory: receiver.recv().map_err(io::Error::other)?? }))
}

impl Runner for InterpreterThread {
    fn thread(&self) -> PathBuf {
        self.directory.clone()
    }

    fn end(self: Box<Self>) -> Stop {
        let Ok(Err(error)) = self.handle.join() else { return Stop::DidNotStart("the interpreter has failed".into()) };
        match (error.as_trap_code(), error.kind()) {
            (Some(TrapCode::OutOfFuel), _) => Stop::OutOfTime,
            (Some(code), _) if code != TrapCode::OutOfSystemMemory => Stop::Trapped(format!("a trap: {code}")),
            (_, ErrorKind::Wasm(_) | ErrorKind::Translation(_)) => Stop::IllegalInstruction(None),
            _ => {
                let other = Stop::DidNotStart(error.to_string());
                error.downcast().unwrap_or(other)
            }
        }
    }
}

/// The driver never returns, so this ends with an error.
fn run(program: &[u8], line: UnixStream) -> Result<(), Error> {
    let module = load(program)?;
    let mut store = Store::new(module.engine(), line);
    store.set_fuel(FUEL)?;
    let instance = imports_of(&module)?.instantiate_and_start(&mut store, &module)?;
    let table = instance.get_table(&store, TABLE).ok_or_else(|| Error::new("it has no table"))?;
    for name in exported_functions(&module) {
        let function = instance.get_func(&store, name).map_or(Nullable::Null, Nullable::Val);
        table.grow(&mut store, 1, function.into())?;
    }
    instance.get_typed_func::<(), i32>(&store, "irfuzz_main")?.call(&mut store, ()).map(drop)
}

/// Every import but the system call is a library routine that irfuzz lacks.
fn imports_of(module: &Module) -> Result<Linker<UnixStream>, Error> {
    let mut linker = Linker::new(module.engine());
    for import in module.imports() {
        let ExternType::Func(ty) = import.ty() else { continue };
        let name = import.name().to_owned();
        linker.func_new(import.module(), import.name(), ty.clone(), move |caller, arguments, results| {
            match name.as_str() {
                "irfuzz_system" => system_call(caller, arguments, results),
                _ => Err(Error::host(Stop::MissingRoutine(name.clone()))),
            }
        })?;
    }
    Ok(linker)
}

fn system_call(mut caller: Caller<UnixStream>, arguments: &[Val], results: &mut [Val]) -> Result<(), Error> {
    let word =
        |at: usize| arguments[at].i32().map(|it| it as u32 as usize).or(arguments[at].i64().map(|it| it as usize));
    let [start, length, number] = [1, 2, 4].map(|at| word(at).unwrap_or_default());
    results[0] = arguments[2].clone();
    // There are no signals. A miscompiled driver may repeat this call for ever, so it earns no fuel.
    if number as u32 == WASM_CALLS.sigaction {
        return Ok(());
    }
    caller.set_fuel(FUEL)?;
    let memory = caller.get_export("memory").and_then(Extern::into_memory).ok_or(TrapCode::MemoryOutOfBounds)?;
    let (bytes, line) = memory.data_and_store_mut(&mut caller);
    let bytes = bytes.get_mut(start..start.saturating_add(length)).ok_or(TrapCode::MemoryOutOfBounds)?;
    // Any other call must use the line, since closing that is the only way to end this thread.
    let done = match number as u32 {
        number if number == WASM_CALLS.read && length > 0 => line.read_exact(bytes),
        number if number == WASM_CALLS.write && length > 0 => line.write_all(bytes),
        _ => return Err(Error::host(Stop::Trapped("a system call that the driver never makes".into()))),
    };
    done.map_err(|error| Error::new(error.to_string()))
}
