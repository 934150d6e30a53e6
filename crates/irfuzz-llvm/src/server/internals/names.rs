//! Asks the loaded LLVM what the numbers in its tables stand for.
//!
//! The functions that print run in a child that does not come back. Each line is a kind, a number and a name.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, c_char},
    mem, ptr,
    sync::OnceLock,
};

use irfuzz_probe::{ElfSymbol, Probe};

use super::{Cause, CxxFunction, StringRef, symbols};
use crate::server::{
    api::{Api, Ref, text},
    child::exit_at_once,
};

/// A node and a type whose numbers have never changed. Their names show whether the others can be trusted.
pub const KNOWN_NODE: (u16, &str) = (2, "TokenFactor");
pub const KNOWN_TYPE: (u16, &str) = (1, "ch");
/// `TypeLegal`, as it is printed.
pub const LEGAL_ACTION: &str = "0";

/// What the names of an architecture's own intrinsics start with after `llvm.`. It is empty if there are none.
///
/// # Safety
/// The process must be free to die, unless this has passed its check.
pub unsafe fn intrinsic_prefix(api: &Api, registered_name: &str) -> Result<String, Cause> {
    // SAFETY: by the caller's promise. The prefix is a static string.
    unsafe {
        let architecture: extern "C" fn(StringRef) -> u32 = symbols::ARCHITECTURE_BY_NAME.get(api)?;
        let prefix: extern "C" fn(u32) -> StringRef = symbols::INTRINSIC_PREFIX.get(api)?;
        Ok(prefix(architecture(StringRef::new(registered_name))).copy())
    }
}

/// The machine instructions of the backend that has a table, by their opcodes. This only reads the file.
pub fn instructions(api: &Api, table: &ElfSymbol, backend: &str) -> Result<Vec<String>, Cause> {
    let image = api.library().image();
    let objects = api.library().image().objects();
    let read = |backend: &str| {
        let bytes = |part: &str| {
            let name = format!("{}{backend}{part}", backend.len() + part.len());
            objects.iter().find(|object| object.name.contains(&name)).map(|object| image.bytes(object))
        };
        let names = bytes("InstrNameData")?;
        let offsets = bytes("InstrNameIndices")?;
        let name = |offset: &[u8; 4]| {
            let name = CStr::from_bytes_until_nul(names.get(u32::from_le_bytes(*offset) as usize..)?).ok()?;
            Some(name.to_string_lossy().into())
        };
        offsets.as_chunks().0.iter().map(name).collect::<Option<Vec<String>>>()
    };
    // R600 has a table of its own, and AMDGPU's instructions too.
    let names = symbols::backend_of(table.name).and_then(read).or_else(|| read(backend));
    let names = names.filter(|names| names.first().is_some_and(|first| first == "PHI"));
    names.ok_or_else(|| "the names of its instructions are not where irfuzz expects".into())
}

/// A method that returns a `std::string`, through a hidden first argument.
type StringMethod = extern "C" fn(*mut [*const c_char; 4], *const u16, usize);

/// # Safety
/// The method must accept these arguments.
unsafe fn call(method: StringMethod, this: &[u16], argument: usize) -> String {
    let mut string = [ptr::null(); 4];
    method(&mut string, this.as_ptr(), argument);
    // SAFETY: in both of libstdc++'s layouts, a string starts with a pointer to its characters. It is leaked.
    unsafe { text(string[0]) }
}

/// # Safety
/// `method` must be `EVT::getEVTString`.
unsafe fn type_name(method: StringMethod, ty: u16) -> String {
    // SAFETY: an `EVT` is a number and a pointer that may be null.
    unsafe { call(method, &[ty, 0, 0, 0, 0, 0, 0, 0], 0) }
}

/// Has the next compilation call `print` with the `this` of the first of these methods that it reaches, and end.
///
/// # Safety
/// LLVM must not be running.
unsafe fn divert(api: &Api, probe: &Probe, methods: &[CxxFunction], print: impl Fn(usize) + Send + Sync + 'static) {
    static PRINT: OnceLock<Box<dyn Fn(usize) + Send + Sync>> = OnceLock::new();
    extern "C" fn hook(this: usize) -> ! {
        PRINT.get().inspect(|print| print(this));
        exit_at_once(0)
    }
    PRINT.get_or_init(|| Box::new(print));
    for address in
        methods.iter().flat_map(|method| method.all(api)).filter(|(name, _)| !name.contains(".cold")).map(|it| it.1)
    {
        // SAFETY: these are long functions, and the caller promises that none is running.
        unsafe { probe.divert(address as *const _, hook) };
    }
}

