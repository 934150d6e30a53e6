//! Asks the loaded LLVM what the numbers in its tables stand for.
//!
//! The C interface has none of this, so these are C++ functions, whose mangled names fix their signatures. Those that
//! print do so because they run in a child that does not come back: each line is a kind, a number and a name.

use std::{
    collections::BTreeSet,
    ffi::{CStr, c_void},
    mem, slice,
    sync::OnceLock,
};

use irfuzz_probe::{Probe, Symbol};

use super::{
    api::{Api, Ref, text},
    child::exit_at_once,
};
use crate::{IntrinsicNames, symbols};

#[repr(C)]
struct StringRef(*const u8, usize);

impl StringRef {
    /// # Safety
    /// It must lead to that many bytes.
    unsafe fn copy(&self) -> String {
        // SAFETY: by the caller's promise. An empty one may be null.
        let bytes = if self.1 == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, self.1) } };
        String::from_utf8_lossy(bytes).into()
    }
}

/// # Safety
/// `F` must be a pointer to a function with the signature that the name stands for.
unsafe fn function<F>(api: &Api, name: &str) -> Option<F> {
    // SAFETY: by the caller's promise.
    api.library().export(name).map(|address| unsafe { mem::transmute_copy::<*const c_void, F>(&address) })
}

/// What the names of a registered target's own intrinsics start with, if it has any.
pub fn intrinsic_prefix(api: &Api, backend: Ref) -> Option<String> {
    // SAFETY: the signatures are those in the mangled names, and the strings outlive the calls.
    let prefix = unsafe {
        let architecture: extern "C" fn(StringRef) -> u32 = function(api, symbols::ARCHITECTURE_BY_NAME)?;
        let prefix: extern "C" fn(u32) -> StringRef = function(api, symbols::INTRINSIC_PREFIX)?;
        let backend = text((api.LLVMGetTargetName)(backend));
        prefix(architecture(StringRef(backend.as_ptr(), backend.len()))).copy()
    };
    (!prefix.is_empty()).then(|| format!("llvm.{prefix}."))
}

/// `backend` is a registered target. There are none if this LLVM lacks something that it takes to list them.
pub fn intrinsics(api: &Api, backend: Ref) -> IntrinsicNames {
    let listed = || {
        let objects = api.library().image().objects();
        let size_of = |name: &str| objects.iter().find(|object| object.name.contains(name)).map(|it| it.range.len());
        // Nothing else tells how many there are.
        let count =
            size_of("IntrinsicNameOffsetTable").map(|size| size / 4).or(Some(size_of("IntrinsicNameTable")? / 8))?;
        // SAFETY: the signatures are those in the mangled names, each number is in range, and the strings are static.
        unsafe {
            let name: extern "C" fn(u32) -> StringRef = function(api, symbols::INTRINSIC_NAME)?;
            Some((1..count as u32).map(|id| (id, name(id).copy())).collect::<Vec<_>>())
        }
    };
    let (prefix, mut all) = (intrinsic_prefix(api, backend), listed().unwrap_or_default());
    // The generic ones come first, in alphabetical order, and then each target's.
    let generic = all.windows(2).position(|pair| pair[0].1 > pair[1].1).map_or(all.len(), |last| last + 1);
    let own = all
        .drain(generic..)
        .filter(|(_, name)| prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix)))
        .collect();
    IntrinsicNames { own, generic: all.into_iter().collect() }
}

/// The machine instructions of a backend, such as `X86`, by their opcodes.
pub fn instructions(api: &Api, backend: &str) -> Option<Vec<String>> {
    let (image, objects) = (api.library().image(), api.library().image().objects());
    let bytes = |part: &str| {
        let name = format!("{}{backend}{part}", backend.len() + part.len());
        objects.iter().find(|object| object.name.contains(&name)).map(|object| image.bytes(object))
    };
    let (names, offsets) = (bytes("InstrNameData")?, bytes("InstrNameIndices")?);
    let name = |offset: &[u8; 4]| CStr::from_bytes_until_nul(names.get(u32::from_le_bytes(*offset) as usize..)?).ok();
    offsets.as_chunks().0.iter().map(|offset| Some(name(offset)?.to_string_lossy().into())).collect()
}

