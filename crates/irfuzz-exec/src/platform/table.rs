//! One row for each platform.

use irfuzz_ir::{FloatKind, interpret::ArgumentList};

use super::row::{Abi, Mapping, Platform, RunnerKind, System, SystemCalls, WASM_CALLS};

const USUAL: Abi = Abi { system: System::Elf, long_double: Some(FloatKind::Fp128), sign_extends: false, option: None };

const X86_LEVELS: &[&[&str]] = &[
    &[r#""target-cpu"="x86-64-v2""#, r#""target-features"="""#],
    &[r#""target-cpu"="x86-64-v3""#, r#""target-features"="""#],
];

/// With a `va_arg` instruction that follows the ABI.
const fn list_of(size: u64) -> Option<ArgumentList> {
    Some(ArgumentList { size, has_va_arg: true })
}

/// One that only the code which Clang writes out can read.
const fn opaque_list_of(size: u64) -> Option<ArgumentList> {
    Some(ArgumentList { size, has_va_arg: false })
}

const fn calls(read: u32, write: u32, sigaction: u32, mmap: u64) -> SystemCalls {
    SystemCalls { read, write, sigaction, mapping: Some(Mapping { number: mmap, anonymous: 0x20, is_indirect: false }) }
}

const fn mips_calls(read: u32, write: u32, sigaction: u32, mmap: u64) -> SystemCalls {
    let mapping = Mapping { number: mmap, anonymous: 0x800, is_indirect: false };
    SystemCalls { read, write, sigaction, mapping: Some(mapping) }
}

const X86_64: Platform = Platform {
    name: "x86_64",
    runner: RunnerKind::Native,
    cpus: &[""],
    extensions: "",
    plain_cpus: X86_LEVELS,
    argument_list: list_of(24),
    start: "call MAIN; movl %eax, %edi; movl $60, %eax; syscall",
    system: "movq %rcx, %r10; movl %r8d, %eax; xorl %r9d, %r9d; syscall; ret",
    calls: calls(0, 1, 13, 9),
    abi: Abi { long_double: None, ..USUAL },
    has_denormals: true,
};

const I686: Platform = Platform {
    name: "i686",
    runner: RunnerKind::Qemu("i386"),
    cpus: &["max"],
    extensions: "",
    plain_cpus: &[],
    argument_list: list_of(4),
    start: "call MAIN; movl %eax, %ebx; movl $1, %eax; int $0x80",
    system: "pushl %ebx; pushl %esi; movl 12(%esp), %ebx; movl 16(%esp), %ecx; movl 20(%esp), %edx; \
                 movl 24(%esp), %esi; movl 28(%esp), %eax; int $0x80; popl %esi; popl %ebx; ret",
    calls: calls(3, 4, 174, 192),
    abi: Abi { long_double: None, ..USUAL },
    has_denormals: true,
};

const AARCH64: Platform = Platform {
    name: "aarch64",
    runner: RunnerKind::Qemu("aarch64"),
    cpus: &[
        "max,sve-default-vector-length=VBYTES,sme-default-vector-length=VBYTES,pauth-impdef=on",
        "max,sve-default-vector-length=VBYTES",
    ],
    extensions: "+v8.4a,+neon,+crypto,+sha3,+sm4,+fullfp16,+fp16fml,+dotprod,+bf16,+i8mm,+altnzcv,+fptoint,+mte,+sve2,+sme",
    plain_cpus: &[&[r#""target-cpu"="generic""#, r#""target-features"="+neon""#]],
    argument_list: opaque_list_of(32),
    start: "bl MAIN; mov x8, #93; svc #0",
    // A feature can make `x8` callee-saved.
    system: "mov x6, x8; mov x8, x4; mov x5, #0; svc #0; mov x8, x6; ret",
    calls: calls(63, 64, 134, 222),
    abi: USUAL,
    has_denormals: true,
};

const ARM: Platform = Platform {
    name: "arm",
    runner: RunnerKind::Qemu("arm"),
    cpus: &["max"],
    extensions: "+v8,+thumb2,+dsp,+hwdiv,+hwdiv-arm,+db,+crc,+neon,+fp-armv8,+fullfp16,+dotprod",
    plain_cpus: &[],
    argument_list: list_of(4),
    start: "bl MAIN; movs r7, #1; svc #0",
    system: "push {r7, lr}; ldr r7, [sp, #8]; svc #0; pop {r7, pc}",
    calls: calls(3, 4, 174, 192),
    abi: USUAL,
    has_denormals: false,
};

const PPC64LE: Platform = Platform {
    name: "ppc64le",
    runner: RunnerKind::Qemu("ppc64le"),
    cpus: &["power10", "power9"],
    extensions: "",
    plain_cpus: &[],
    argument_list: list_of(8),
    // The two words are `vxor 0, 0, 0` and `mtvscr 0`, after which AltiVec keeps denormal numbers.
    start: "addis 2, 12, .TOC.-irfuzz_start@ha; addi 2, 2, .TOC.-irfuzz_start@l; .long 0x100004c4, 0x10000644; \
            stdu 1, -128(1); bl MAIN; nop; li 0, 1; sc",
    system: "mr 0, 7; li 8, 0; sc; blr",
    calls: calls(3, 4, 173, 90),
    abi: Abi { long_double: Some(FloatKind::PpcFp128), ..USUAL },
    has_denormals: true,
};

const RISCV64: Platform = Platform {
    name: "riscv64",
    runner: RunnerKind::Qemu("riscv64"),
    cpus: &[
        "max,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
        "rv64,v=true,vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true,Zfh=true,zbkb=true,zbkc=true",
    ],
    extensions: "+m,+a,+f,+d,+c,+v,+zfh,+zba,+zbb,+zbc,+zbs,+zbkb,+zbkc,+zbkx,+zkn,+zks",
    plain_cpus: &[],
    argument_list: list_of(8),
    start: "call MAIN; li a7, 93; ecall",
    system: "mv a7, a4; li a5, 0; ecall; ret",
    abi: Abi { sign_extends: true, ..USUAL },
    ..AARCH64
};

const MIPS64EL: Platform = Platform {
    name: "mips64el",
    runner: RunnerKind::Qemu("mips64el"),
    cpus: &["I6400", "Loongson-3A4000", "5KEf"],
    extensions: "",
    plain_cpus: &[],
    argument_list: list_of(8),
    start: "dla $25, MAIN; jalr $25; nop; move $4, $2; li $2, 5058; syscall",
    system: "move $2, $8; move $9, $0; syscall; jr $31; nop",
    calls: mips_calls(5000, 5001, 5013, 5009),
    abi: Abi { sign_extends: true, ..USUAL },
    has_denormals: true,
};

const MIPSEL: Platform = Platform {
    name: "mipsel",
    runner: RunnerKind::Qemu("mipsel"),
    cpus: &["mips32r6-generic", "P5600", "74Kf"],
    argument_list: list_of(4),
    start: "lui $25, %hi(MAIN); addiu $25, $25, %lo(MAIN); addiu $sp, $sp, -16; jalr $25; nop; move $4, $2; \
            li $2, 4001; syscall",
    system: "lw $2, 16($sp); syscall; jr $31; nop",
    calls: mips_calls(4003, 4004, 4194, 4210),
    ..MIPS64EL
};

pub const PLATFORMS: &[Platform] = &[
    X86_64,
    Platform { abi: Abi { system: System::Darwin, ..X86_64.abi }, ..X86_64 },
    Platform { abi: Abi { system: System::Windows, ..X86_64.abi }, argument_list: opaque_list_of(8), ..X86_64 },
    I686,
    Platform { abi: Abi { system: System::Windows, ..I686.abi }, ..I686 },
    AARCH64,
    Platform { abi: Abi { system: System::Darwin, ..USUAL }, argument_list: list_of(8), ..AARCH64 },
    Platform { abi: Abi { system: System::Windows, ..USUAL }, argument_list: opaque_list_of(8), ..AARCH64 },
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
        argument_list: list_of(4),
        ..RISCV64
    },
    PPC64LE,
    Platform { name: "ppc64", runner: RunnerKind::Qemu("ppc64"), ..PPC64LE },
    Platform {
        name: "ppc",
        runner: RunnerKind::Qemu("ppc"),
        cpus: &["7457"],
        argument_list: list_of(12),
        start: ".long 0x100004c4, 0x10000644; stwu 1, -16(1); bl MAIN; li 0, 1; sc",
        ..PPC64LE
    },
    Platform {
        name: "s390x",
        runner: RunnerKind::Qemu("s390x"),
        cpus: &["max"],
        extensions: "+distinct-ops,+high-word,+interlocked-access1,+load-store-on-cond,+load-store-on-cond-2,+fp-extension,\
                     +population-count,+load-and-trap,+load-and-zero-rightmost-byte,+miscellaneous-extensions,\
                     +miscellaneous-extensions-2,+miscellaneous-extensions-3,+vector,+vector-enhancements-1,\
                     +vector-enhancements-2",
        plain_cpus: &[],
        argument_list: opaque_list_of(32),
        start: "aghi %r15, -160; brasl %r14, MAIN; svc 1",
        system: "lgr %r1, %r6; svc 0; br %r14",
        calls: SystemCalls { mapping: Some(Mapping { number: 90, anonymous: 0x20, is_indirect: true }), ..ARM.calls },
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
        extensions: "",
        start: "bl MAIN; ori $a7, $zero, 93; syscall 0",
        system: "move $a7, $a4; move $a5, $zero; syscall 0; jr $ra",
        ..RISCV64
    },
    Platform {
        name: "sparcv9",
        runner: RunnerKind::Qemu("sparc64"),
        cpus: &["TI-UltraSparc-II"],
        extensions: "",
        start: "sub %sp, 192, %sp; call MAIN; nop; mov 1, %g1; ta 0x6d",
        // Its `sigaction` takes the size of a set of signals as a fifth argument.
        system: "mov %o4, %g1; mov %o3, %o4; mov 0, %o5; ta 0x6d; retl; nop",
        calls: calls(3, 4, 102, 71),
        argument_list: opaque_list_of(8),
        abi: USUAL,
        ..RISCV64
    },
    Platform {
        name: "hexagon",
        runner: RunnerKind::Qemu("hexagon"),
        cpus: &["v73", "v67"],
        extensions: "",
        plain_cpus: &[],
        argument_list: None,
        start: "call MAIN; r6 = #93; trap0(#1)",
        system: "r6 = r4; r5 = #0; trap0(#1); jumpr r31",
        abi: Abi { option: Some("-hexagon-small-data-threshold=0"), ..USUAL },
        ..AARCH64
    },
    Platform {
        name: "wasm",
        runner: RunnerKind::Wasmi,
        cpus: &[""],
        extensions: "",
        plain_cpus: &[],
        argument_list: None,
        start: "",
        system: "",
        calls: WASM_CALLS,
        ..AARCH64
    },
];