/// Arranges for the next compilation to print the names of these nodes and types. A target's own nodes can be named
/// only while there is a `SelectionDAG`.
///
/// # Safety
/// The process must be free to die.
pub unsafe fn print_for_dag(
    api: &Api,
    probe: &Probe,
    opcodes: &BTreeSet<u16>,
    types: &BTreeSet<u16>,
) -> Result<(), Cause> {
    /// Where an `SDNode` keeps its opcode, in units of 16 bits.
    const OPCODE: usize = 12;
    /// These nodes follow `TargetIndex`. Their names depend on their operands, so they cannot be asked for.
    const INTRINSIC_NODES: [&str; 3] = ["intrinsic_wo_chain", "intrinsic_w_chain", "intrinsic_void"];
    // SAFETY: by the caller's promise.
    let (node_name, name_of_type) = unsafe { (symbols::NODE_NAME.get(api)?, symbols::VALUE_TYPE_NAME.get(api)?) };
    let opcodes = opcodes.clone();
    let types = types.clone();
    let print = move |dag| {
        let name_of = |opcode: u16| {
            let mut node = [0u16; 128];
            node[OPCODE] = opcode;
            // SAFETY: for any opcode but those of intrinsics, the method reads only fields that may be zero.
            unsafe { call(node_name, &node, dag) }
        };
        let first_intrinsic = (1..100).find(|&opcode| name_of(opcode) == "TargetIndex").map_or(0, |before| before + 1);
        for &opcode in opcodes.iter().chain([&KNOWN_NODE.0]) {
            let known = INTRINSIC_NODES.get(usize::from(opcode.wrapping_sub(first_intrinsic)));
            let name = known.map_or_else(|| name_of(opcode), |name| name.to_string());
            // A condition is named for its value, which in our node is zero.
            eprintln!("opcode {opcode} {}", if name == "setfalse" { "CondCode" } else { &name });
        }
        for &ty in types.iter().chain([&KNOWN_TYPE.0]) {
            // SAFETY: that is the method.
            eprintln!("type {ty} {}", unsafe { type_name(name_of_type, ty) });
        }
    };
    // SAFETY: nothing is being compiled yet. An optimiser may have inlined one of the two methods.
    unsafe { divert(api, probe, &[symbols::LEGALISE, symbols::SORT_NODES], print) };
    Ok(())
}

/// Arranges for the next compilation to print the types that depend on the hardware mode, as its CPU has them.
///
/// # Safety
/// The process must be free to die.
pub unsafe fn print_types_by_mode(
    api: &Api,
    probe: &Probe,
    table: &ElfSymbol,
    types: &BTreeMap<u16, u8>,
) -> Result<(), Cause> {
    // The table is a static variable of a method of the same class: `_ZZN…class10SelectCode…`.
    let class = table.name.split_once("10SelectCode").and_then(|(before, _)| before.strip_prefix("_ZZN"));
    let name = format!("_ZNK{}{}", class.unwrap_or_default(), symbols::TYPE_FOR_MODE);
    let address = api.function(&name).ok_or("this LLVM lacks getValueTypeForHwMode")?;
    // SAFETY: by the caller's promise. An `MVT` is one number.
    let (type_for_mode, name_of_type) = unsafe {
        (mem::transmute::<usize, extern "C" fn(usize, u32) -> u16>(address), symbols::VALUE_TYPE_NAME.get(api)?)
    };
    let types = types.clone();
    let print = move |selector| {
        for (number, &index) in &types {
            let name = match type_for_mode(selector, index.into()) {
                // This mode has no such type, so nothing matches it.
                0 => "isVoid".into(),
                // SAFETY: that is the method.
                ty => unsafe { type_name(name_of_type, ty) },
            };
            eprintln!("type {number} {name}");
        }
    };
    // SAFETY: nothing is being compiled yet.
    unsafe { divert(api, probe, &[symbols::SELECT], print) };
    Ok(())
}

/// Arranges for the next compilation to print what the type legaliser does to each of these types.
///
/// # Safety
/// The process must be free to die.
pub unsafe fn print_type_actions(api: &Api, probe: &Probe, types: Vec<u16>) -> Result<(), Cause> {
    /// `getTypeConversion` takes the place for its result, `this`, a context and the two halves of an `EVT`.
    type TypeConversion = extern "C" fn(&mut [usize; 4], usize, usize, u16, usize);
    // SAFETY: by the caller's promise.
    let conversion: TypeConversion = unsafe { symbols::TYPE_CONVERSION.get(api)? };
    // SAFETY: it takes no arguments. The context is leaked.
    let context = unsafe { (api.LLVMContextCreate)() } as usize;
    let print = move |lowering| {
        for &ty in &types {
            let mut action_and_type = [0; 4];
            conversion(&mut action_and_type, lowering, context, ty, 0);
            eprintln!("action {ty} {}", action_and_type[0] as u8);
        }
    };
    // SAFETY: nothing is being compiled yet.
    unsafe { divert(api, probe, &[symbols::DEMANDED_BITS], print) };
    Ok(())
}

/// Prints the names of the types that a GlobalISel table numbers.
///
/// # Safety
/// The process must be free to die.
pub unsafe fn print_for_global(api: &Api, table: &ElfSymbol) -> Result<(), Cause> {
    // Each backend has a static array of this name, which its table lies nearest to in the symbol table.
    let objects = api.library().image().objects();
    let position = objects.iter().position(|object| object == table).unwrap_or(0);
    let arrays = objects.iter().enumerate().filter(|(_, object)| object.name.contains("11TypeObjects"));
    let (_, array) = arrays.min_by_key(|(at, _)| at.abs_diff(position)).ok_or("this LLVM lacks TypeObjects")?;
    // SAFETY: by the caller's promise. The array holds types of eight bytes each.
    let (stream, print): (extern "C" fn() -> Ref, extern "C" fn(usize, Ref)) =
        unsafe { (symbols::STANDARD_ERROR.get(api)?, symbols::PRINT_LOW_LEVEL_TYPE.get(api)?) };
    for (number, address) in array.range.clone().step_by(8).enumerate() {
        eprint!("type {number} ");
        print(api.library().address(address), stream());
        eprintln!();
    }
    Ok(())
}
