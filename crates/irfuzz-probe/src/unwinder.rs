//! Records the stack of a process that is dying or stuck, in memory that its parent can read afterwards.
//!
//! It changes nothing in the library, so it serves with or without a probe.

use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::atomic::{AtomicPtr, Ordering::SeqCst},
};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, Signal, raise, sigaction, signal};

use crate::{Error, Library, library::Placement, log::Log};

static UNWINDER: AtomicPtr<Unwinder> = AtomicPtr::new(ptr::null_mut());

const FATAL: [Signal; 6] =
    [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGILL, Signal::SIGFPE, Signal::SIGTRAP, Signal::SIGABRT];
/// Ends a stack in the log.
const END: u32 = u32::MAX;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_exact: *mut c_int) -> usize;
}

pub struct Unwinder {
    code: Placement,
    frames: Log,
    on_death: Box<dyn Fn()>,
}

impl Unwinder {
    /// Makes a process record its stack, and go on.
    pub const SAMPLE: Signal = Signal::SIGUSR1;
    /// The outer frames of a deeper stack are left out.
    pub const MOST_FRAMES: usize = 400;

    /// `on_death` runs in a signal handler, when the process is about to die. If it crashes, no stack is recorded.
    ///
    /// # Safety
    /// `on_death` must be safe to run at any point of this thread, and the process must have no other thread that a
    /// fatal signal can reach.
    pub unsafe fn install(library: &Library, on_death: impl Fn() + 'static) -> Result<&'static Self, Error> {
        let code = library.placement.clone();
        let frames = Log::with_capacity(256 * Self::MOST_FRAMES)?;
        let unwinder: &'static Self = Box::leak(Box::new(Self { code, frames, on_death: Box::new(on_death) }));
        UNWINDER.store(ptr::from_ref(unwinder).cast_mut(), SeqCst);
        let signals = FATAL.into_iter().chain([Self::SAMPLE]);
        // SAFETY: libgcc's only lock may be taken twice, and the caller answers for `on_death`.
        unsafe { handle(signals, SigHandler::Handler(on_signal)) }.map(|()| unwinder)
    }

    /// Has this process record nothing from now on, which makes its death quicker.
    pub fn uninstall() {
        UNWINDER.store(ptr::null_mut(), SeqCst);
    }

    /// Does what a fatal signal would, for a process that is about to exit. It may run in a signal handler.
    pub fn record_death() {
        if let Some(unwinder) = installed() {
            (unwinder.on_death)();
            unwinder.record_stack();
        }
    }

    /// The stacks that were recorded, each with its innermost frame first. Only the library's frames are given, as
    /// addresses in its image.
    pub fn take(&self) -> Vec<Vec<usize>> {
        let frames = self.frames.take();
        let stacks = frames.split(|&frame| frame == END).filter(|stack| !stack.is_empty());
        stacks.map(|stack| stack.iter().map(|&frame| frame as usize).collect()).collect()
    }

    /// Runs in signal handlers. Each frame is logged at once, since a broken stack can crash the unwinder.
    fn record_stack(&self) {
        extern "C" fn visit(frame: *mut c_void, count: *mut c_void) -> c_int {
            let mut is_exact = 0;
            // SAFETY: the unwinder passes its frame, and the counter from below.
            let (address, count) = unsafe { (_Unwind_GetIPInfo(frame, &mut is_exact), &mut *count.cast::<usize>()) };
            // The address that a call returns to may be in the next function.
            let address = address.wrapping_sub(usize::from(is_exact == 0));
            if let Some(unwinder) = installed()
                && let Some(frame) = unwinder.code.in_image(address)
            {
                unwinder.frames.push(frame);
                *count += 1;
            }
            c_int::from(*count >= Unwinder::MOST_FRAMES)
        }
        let mut count = 0usize;
        // SAFETY: `visit` takes the counter for what it is.
        unsafe { _Unwind_Backtrace(visit, (&raw mut count).cast()) };
        self.frames.push(END);
    }
}

fn installed() -> Option<&'static Unwinder> {
    // SAFETY: it is null, or `install` stored an unwinder that lives for ever.
    unsafe { UNWINDER.load(SeqCst).as_ref() }
}

/// Installs a handler that runs on a stack of its own, so that it works after the main one has overflowed.
///
/// # Safety
/// The handler must take no lock that the interrupted code may hold.
pub(crate) unsafe fn handle(signals: impl IntoIterator<Item = Signal>, handler: SigHandler) -> Result<(), Error> {
    let memory = vec![0u8; 1 << 20].leak();
    let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the memory is used for nothing else, and is never freed.
    let status = unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    nix::Error::result(status).map_err(Error::system("set a stack for signal handlers"))?;
    let action = SigAction::new(handler, SaFlags::SA_ONSTACK | SaFlags::SA_RESTART, Unwinder::SAMPLE.into());
    for signal in signals {
        // SAFETY: by the caller's promise.
        unsafe { sigaction(signal, &action) }.map_err(Error::system("install a signal handler"))?;
    }
    Ok(())
}

extern "C" fn on_signal(number: c_int) {
    match installed() {
        Some(unwinder) if number == Unwinder::SAMPLE as c_int => unwinder.record_stack(),
        _ => die_of(number),
    }
}

/// Gives a signal its usual effect, as soon as its handler returns. Runs in that handler.
pub(crate) fn die_of(number: c_int) {
    Unwinder::record_death();
    if let Ok(cause) = Signal::try_from(number) {
        // SAFETY: the default action runs no code.
        let _ = unsafe { signal(cause, SigHandler::SigDfl) };
        let _ = raise(cause);
    }
}
