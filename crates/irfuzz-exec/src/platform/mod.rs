//! The architectures whose code can be run. One more is one row.

use irfuzz_ir::{Architecture, FloatKind, Module};

/// What the program's entry point is called.
pub const START: &str = "irfuzz_start";

pub struct Platform {
    /// That of its [`Architecture`].
    pub name: &'static str,
    pub runner: RunnerKind,
    /// The first that runs an empty program is used. `VLEN` stands for the bits of a vector register.
    pub cpus: &'static [&'static str],
    /// Calls `MAIN`, and exits with its result.
    start: &'static str,
    /// A function that makes a system call with its first four arguments. The fifth is the number.
    system: &'static str,
    pub calls: SystemCalls,
    pub abi: Abi,
    pub has_denormals: bool,
}

/// What runs the programs of a platform.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunnerKind {
    Native,
    /// Holds what follows `qemu-`.
    Qemu(&'static str),
    Wasmi,
}

#[derive(Clone, Copy)]
pub struct SystemCalls {
    pub read: u32,
    pub write: u32,
    pub sigaction: u32,
}

/// irfuzz itself answers these.
pub const WASM_CALLS: SystemCalls = SystemCalls { read: 0, write: 1, sigaction: 2 };

/// How objects are linked, and how library routines are called where that differs from a call of the same types in IR.
#[derive(Clone, Copy)]
pub struct Abi {
    /// What the routines that end in `l` take, if LLVM calls them for one type alone.
    pub long_double: Option<FloatKind>,
    /// Whether even an unsigned word is sign-extended.
    pub sign_extends: bool,
    /// An option of `llc` without which lld cannot link the code.
    pub option: Option<&'static str>,
}

const USUAL: Abi = Abi { long_double: Some(FloatKind::Fp128), sign_extends: false, option: None };

const AARCH64: Platform = Platform {
    name: "aarch64",
    runner: RunnerKind::Qemu("aarch64"),
    cpus: &["max,sve-default-vector-length=32,pauth-impdef=on", "max,sve-default-vector-length=32"],
    start: "bl MAIN; mov x8, #93; svc #0",
    system: "mov x8, x4; svc #0; ret",
    calls: SystemCalls { read: 63, write: 64, sigaction: 134 },
    abi: USUAL,
    has_denormals: true,
};

const ARM: Platform = Platform {
    name: "arm",
    runner: RunnerKind::Qemu("arm"),
    cpus: &["max"],
    start: "bl MAIN; movs r7, #1; svc #0",
    system: "push {r7, lr}; ldr r7, [sp, #8]; svc #0; pop {r7, pc}",
    calls: SystemCalls { read: 3, write: 4, sigaction: 174 },
    abi: USUAL,
    has_denormals: false,
};

const PPC64LE: Platform = Platform {
    name: "ppc64le",
    runner: RunnerKind::Qemu("ppc64le"),
    cpus: &["power10", "power9"],
    start: "addis 2, 12, .TOC.-irfuzz_start@ha; addi 2, 2, .TOC.-irfuzz_start@l; stdu 1, -128(1); bl MAIN; nop; \
            li 0, 1; sc",
    system: "mr 0, 7; sc; blr",
    calls: SystemCalls { read: 3, write: 4, sigaction: 173 },
    abi: Abi { long_double: None, ..USUAL },
    has_denormals: true,
};

const RISCV64: Platform = Platform {
    name: "riscv64",
    runner: RunnerKind::Qemu("riscv64"),
    cpus: &[
        "max,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
        "rv64,v=true,vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true,Zfh=true,zbkb=true,zbkc=true",
    ],
    start: "call MAIN; li a7, 93; ecall",
    system: "mv a7, a4; ecall; ret",
    abi: Abi { sign_extends: true, ..USUAL },
    ..AARCH64
};

const MIPS64EL: Platform = Platform {
    name: "mips64el",
    runner: RunnerKind::Qemu("mips64el"),
    cpus: &["I6400", "Loongson-3A4000", "5KEf"],
    start: "dla $25, MAIN; jalr $25; nop; move $4, $2; li $2, 5058; syscall",
    system: "move $2, $8; syscall; jr $31; nop",
    calls: SystemCalls { read: 5000, write: 5001, sigaction: 5013 },
    abi: Abi { sign_extends: true, ..USUAL },
    has_denormals: true,
};

const MIPSEL: Platform = Platform {
    name: "mipsel",
    runner: RunnerKind::Qemu("mipsel"),
    cpus: &["mips32r6-generic", "P5600", "74Kf"],
    start: "lui $25, %hi(MAIN); addiu $25, $25, %lo(MAIN); addiu $sp, $sp, -16; jalr $25; nop; move $4, $2; \
            li $2, 4001; syscall",
    system: "lw $2, 16($sp); syscall; jr $31; nop",
    calls: SystemCalls { read: 4003, write: 4004, sigaction: 4194 },
    ..MIPS64EL
};

