//! The architectures whose code can be run. One more is one row.

use irfuzz_ir::{Architecture, FloatKind, Module};

/// What the program's entry point is called.
pub const START: &str = "irfuzz_start";

pub struct Platform {
    /// That of its [`Architecture`].
    pub name: &'static str,
    /// What follows `qemu-`. There is none for the host.
    pub emulator: Option<&'static str>,
    /// The first that runs an empty program is used. `VLEN` stands for the bits of a vector register.
    pub cpus: &'static [&'static str],
    /// Calls `MAIN`, and exits with its result.
    start: &'static str,
    /// A function that makes a system call with its first three arguments. The fourth is the number.
    system: &'static str,
    /// The numbers of `read` and `write`.
    pub calls: [u32; 2],
    pub abi: Abi,
    pub has_denormals: bool,
}

/// How library routines are called, where that differs from a call of the same types in IR.
#[derive(Clone, Copy)]
pub struct Abi {
    /// What the routines that end in `l` take, if LLVM calls them for one type alone.
    pub long_double: Option<FloatKind>,
    /// Whether even an unsigned word is sign-extended.
    pub sign_extends: bool,
}

const USUAL: Abi = Abi { long_double: Some(FloatKind::Fp128), sign_extends: false };

const AARCH64: Platform = Platform {
    name: "aarch64",
    emulator: Some("aarch64"),
    cpus: &["max,sve-default-vector-length=32,pauth-impdef=on", "max,sve-default-vector-length=32"],
    start: "bl MAIN; mov x8, #93; svc #0",
    system: "mov x8, x3; svc #0; ret",
    calls: [63, 64],
    abi: USUAL,
    has_denormals: true,
};

const ARM: Platform = Platform {
    name: "arm",
    emulator: Some("arm"),
    cpus: &["max"],
    start: "bl MAIN; movs r7, #1; svc #0",
    system: "push {r7, lr}; movs r7, r3; svc #0; pop {r7, pc}",
    calls: [3, 4],
    abi: USUAL,
    has_denormals: false,
};

const PPC64LE: Platform = Platform {
    name: "ppc64le",
    emulator: Some("ppc64le"),
    cpus: &["power10", "power9"],
    start: "addis 2, 12, .TOC.-irfuzz_start@ha; addi 2, 2, .TOC.-irfuzz_start@l; stdu 1, -128(1); bl MAIN; nop; \
            li 0, 1; sc",
    system: "mr 0, 6; sc; blr",
    calls: [3, 4],
    abi: Abi { long_double: None, ..USUAL },
    has_denormals: true,
};

const RISCV64: Platform = Platform {
    name: "riscv64",
    emulator: Some("riscv64"),
    cpus: &[
        "max,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
        "rv64,v=true,vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true,Zfh=true,zbkb=true,zbkc=true",
    ],
    start: "call MAIN; li a7, 93; ecall",
    system: "mv a7, a3; ecall; ret",
    abi: Abi { sign_extends: true, ..USUAL },
    ..AARCH64
};

const MIPS64EL: Platform = Platform {
    name: "mips64el",
    emulator: Some("mips64el"),
    cpus: &["I6400", "Loongson-3A4000", "5KEf"],
    start: "dla $25, MAIN; jalr $25; nop; move $4, $2; li $2, 5058; syscall",
    system: "move $2, $7; syscall; jr $31; nop",
    calls: [5000, 5001],
    abi: Abi { sign_extends: true, ..USUAL },
    has_denormals: true,
};

const MIPSEL: Platform = Platform {
    name: "mipsel",
    emulator: Some("mipsel"),
    cpus: &["mips32r6-generic", "P5600", "74Kf"],
    start: "lui $25, %hi(MAIN); addiu $25, $25, %lo(MAIN); addiu $sp, $sp, -16; jalr $25; nop; move $4, $2; \
            li $2, 4001; syscall",
    calls: [4003, 4004],
    ..MIPS64EL
};

const PLATFORMS: &[Platform] = &[
    Platform {
        name: "x86_64",
        emulator: None,
        cpus: &[""],
        start: "call MAIN; movl %eax, %edi; movl $60, %eax; syscall",
        system: "movl %ecx, %eax; syscall; ret",
        calls: [0, 1],
        abi: Abi { long_double: None, ..USUAL },
        has_denormals: true,
    },
    Platform {
        name: "i686",
        emulator: Some("i386"),
        cpus: &["max"],
        start: "call MAIN; movl %eax, %ebx; movl $1, %eax; int $0x80",
        system: "pushl %ebx; movl 8(%esp), %ebx; movl 12(%esp), %ecx; movl 16(%esp), %edx; movl 20(%esp), %eax; \
                 int $0x80; popl %ebx; ret",
        calls: [3, 4],
        abi: Abi { long_double: None, ..USUAL },
        has_denormals: true,
    },
    AARCH64,
    Platform { name: "aarch64_be", emulator: Some("aarch64_be"), ..AARCH64 },
    ARM,
    Platform { name: "armeb", emulator: Some("armeb"), ..ARM },
    RISCV64,
    Platform {
        name: "riscv32",
        emulator: Some("riscv32"),
        cpus: &[
            "max,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
            "rv32,v=true,vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true,Zfh=true,zbkb=true,zbkc=true",
        ],
        ..RISCV64
    },
    PPC64LE,
    Platform { name: "ppc64", emulator: Some("ppc64"), ..PPC64LE },
    Platform {
        name: "ppc",
        emulator: Some("ppc"),
        cpus: &["7457"],
        start: "stwu 1, -16(1); bl MAIN; li 0, 1; sc",
        ..PPC64LE
    },
    Platform {
        name: "s390x",
        emulator: Some("s390x"),
        cpus: &["max"],
        start: "aghi %r15, -160; brasl %r14, MAIN; svc 1",
        system: "lgr %r1, %r5; svc 0; br %r14",
        calls: [3, 4],
        abi: USUAL,
        has_denormals: true,
    },
    MIPS64EL,
    Platform { name: "mips64", emulator: Some("mips64"), ..MIPS64EL },
    MIPSEL,
    Platform { name: "mips", emulator: Some("mips"), ..MIPSEL },
    Platform {
        name: "loongarch64",
        emulator: Some("loongarch64"),
        cpus: &["la464"],
        start: "bl MAIN; ori $a7, $zero, 93; syscall 0",
        system: "move $a7, $a3; syscall 0; jr $ra",
        ..RISCV64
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

fn add_function(module: &mut Module, name: &str, body: &str) {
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
