//! The signal handlers that drive the probe. Everything here but `install` runs in a signal handler.

use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::atomic::{AtomicPtr, Ordering::SeqCst},
};

use libc::{REG_RIP, REG_RSI, siginfo_t, ucontext_t};
use nix::sys::signal::{SigHandler, Signal};

use crate::{Error, Probe, unwinder};

static PROBE: AtomicPtr<Probe> = AtomicPtr::new(ptr::null_mut());

pub fn is_installed() -> bool {
    !PROBE.load(SeqCst).is_null()
}

pub fn install(probe: &'static Probe) -> Result<(), Error> {
    PROBE.store(ptr::from_ref(probe).cast_mut(), SeqCst);
    // SAFETY: `on_signal` takes no lock that the interrupted code may hold.
    unsafe { unwinder::handle([Signal::SIGTRAP, Signal::SIGSEGV], SigHandler::SigAction(on_signal)) }
}

extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: `install` stored a probe that lives for ever, and the kernel passes a valid `info` and `context`.
    let (probe, accessed, argument, rip) = unsafe {
        let registers = &mut (*context.cast::<ucontext_t>()).uc_mcontext.gregs;
        let argument = registers[REG_RSI as usize] as usize;
        (&*PROBE.load(SeqCst), (*info).si_addr() as usize, argument, &mut registers[REG_RIP as usize])
    };
    let resume = match number {
        libc::SIGTRAP => probe.enter_block(*rip as usize - 1).or_else(|| probe.pass_mark(*rip as usize - 1, argument)),
        // SAFETY: the kernel reports the instruction that faulted.
        libc::SIGSEGV => unsafe { probe.read_table(*rip as usize, accessed) },
        _ => None,
    };
    match resume {
        Some(address) => *rip = address as i64,
        None => unwinder::die_of(number),
    }
}
