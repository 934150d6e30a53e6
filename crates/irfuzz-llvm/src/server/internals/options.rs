//! Registers and parses options as `llc` does, and turns them into the attributes of functions.

use std::{
    ffi::{c_char, c_int},
    ptr,
};

use super::{Cause, StringRef, symbols};
use crate::server::api::{Api, Ref};

/// Registers the options that `llc` adds to the library's, such as `-float-abi`. A process can do this only once.
///
/// # Safety
/// The process must be free to die, unless this has passed its check.
pub unsafe fn register(api: &Api) -> Result<(), Cause> {
    type Constructor = extern "C" fn(*mut u64);
    // SAFETY: both classes are empty, and their constructors take only `this`.
    unsafe {
        symbols::REGISTER_FLAGS.get::<Constructor>(api)?(&mut 0);
        symbols::REGISTER_TUNE_FLAG.get::<Constructor>(api).iter().for_each(|register| register(&mut 0));
    }
    Ok(())
}

/// Prints an error and exits if an option is unknown or has a wrong value. The C interface ignores those.
///
/// # Safety
/// As for [`register`]. `arguments` must be strings that end in zero.
pub unsafe fn parse_strictly(api: &Api, arguments: &[*const c_char]) -> Result<(), Cause> {
    // Each version has some of the last five parameters, and the default of each is zero.
    type Parse = extern "C" fn(c_int, *const *const c_char, StringRef, Ref, usize, usize, usize, usize) -> bool;
    // SAFETY: by the caller's promise.
    let parse: Parse = unsafe { symbols::PARSE_OPTIONS.get(api) }?;
    parse(arguments.len() as c_int, arguments.as_ptr(), StringRef::new(""), ptr::null_mut(), 0, 0, 0, 0);
    Ok(())
}

/// Gives each function of a module the CPU and the features, and what options such as `-frame-pointer` say.
///
/// # Safety
/// As for [`register`], which must have been called. `module` must be valid.
pub unsafe fn set_attributes(api: &Api, module: Ref, [cpu, features, tune]: [&str; 3]) -> Result<(), Cause> {
    let [cpu, features, tune] = [cpu, features, tune].map(StringRef::new);
    // SAFETY: these are the parameters in the mangled names.
    unsafe {
        match symbols::SET_ATTRIBUTES.get::<extern "C" fn(StringRef, StringRef, Ref)>(api) {
            Ok(set) => set(cpu, features, module),
            Err(_) => {
                let set: extern "C" fn(Ref, StringRef, StringRef, StringRef) =
                    symbols::SET_ATTRIBUTES_AND_TUNE.get(api)?;
                set(module, cpu, features, tune);
            }
        }
    }
    Ok(())
}
