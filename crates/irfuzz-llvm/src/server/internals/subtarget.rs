//! Asks LLVM which features a CPU has, with all that its own and the given ones imply.

use std::{
    ffi::{CStr, c_char},
    mem,
};

use super::{Cause, StringRef, machine::TARGET_WORDS, symbols};
use crate::server::api::{Api, Ref};

/// Several times the size of a `Triple`.
const TRIPLE_WORDS: usize = 32;

/// A `Twine` of one C string.
#[repr(C)]
struct Twine {
    left: *const c_char,
    unused: [usize; 3],
    kinds: [u8; 2],
}

/// The kinds of `Twine` for a C string and for nothing.
const TWINE_KINDS: [u8; 2] = [3, 1];

/// The features among `names` that are on. LLVM must know each of them.
///
/// # Safety
/// `backend` must be a registered target, and the process must be free to die.
pub unsafe fn enabled_features(
    api: &Api,
    backend: Ref,
    triple: &CStr,
    [cpu, features]: [&str; 2],
    names: &[String],
) -> Result<Vec<String>, Cause> {
    type Create = extern "C" fn(*const u64, StringRef, StringRef) -> Ref;
    let is_creator = |word| api.functions().any(|(name, address)| address == word && symbols::creates_subtarget(name));
    // SAFETY: a registered target is an object of that size.
    let words = unsafe { &*backend.cast::<[usize; TARGET_WORDS]>() };
    let creator = words.iter().find(|word| is_creator(**word)).ok_or("this LLVM lacks createMCSubtargetInfo")?;
    // SAFETY: these are the signatures in LLVM's headers, and the process is free to die.
    let (create, make_triple, check) = unsafe {
        let make_triple: extern "C" fn(*mut u64, &Twine) = symbols::TRIPLE_CONSTRUCTOR.get(api)?;
        let check: extern "C" fn(Ref, StringRef) -> bool = symbols::CHECK_FEATURES.get(api)?;
        (mem::transmute::<usize, Create>(*creator), make_triple, check)
    };
    let mut parsed = [0; TRIPLE_WORDS];
    make_triple(parsed.as_mut_ptr(), &Twine { left: triple.as_ptr(), unused: [0; 3], kinds: TWINE_KINDS });
    let subtarget = create(parsed.as_ptr(), StringRef::new(cpu), StringRef::new(features));
    let is_on = |name: &&String| check(subtarget, StringRef::new(&format!("+{name}")));
    let enabled: Vec<_> = names.iter().filter(is_on).cloned().collect();
    // The last of the given features overrides all others, which checks the answer.
    let last = features.rsplit(',').next().and_then(|it| it.strip_prefix('+'));
    let is_lost = |name: &str| names.iter().any(|it| it == name) && !enabled.iter().any(|it| it == name);
    let has_all = !names.is_empty() && enabled.len() == names.len();
    if has_all || last.is_some_and(is_lost) || !check(subtarget, StringRef::new("")) {
        return Err(symbols::CHECK_FEATURES.misbehaves());
    }
    Ok(enabled)
}
