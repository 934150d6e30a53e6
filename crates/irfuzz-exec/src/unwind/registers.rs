//! The registers that an unwinder restores on each platform, and the assembly that moves them to and from memory.

use std::ops::Range;

/// Each register has this many bytes in `@irfuzz.registers`.
pub const PLACE: usize = 16;

pub struct RegisterFile {
    platforms: &'static [&'static str],
    pub stack_pointer: u16,
    pub return_address: u16,
    /// Where a landing pad finds the selector.
    pub selector: u16,
    /// How far the canonical frame address is above the caller's stack pointer.
    pub bias: u64,
    /// These begin and end both routines. The end jumps to the return address.
    entry: &'static str,
    exit: &'static str,
    /// Those that every CPU has.
    pub general: &'static [Bank],
    /// A CPU has the first few of these.
    pub optional: &'static [Bank],
}

/// Registers of one kind. In the instructions, `REG` stands for a register and `OFFSET` for its place.
pub struct Bank {
    /// Runs of DWARF numbers, each with the name of its first register. A number at the end of a name counts up.
    runs: &'static [(Range<u16>, &'static str)],
    pub bytes: usize,
    store: &'static str,
    load: &'static str,
}

const RISCV_WORDS: &[(Range<u16>, &str)] = &[(1..3, "x1"), (8..10, "x8"), (11..12, "x11"), (18..28, "x18")];
const RISCV_FLOATS: Bank = Bank {
    runs: &[(40..42, "f8"), (50..60, "f18")],
    bytes: 8,
    store: "fsd REG, OFFSET(a0)",
    load: "fld REG, OFFSET(a0)",
};
const RISCV64: RegisterFile = RegisterFile {
    platforms: &["riscv64"],
    stack_pointer: 2,
    return_address: 1,
    selector: 11,
    bias: 0,
    entry: "",
    exit: "ret",
    general: &[Bank { runs: RISCV_WORDS, bytes: 8, store: "sd REG, OFFSET(a0)", load: "ld REG, OFFSET(a0)" }],
    optional: &[RISCV_FLOATS],
};

