//! irfuzz's mutator as a custom mutator of AFL++ and of libFuzzer.
//!
//! Bitcode takes an LLVM to read and write, and a harness has its own, which a second one in the same process would
//! clash with. So the work is done by an `irfuzz` process, and this library only passes bytes.

#[forbid(unsafe_code)]
mod server;

use std::{
    cell::RefCell,
    ffi::{CStr, OsStr, c_uint, c_void},
    io,
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    slice,
};

use server::MutatorProcess;

/// What AFL++ holds for us between calls.
pub struct Plugin {
    server: MutatorProcess,
    seed: u64,
    mutant: Vec<u8>,
}

fn start() -> MutatorProcess {
    or_exit(MutatorProcess::start(own_path().as_deref()))
}

/// Neither fuzzer has a way to be told of an error, and libFuzzer would take an ordinary exit for a finding.
fn or_exit<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("irfuzz-afl: {error}");
        // SAFETY: it may be called at any time.
        unsafe { libc::_exit(2) }
    })
}

fn own_path() -> Option<PathBuf> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills in `info` if it succeeds, and the name lasts as long as the library is loaded.
    unsafe {
        let is_found = libc::dladdr(own_path as *const c_void, info.as_mut_ptr()) != 0;
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
    }
}

/// # Safety
/// `data` must be null, or lead to `size` bytes.
unsafe fn bytes<'a>(data: *const u8, size: usize) -> &'a [u8] {
    // SAFETY: by the caller's promise.
    if data.is_null() { &[] } else { unsafe { slice::from_raw_parts(data, size) } }
}

#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_init(_afl: *mut c_void, seed: c_uint) -> Box<Plugin> {
    Box::new(Plugin { server: start(), seed: u64::from(seed) << 24, mutant: Vec::new() })
}

/// # Safety
/// The input and the donor must be null, or have their sizes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_fuzz(
    plugin: &mut Plugin,
    input: *const u8,
    input_size: usize,
    mutant: &mut *const u8,
    donor: *const u8,
    donor_size: usize,
    most: usize,
) -> usize {
    // SAFETY: by the caller's promise.
    let (input, donor) = unsafe { (bytes(input, input_size), bytes(donor, donor_size)) };
    plugin.seed += 1;
    plugin.mutant = or_exit(plugin.server.mutate(plugin.seed, most, input, donor));
    *mutant = plugin.mutant.as_ptr();
    plugin.mutant.len()
}

/// Asks for no steps of trimming. AFL++'s own cuts bytes out, which leaves no valid IR.
#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_init_trim(_: &mut Plugin, _input: *const u8, _size: usize) -> i32 {
    0
}

/// AFL++ heeds `afl_custom_init_trim` only if this and the next are there too.
#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_trim(plugin: &mut Plugin, trimmed: &mut *const u8) -> usize {
    *trimmed = plugin.mutant.as_ptr();
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_post_trim(_: &mut Plugin, _succeeded: u8) -> i32 {
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_deinit(_: Box<Plugin>) {}

/// # Safety
/// `data` must lead to `size` bytes, and have room for `most`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LLVMFuzzerCustomMutator(data: *mut u8, size: usize, most: usize, seed: c_uint) -> usize {
    thread_local!(static SERVER: RefCell<MutatorProcess> = RefCell::new(start()));
    // SAFETY: by the caller's promise.
    let input = unsafe { bytes(data, size) };
    let mutant = or_exit(SERVER.with_borrow_mut(|server| server.mutate(seed.into(), most, input, &[])));
    let size = mutant.len().min(most);
    // SAFETY: by the caller's promise, and the input is no longer in use.
    unsafe { data.copy_from_nonoverlapping(mutant.as_ptr(), size) };
    size
}
