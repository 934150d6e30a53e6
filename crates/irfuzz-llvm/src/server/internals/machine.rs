//! Makes a target machine from the C interface behave as `llc`'s does.
//!
//! Each of the two changes replaces a pointer to a function with one that alters an argument. The pointer is found by
//! its value, so neither needs to know the layout of a class.

use std::{
    mem,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{Cause, StringRef, symbols};
use crate::server::api::{Api, Ref};

/// `llvm::Target` has at least this many words.
pub(super) const TARGET_WORDS: usize = 24;
/// More than any `TargetMachine` has virtual methods.
const METHODS: usize = 128;
/// A table of virtual methods is preceded by an offset and the type's information.
const BEFORE_METHODS: usize = 2;
/// Several times the size of `TargetOptions`.
const OPTIONS_WORDS: usize = 512;

/// From now on this backend's machines get their `TargetOptions` from the command line, and not the defaults.
///
/// # Safety
/// `backend` must be a registered target, and [`options::register`](super::options::register) must have been called.
/// The process must be free to die, unless this has passed its check.
pub unsafe fn take_options_from_flags(api: &Api, backend: Ref) -> Result<(), Cause> {
    type Constructor = extern "C" fn(Ref, Ref, StringRef, StringRef, *const u64, usize, usize, usize, usize) -> Ref;
    static CONSTRUCTOR: AtomicUsize = AtomicUsize::new(0);
    static FROM_FLAGS: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn construct(
        backend: Ref,
        triple: Ref,
        cpu: StringRef,
        features: StringRef,
        _defaults: *const u64,
        relocation_model: usize,
        code_model: usize,
        level: usize,
        is_jit: usize,
    ) -> Ref {
        // SAFETY: both were stored before this function was installed. The place for a result is a hidden argument.
        let (from_flags, constructor) = unsafe {
            let from_flags = mem::transmute::<usize, extern "C" fn(*mut u64, Ref)>(FROM_FLAGS.load(Relaxed));
            (from_flags, mem::transmute::<usize, Constructor>(CONSTRUCTOR.load(Relaxed)))
        };
        let mut options = [0; OPTIONS_WORDS];
        from_flags(options.as_mut_ptr(), triple);
        constructor(backend, triple, cpu, features, options.as_ptr(), relocation_model, code_model, level, is_jit)
    }

    FROM_FLAGS.store(symbols::OPTIONS_FROM_FLAGS.address(api)?, Relaxed);
    let is_constructor = |word| symbols::MACHINE_CONSTRUCTOR.all(api).any(|(_, address)| address == word);
    // SAFETY: a registered target is a writable object of that size.
    let words = unsafe { &mut *backend.cast::<[usize; TARGET_WORDS]>() };
    let slot = words.iter_mut().find(|word| is_constructor(**word));
    let slot = slot.ok_or_else(|| symbols::MACHINE_CONSTRUCTOR.misbehaves())?;
    CONSTRUCTOR.store(mem::replace(slot, construct as Constructor as usize), Relaxed);
    Ok(())
}

/// Puts the IR verifier into this machine's pipeline, where the C interface leaves it out.
///
/// # Safety
/// `machine` must be valid. The process must be free to die, unless this has passed its check.
pub unsafe fn verify_between_passes(api: &Api, machine: Ref) -> Result<(), Cause> {
    type AddPasses = extern "C" fn(Ref, Ref, Ref, Ref, usize, bool, Ref) -> bool;
    static ADD_PASSES: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn add_passes(this: Ref, passes: Ref, out: Ref, dwarf: Ref, kind: usize, _: bool, info: Ref) -> bool {
        const DISABLE_VERIFY: bool = false;
        // SAFETY: it was stored before this function was installed.
        let original = unsafe { mem::transmute::<usize, AddPasses>(ADD_PASSES.load(Relaxed)) };
        original(this, passes, out, dwarf, kind, DISABLE_VERIFY, info)
    }

    let table = machine.cast::<*const usize>();
    // SAFETY: the object starts with a pointer to its methods, which other data follows. The reads are volatile so
    // that they do not become a `memcpy`, which AddressSanitizer would check.
    let copy = (0..BEFORE_METHODS + METHODS).map(|at| unsafe { (*table).sub(BEFORE_METHODS).add(at).read_volatile() });
    let methods = &mut Vec::from_iter(copy).leak()[BEFORE_METHODS..];
    let is_wanted = |word| api.functions().any(|(name, address)| address == word && symbols::adds_passes(name));
    let slot = methods.iter_mut().find(|word| is_wanted(**word));
    let slot = slot.ok_or("this LLVM lacks TargetMachine::addPassesToEmitFile")?;
    ADD_PASSES.store(mem::replace(slot, add_passes as AddPasses as usize), Relaxed);
    // SAFETY: the copy lasts for ever, and differs only in a method that calls the original.
    unsafe { table.write(methods.as_ptr()) };
    Ok(())
}