/// Calls a C++ method that returns a `std::string`. The string is leaked.
///
/// # Safety
/// `method` must be one that accepts these arguments.
unsafe fn string_from(method: *const c_void, this: *const c_void, argument: usize) -> String {
    /// As libstdc++ lays it out.
    #[repr(C)]
    struct CppString(StringRef, [u8; 16]);
    let mut result = CppString(StringRef(std::ptr::null(), 0), [0; 16]);
    // SAFETY: by the caller's promise. The place for the result is a hidden first argument.
    unsafe {
        mem::transmute::<*const c_void, extern "C" fn(*mut CppString, *const c_void, usize)>(method)(
            &mut result,
            this,
            argument,
        );
        result.0.copy()
    }
}

/// Arranges for the next compilation to print the names of these nodes and types, and to end the process. A target's
/// own nodes can be named only while there is a `SelectionDAG`.
pub fn print_for_dag(api: &Api, probe: &Probe, opcodes: &BTreeSet<u16>, types: &BTreeSet<u16>) -> Option<()> {
    struct Wanted {
        methods: [usize; 2],
        opcodes: BTreeSet<u16>,
        types: BTreeSet<u16>,
    }
    static WANTED: OnceLock<Wanted> = OnceLock::new();

    extern "C" fn print(dag: usize) -> ! {
        /// Where an `SDNode` keeps its opcode, in units of 16 bits.
        const OPCODE: usize = 12;
        let Wanted { methods, opcodes, types } = WANTED.get().expect("it is set before the diversion");
        let [node_name, type_name] = methods.map(|address| address as *const c_void);
        let name_of = |opcode: u16| {
            let mut node = [0u16; 128];
            node[OPCODE] = opcode;
            // SAFETY: for any opcode but those of intrinsics, the method reads only fields that may be zero.
            unsafe { string_from(node_name, node.as_ptr().cast(), dag) }
        };
        let first_intrinsic = (1..100).find(|&opcode| name_of(opcode) == "TargetIndex").map_or(0, |before| before + 1);
        for &opcode in opcodes {
            let of_intrinsics = ["intrinsic_wo_chain", "intrinsic_w_chain", "intrinsic_void"];
            let known = of_intrinsics.get(usize::from(opcode.wrapping_sub(first_intrinsic)));
            let name = known.map_or_else(|| name_of(opcode), |name| name.to_string());
            // A condition is named for its value, which in our node is zero.
            eprintln!("opcode {opcode} {}", if name == "setfalse" { "CondCode" } else { &name });
        }
        for &ty in types {
            // SAFETY: an `EVT` is a number and a pointer that may be null.
            eprintln!("type {ty} {}", unsafe { string_from(type_name, [usize::from(ty), 0].as_ptr().cast(), 0) });
        }
        exit_at_once(0)
    }

    let library = api.library();
    let methods = [library.export(symbols::NODE_NAME)? as usize, library.export(symbols::VALUE_TYPE_NAME)? as usize];
    WANTED.set(Wanted { methods, opcodes: opcodes.clone(), types: types.clone() }).ok()?;
    for method in symbols::DAG_METHODS.iter().filter_map(|name| library.export(name)) {
        // SAFETY: these are long functions, and LLVM is not running.
        unsafe { probe.divert(method, print) };
    }
    Some(())
}

/// Prints the names of the types that a GlobalISel table numbers.
pub fn print_for_global(api: &Api, table: &Symbol) -> Option<()> {
    // Each backend has a static array of this name, which its selector's functions lie nearest to in the symbol table.
    let objects = api.library().image().objects();
    let position = objects.iter().position(|object| object == table)?;
    let arrays = objects.iter().enumerate().filter(|(_, object)| object.name.contains("11TypeObjects"));
    let (_, array) = arrays.min_by_key(|(at, _)| at.abs_diff(position))?;
    // SAFETY: the signatures are those in the mangled names, and the array holds types of eight bytes each.
    unsafe {
        let stream: extern "C" fn() -> Ref = function(api, symbols::STANDARD_ERROR)?;
        let print: extern "C" fn(usize, Ref) = function(api, symbols::PRINT_LOW_LEVEL_TYPE)?;
        for (number, address) in array.range.clone().step_by(8).enumerate() {
            eprint!("type {number} ");
            print(api.library().base() + address, stream());
            eprintln!();
        }
    }
    Some(())
}