const FILES: &[RegisterFile] = &[
    RegisterFile {
        platforms: &["x86_64"],
        stack_pointer: 7,
        return_address: 16,
        selector: 1,
        bias: 0,
        entry: "popq %rcx",
        exit: "jmp *%rcx",
        general: &[Bank {
            runs: &[(1..2, "rdx"), (3..4, "rbx"), (6..7, "rbp"), (7..8, "rsp"), (12..16, "r12"), (16..17, "rcx")],
            bytes: 8,
            store: "movq %REG, OFFSET(%rdi)",
            load: "movq OFFSET(%rdi), %REG",
        }],
        optional: &[],
    },
    RegisterFile {
        platforms: &["i686"],
        stack_pointer: 4,
        return_address: 8,
        selector: 2,
        bias: 0,
        entry: "popl %ecx; movl (%esp), %eax",
        exit: "jmp *%ecx",
        general: &[Bank {
            runs: &[
                (2..3, "edx"),
                (3..4, "ebx"),
                (4..5, "esp"),
                (5..6, "ebp"),
                (6..7, "esi"),
                (7..8, "edi"),
                (8..9, "ecx"),
            ],
            bytes: 4,
            store: "movl %REG, OFFSET(%eax)",
            load: "movl OFFSET(%eax), %REG",
        }],
        optional: &[],
    },
    RegisterFile {
        platforms: &["aarch64", "aarch64_be"],
        stack_pointer: 31,
        return_address: 30,
        selector: 1,
        bias: 0,
        entry: "mov x9, sp",
        exit: "mov sp, x9; ret",
        general: &[Bank {
            runs: &[(1..2, "x1"), (19..31, "x19"), (31..32, "x9")],
            bytes: 8,
            store: "str REG, [x0, #OFFSET]",
            load: "ldr REG, [x0, #OFFSET]",
        }],
        optional: &[Bank {
            runs: &[(72..80, "d8")],
            bytes: 8,
            store: "str REG, [x0, #OFFSET]",
            load: "ldr REG, [x0, #OFFSET]",
        }],
    },
    RISCV64,
    RegisterFile {
        platforms: &["riscv32"],
        general: &[Bank { runs: RISCV_WORDS, bytes: 4, store: "sw REG, OFFSET(a0)", load: "lw REG, OFFSET(a0)" }],
        ..RISCV64
    },
    RegisterFile {
        platforms: &["s390x"],
        stack_pointer: 15,
        return_address: 14,
        selector: 7,
        bias: 160,
        entry: "",
        exit: "br %r14",
        general: &[Bank {
            runs: &[(6..16, "r6")],
            bytes: 8,
            store: "stg %REG, OFFSET(%r2)",
            load: "lg %REG, OFFSET(%r2)",
        }],
        optional: &[Bank {
            runs: &[
                (24..25, "f8"),
                (25..26, "f10"),
                (26..27, "f12"),
                (27..28, "f14"),
                (28..29, "f9"),
                (29..30, "f11"),
                (30..31, "f13"),
                (31..32, "f15"),
            ],
            bytes: 8,
            store: "std %REG, OFFSET(%r2)",
            load: "ld %REG, OFFSET(%r2)",
        }],
    },
    RegisterFile {
        platforms: &["ppc64", "ppc64le"],
        stack_pointer: 1,
        return_address: 65,
        selector: 4,
        bias: 0,
        entry: "mflr 5",
        exit: "mtlr 5; blr",
        general: &[
            Bank {
                runs: &[(1..2, "1"), (4..5, "4"), (14..32, "14"), (65..66, "5")],
                bytes: 8,
                store: "std REG, OFFSET(3)",
                load: "ld REG, OFFSET(3)",
            },
            // Each field of the condition register is saved as the whole word.
            Bank {
                runs: &[(70..73, "2")],
                bytes: 4,
                store: "mfcr 0; stw 0, OFFSET(3)",
                load: "lwz 0, OFFSET(3); mtcrf 128>>REG, 0",
            },
            Bank { runs: &[(46..64, "14")], bytes: 8, store: "stfd REG, OFFSET(3)", load: "lfd REG, OFFSET(3)" },
        ],
        optional: &[],
    },
    RegisterFile {
        platforms: &["loongarch64"],
        stack_pointer: 3,
        selector: 5,
        exit: "jr $ra",
        general: &[Bank {
            runs: &[(1..2, "r1"), (3..4, "r3"), (5..6, "r5"), (22..32, "r22")],
            bytes: 8,
            store: "st.d $REG, $a0, OFFSET",
            load: "ld.d $REG, $a0, OFFSET",
        }],
        optional: &[Bank {
            runs: &[(56..64, "f24")],
            bytes: 8,
            store: "fst.d $REG, $a0, OFFSET",
            load: "fld.d $REG, $a0, OFFSET",
        }],
        ..RISCV64
    },
];

impl RegisterFile {
    pub fn of(platform: &str) -> Option<&'static Self> {
        FILES.iter().find(|file| file.platforms.contains(&platform))
    }

    /// The bodies of `irfuzz_save` and `irfuzz_restore`. Each takes the address of `@irfuzz.registers`.
    pub fn routines(&self, banks: &[&Bank]) -> [String; 2] {
        let routine = |template: fn(&Bank) -> &str| {
            let moves = banks.iter().flat_map(|bank| bank.instructions(template(bank)));
            [self.entry.into()].into_iter().chain(moves).chain([self.exit.into()]).collect::<Vec<_>>().join("; ")
        };
        [routine(|bank| bank.store), routine(|bank| bank.load)]
    }
}

impl Bank {
    pub fn has(&self, number: u16) -> bool {
        self.runs.iter().any(|(numbers, _)| numbers.contains(&number))
    }

    fn instructions(&self, template: &str) -> Vec<String> {
        let mut instructions = Vec::new();
        for (numbers, first) in self.runs {
            let stem = first.trim_end_matches(char::is_numeric);
            for (step, number) in (0..).zip(numbers.clone()) {
                let name =
                    first[stem.len()..].parse().map_or(stem.into(), |start: u16| format!("{stem}{}", start + step));
                instructions
                    .push(template.replace("REG", &name).replace("OFFSET", &(usize::from(number) * PLACE).to_string()));
            }
        }
        instructions
    }
}