const PLATFORMS: &[Platform] = &[
    Platform {
        name: "x86_64",
        runner: RunnerKind::Native,
        cpus: &[""],
        start: "call MAIN; movl %eax, %edi; movl $60, %eax; syscall",
        system: "movq %rcx, %r10; movl %r8d, %eax; syscall; ret",
        calls: SystemCalls { read: 0, write: 1, sigaction: 13 },
        abi: Abi { long_double: None, ..USUAL },
        has_denormals: true,
    },
    Platform {
        name: "i686",
        runner: RunnerKind::Qemu("i386"),
        cpus: &["max"],
        start: "call MAIN; movl %eax, %ebx; movl $1, %eax; int $0x80",
        system: "pushl %ebx; pushl %esi; movl 12(%esp), %ebx; movl 16(%esp), %ecx; movl 20(%esp), %edx; \
                 movl 24(%esp), %esi; movl 28(%esp), %eax; int $0x80; popl %esi; popl %ebx; ret",
        calls: SystemCalls { read: 3, write: 4, sigaction: 174 },
        abi: Abi { long_double: None, ..USUAL },
        has_denormals: true,
    },
    AARCH64,
    Platform { name: "aarch64_be", runner: RunnerKind::Qemu("aarch64_be"), ..AARCH64 },
    ARM,
    Platform { name: "armeb", runner: RunnerKind::Qemu("armeb"), ..ARM },
    RISCV64,
    Platform {
        name: "riscv32",
        runner: RunnerKind::Qemu("riscv32"),
        cpus: &[
            "max,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
            "rv32,v=true,vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true,Zfh=true,zbkb=true,zbkc=true",
        ],
        ..RISCV64
    },
    PPC64LE,
    Platform { name: "ppc64", runner: RunnerKind::Qemu("ppc64"), ..PPC64LE },
    Platform {
        name: "ppc",
        runner: RunnerKind::Qemu("ppc"),
        cpus: &["7457"],
        start: "stwu 1, -16(1); bl MAIN; li 0, 1; sc",
        ..PPC64LE
    },
    Platform {
        name: "s390x",
        runner: RunnerKind::Qemu("s390x"),
        cpus: &["max"],
        start: "aghi %r15, -160; brasl %r14, MAIN; svc 1",
        system: "lgr %r1, %r6; svc 0; br %r14",
        calls: SystemCalls { read: 3, write: 4, sigaction: 174 },
        abi: USUAL,
        has_denormals: true,
    },
    MIPS64EL,
    Platform { name: "mips64", runner: RunnerKind::Qemu("mips64"), ..MIPS64EL },
    MIPSEL,
    Platform { name: "mips", runner: RunnerKind::Qemu("mips"), ..MIPSEL },
    Platform {
        name: "loongarch64",
        runner: RunnerKind::Qemu("loongarch64"),
        cpus: &["la464"],
        start: "bl MAIN; ori $a7, $zero, 93; syscall 0",
        system: "move $a7, $a4; syscall 0; jr $ra",
        ..RISCV64
    },
    Platform {
        name: "hexagon",
        runner: RunnerKind::Qemu("hexagon"),
        cpus: &["v73", "v67"],
        start: "call MAIN; r6 = #93; trap0(#1)",
        system: "r6 = r4; trap0(#1); jumpr r31",
        abi: Abi { option: Some("-hexagon-small-data-threshold=0"), ..USUAL },
        ..AARCH64
    },
    Platform {
        name: "wasm",
        runner: RunnerKind::Wasmi,
        cpus: &[""],
        start: "",
        system: "",
        calls: WASM_CALLS,
        ..AARCH64
    },
];

/// Whether a platform is known for a normal triple. Its emulator may be missing.
pub fn can_run(triple: &str) -> bool {
    Platform::of(triple).is_some()
}

pub fn names() -> String {
    PLATFORMS.iter().map(|it| it.name).collect::<Vec<_>>().join(", ")
}

impl Platform {
    pub fn of(triple: &str) -> Option<&'static Self> {
        let architecture = Architecture::of(triple)?;
        // The others have another object format, or pointers of another width.
        let suits = |part: &str| {
            ["unknown", "none", "pc", "ibm", "linux", "elf", "gnu", "gnuabi64", "musl"].contains(&part)
                || part.contains("eabi")
                || part.starts_with("android")
                || part.starts_with("wasi")
        };
        PLATFORMS.iter().find(|it| it.name == architecture.name).filter(|_| triple.split('-').skip(1).all(suits))
    }

    pub fn is_x86(&self) -> bool {
        matches!(self.name, "x86_64" | "i686")
    }

    pub fn add_start(&self, module: &mut Module, main: &str) {
        add_function(module, START, &self.start.replace("MAIN", main));
    }

    pub fn add_system_call(&self, module: &mut Module) {
        add_function(module, "irfuzz_system", self.system);
    }
}

/// WebAssembly has no bodies for these, since irfuzz calls the driver and is called by it.
fn add_function(module: &mut Module, name: &str, body: &str) {
    if body.is_empty() {
        return;
    }
    module.add_assembly(&format!(".text; .p2align 2; .globl {name}; .type {name}, STT_FUNC"));
    module.add_assembly(&format!("{name}: {body}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_elf_with_the_usual_pointers_can_be_run() {
        let name = |triple| Platform::of(triple).map(|it| it.name);
        assert_eq!(name("thumbv7-unknown-linux-gnueabihf"), Some("arm"));
        assert_eq!(name("powerpc64le"), Some("ppc64le"));
        for triple in
            ["arm64-apple-macosx", "x86_64-pc-windows-msvc", "x86_64-unknown-linux-gnux32", "ppcle", "nvptx64"]
        {
            assert_eq!(name(triple), None, "{triple}");
        }
    }
}
