//! The object files that stand for library routines. Each is compiled when a program first needs it.

use irfuzz_ir::{FloatKind, Module, interpret::Machine};

use crate::{
    Result, atomics,
    library::{self, LibraryCall},
    platform::{Platform, RunnerKind},
    process::Values,
    stop::Stop,
    symbols::Symbols,
};

/// The linker defines these.
const GIVEN: [&str; 5] = ["_GLOBAL_OFFSET_TABLE_", ".TOC.", "_gp_disp", "__gnu_local_gp", "__global_pointer$"];

/// Gives the object file of a module, if LLVM can compile it.
pub type Assembler<'a> = &'a mut dyn FnMut(Module) -> Result<Option<Vec<u8>>>;

#[derive(Default)]
pub struct Stubs {
    /// What the objects in every program define.
    provided: Vec<String>,
    /// A routine's number is its place here, counted from 1.
    routines: Vec<RoutineStub>,
    /// The 16-bit formats that routines take and give in integer registers.
    as_integers: Vec<FloatKind>,
}

struct RoutineStub {
    name: String,
    /// What irfuzz computes for the stub, unless the stub does the work itself or irfuzz lacks the routine.
    call: Option<LibraryCall>,
    object: Vec<u8>,
}

/// What the objects need of a library, in order.
pub fn routines_needed_by(objects: &[&[u8]]) -> Vec<String> {
    let symbols = objects.iter().map(|object| Symbols::of(object));
    let (defined, needed): (Vec<_>, Vec<_>) = symbols.map(|it| (it.defined, it.needed)).unzip();
    let mut routines = needed.concat();
    routines.retain(|name| !GIVEN.contains(&name.as_str()) && defined.iter().all(|it| !it.contains_key(name)));
    routines.sort();
    routines.dedup();
    routines
}

impl Stubs {
    /// What the object defines needs no stub.
    pub fn provide(&mut self, object: &[u8]) {
        self.provided.extend(Symbols::of(object).defined.into_keys());
    }

    pub fn passes_as_integer(&self, kind: FloatKind) -> bool {
        self.as_integers.contains(&kind)
    }

    pub fn pass_as_integer(&mut self, kind: FloatKind, as_integer: bool) {
        self.as_integers.retain(|&other| other != kind);
        self.as_integers.extend(as_integer.then_some(kind));
        self.routines.clear();
    }

    /// Even a routine that irfuzz lacks gets one, since no run may call it.
    pub fn add(&mut self, name: &String, platform: &Platform, machine: &Machine, build: Assembler) -> Result<()> {
        if self.provided.contains(name) || self.routines.iter().any(|stub| stub.name == *name) {
            return Ok(());
        }
        if let Some(function) = atomics::definition(name, platform.abi)
            && let Some(object) = build(Module { functions: vec![function], ..Module::default() })?
        {
            self.routines.push(RoutineStub { name: name.into(), call: None, object });
            return Ok(());
        }
        let number = self.routines.len() as u32 + 1;
        // Windows passes these in a way that no type of IR has.
        let known =
            LibraryCall::named(name, platform.abi, machine).filter(|it| !(platform.is_win64() && it.has_i128()));
        for call in [known, None] {
            let stub = match (&call, platform.runner) {
                // A stub would have the wrong signature, so the routine is left to be imported.
                (None, RunnerKind::Wasmi) => Module::default(),
                _ => library::stub(name, number, call.as_ref(), platform, &self.as_integers),
            };
            let Some(object) = build(stub)? else { continue };
            // A stub that needs a routine itself is of no use.
            if call.is_none() || routines_needed_by(&[&object]).iter().all(|it| self.provided.contains(it)) {
                self.routines.push(RoutineStub { name: name.into(), call, object });
                break;
            }
        }
        Ok(())
    }

    pub fn objects_for<'a>(&'a self, routines: &'a [String]) -> impl Iterator<Item = &'a [u8]> {
        self.routines.iter().filter(|stub| routines.contains(&stub.name)).map(|stub| &stub.object[..])
    }

    pub fn serve(&self, number: u32, values: &Values, machine: &Machine) -> Result<Values, Stop> {
        match self.routines.get(number as usize - 1) {
            Some(RoutineStub { call: Some(call), .. }) => Ok(call.serve(values, machine)),
            other => Err(Stop::MissingRoutine(other.map_or("an unknown routine", |stub| &stub.name).into())),
        }
    }
}
