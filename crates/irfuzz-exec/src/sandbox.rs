//! Confines a program, or the emulator that runs it. Wrong code can jump anywhere, so it gets few system calls.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Child, Command},
};

use libc::*;
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit, set_parent_process_death_signal, setrlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule, TargetArch,
};

/// Turns the program into one that confines itself, and then becomes the command that follows.
const ARGUMENT: &str = "--internal-sandbox";

/// The exit status if the system does not let the command start.
pub const CANNOT_START: i32 = 126;

const LIMITS: [(Resource, u64); 5] = [
    (Resource::Data, 1 << 30),
    (Resource::Stack, 8 << 20),
    (Resource::Cpu, 600),
    (Resource::Fsize, 0),
    // Unlike zero, this also keeps a core dump from a handler that the system pipes it to.
    (Resource::Core, 1),
];

/// What the dynamic loader and QEMU need. None of them changes a file.
const ALLOWED: [c_long; 31] = [
    SYS_read,
    SYS_pread64,
    SYS_write,
    SYS_writev,
    SYS_lseek,
    SYS_close,
    SYS_fstat,
    SYS_newfstatat,
    SYS_mmap,
    SYS_munmap,
    SYS_mremap,
    SYS_mprotect,
    SYS_madvise,
    SYS_brk,
    SYS_futex,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_sigsuspend,
    SYS_arch_prctl,
    SYS_set_tid_address,
    SYS_getpid,
    SYS_gettid,
    SYS_getrandom,
    SYS_clock_gettime,
    SYS_clock_nanosleep,
    SYS_uname,
    SYS_sched_getaffinity,
    SYS_execve,
    SYS_exit,
    SYS_exit_group,
];

/// `host` is a program that calls [`confine_if_asked`].
pub fn command(host: &Path, words: &[OsString]) -> Command {
    let mut command = Command::new(host);
    command.arg(ARGUMENT).args(words).process_group(0);
    command
}

/// Until now it could open files for reading, since it had to load itself.
pub fn seal(child: &Child) -> io::Result<()> {
    prlimit(Some(Pid::from_child(child)), Resource::Nofile, Rlimit { current: Some(0), maximum: Some(0) })?;
    Ok(())
}

/// Does not return if this process was started in order to run a program.
pub fn confine_if_asked() {
    if let [_, argument, program, rest @ ..] = &env::args_os().collect::<Vec<OsString>>()[..]
        && argument == ARGUMENT
    {
        let error = confine().err().unwrap_or_else(|| Command::new(program).args(rest).env_clear().exec().into());
        eprintln!("cannot confine and start {}: {error}", program.display());
        process::exit(CANNOT_START);
    }
}

fn confine() -> Result<(), Box<dyn Error>> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    for (resource, most) in LIMITS {
        let most = rustix::process::getrlimit(resource).maximum.map_or(most, |hard| hard.min(most));
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })?;
    }
    let own_id = u64::from(process::id());
    let thread = CLONE_THREAD as u64;
    let with_conditions = [
        (SYS_openat, 2, SeccompCmpOp::MaskedEq((O_ACCMODE | O_CREAT | O_TRUNC) as u64), 0),
        (SYS_clone, 0, SeccompCmpOp::MaskedEq(thread), thread),
        (SYS_prlimit64, 2, SeccompCmpOp::Eq, 0),
        // QEMU dies of the signal that its guest got.
        (SYS_kill, 0, SeccompCmpOp::Eq, own_id),
        (SYS_tgkill, 0, SeccompCmpOp::Eq, own_id),
    ];
    let mut rules: BTreeMap<_, _> = ALLOWED.into_iter().map(|call| (call, Vec::new())).collect();
    for (call, argument, test, value) in with_conditions {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Qword, test, value)?;
        rules.insert(call, vec![SeccompRule::new(vec![condition])?]);
    }
    let filter =
        SeccompFilter::new(rules, SeccompAction::Errno(ENOSYS as u32), SeccompAction::Allow, TargetArch::x86_64)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
