//! The registers that an unwinder restores or clobbers on each platform, and the assembly that moves them to and from memory.

use std::ops::Range;

/// Each register has this many bytes in `@irfuzz.registers`.
pub const PLACE: usize = 16;
/// The last place is no register's. Those that a call may change are loaded from there.
pub const JUNK_PLACE: usize = 127 * PLACE;

pub struct RegisterFile {
    platforms: &'static [&'static str],
    pub stack_pointer: u16,
    pub return_address: u16,
    /// Where a landing pad finds the selector.
    pub selector: u16,
    /// Where it finds the exception, unless that is the register in which `irfuzz_restore` gets its argument.
    pub exception: Option<u16>,
    /// How far the canonical frame address is above the caller's stack pointer.
    pub bias: u64,
    /// These begin and end both routines. The end jumps to the return address.
    entry: &'static str,
    exit: &'static str,
    /// The registers that every CPU has.
    pub general: &'static [Bank],
    /// A CPU has the first few of these.
    pub optional: &'static [Bank],
}

/// Registers of one kind. In the instructions, `REG` stands for a register and `OFFSET` for its place.
pub struct Bank {
    /// Runs of DWARF numbers, each with the name of its first register. A number at the end of a name counts up.
    runs: &'static [(Range<u16>, &'static str)],
    /// Runs of those that a call may change, each as the name of the first and a count.
    scratch: &'static [(&'static str, u16)],
    pub bytes: usize,
    store: &'static str,
    load: &'static str,
}

/// A bank in which a call may change every register.
const fn scratch(scratch: &'static [(&'static str, u16)], load: &'static str) -> Bank {
    Bank { runs: &[], scratch, bytes: PLACE, store: "", load }
}

const RISCV_WORDS: &[(Range<u16>, &str)] = &[(1..3, "x1"), (8..10, "x8"), (11..12, "x11"), (18..28, "x18")];
const RISCV_FLOATS: Bank = Bank {
    runs: &[(40..42, "f8"), (50..60, "f18")],
    bytes: 8,
    scratch: &[("f0", 8), ("f10", 8), ("f28", 4)],
    store: "fsd REG, OFFSET(a0)",
    load: "fld REG, OFFSET(a0)",
};
const RISCV64: RegisterFile = RegisterFile {
    platforms: &["riscv64"],
    stack_pointer: 2,
    return_address: 1,
    selector: 11,
    exception: None,
    bias: 0,
    entry: "",
    exit: "ret",
    general: &[Bank {
        runs: RISCV_WORDS,
        bytes: 8,
        scratch: &[("x5", 3), ("x12", 6), ("x28", 4)],
        store: "sd REG, OFFSET(a0)",
        load: "ld REG, OFFSET(a0)",
    }],
    optional: &[RISCV_FLOATS, scratch(&[("v0", 32)], "vl1r.v REG, (a0)")],
};

const FILES: &[RegisterFile] = &[
    RegisterFile {
        platforms: &["x86_64"],
        stack_pointer: 7,
        return_address: 16,
        selector: 1,
        exception: Some(0),
        bias: 0,
        entry: "popq %rcx",
        exit: "jmp *%rcx",
        general: &[Bank {
            runs: &[
                (0..1, "rax"),
                (1..2, "rdx"),
                (3..4, "rbx"),
                (6..7, "rbp"),
                (7..8, "rsp"),
                (12..16, "r12"),
                (16..17, "rcx"),
            ],
            bytes: 8,
            scratch: &[("rsi", 1), ("r8", 4)],
            store: "movq %REG, OFFSET(%rdi)",
            load: "movq OFFSET(%rdi), %REG",
        }],
        optional: &[scratch(&[("xmm0", 16)], "movups OFFSET(%rdi), %REG")],
    },
    RegisterFile {
        platforms: &["i686"],
        stack_pointer: 4,
        return_address: 8,
        selector: 2,
        exception: None,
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
            scratch: &[],
            store: "movl %REG, OFFSET(%eax)",
            load: "movl OFFSET(%eax), %REG",
        }],
        optional: &[scratch(&[("xmm0", 8)], "movups OFFSET(%eax), %REG")],
    },
    RegisterFile {
        platforms: &["aarch64", "aarch64_be"],
        stack_pointer: 31,
        return_address: 30,
        selector: 1,
        exception: None,
        bias: 0,
        entry: "mov x9, sp",
        exit: "mov sp, x9; ret",
        general: &[Bank {
            runs: &[(1..2, "x1"), (19..31, "x19"), (31..32, "x9")],
            scratch: &[("x2", 7), ("x10", 8)],
            bytes: 8,
            store: "str REG, [x0, #OFFSET]",
            load: "ldr REG, [x0, #OFFSET]",
        }],
        optional: &[Bank {
            runs: &[(72..80, "d8")],
            scratch: &[("d0", 8), ("d16", 16)],
            bytes: 8,
            store: "str REG, [x0, #OFFSET]",
            load: "ldr REG, [x0, #OFFSET]",
        }],
    },
    RISCV64,
    RegisterFile {
        platforms: &["riscv32"],
        general: &[Bank {
            runs: RISCV_WORDS,
            bytes: 4,
            scratch: &[("x5", 3), ("x12", 6), ("x28", 4)],
            store: "sw REG, OFFSET(a0)",
            load: "lw REG, OFFSET(a0)",
        }],
        ..RISCV64
    },
    RegisterFile {
        platforms: &["s390x"],
        stack_pointer: 15,
        return_address: 14,
        selector: 7,
        exception: Some(6),
        bias: 160,
        entry: "",
        exit: "br %r14",
        general: &[Bank {
            runs: &[(6..16, "r6")],
            bytes: 8,
            scratch: &[("r0", 2), ("r3", 3)],
            store: "stg %REG, OFFSET(%r2)",
            load: "lg %REG, OFFSET(%r2)",
        }],
        optional: &[
            Bank {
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
                scratch: &[("f0", 8)],
                store: "std %REG, OFFSET(%r2)",
                load: "ld %REG, OFFSET(%r2)",
            },
            scratch(&[("v16", 16)], "vl %REG, OFFSET(%r2)"),
        ],
    },
    RegisterFile {
        platforms: &["ppc64", "ppc64le"],
        stack_pointer: 1,
        return_address: 65,
        selector: 4,
        exception: None,
        bias: 0,
        entry: "mflr 5",
        exit: "mtlr 5; blr",
        general: &[
            Bank {
                runs: &[(1..2, "1"), (4..5, "4"), (14..32, "14"), (65..66, "5")],
                bytes: 8,
                scratch: &[("6", 7)],
                store: "std REG, OFFSET(3)",
                load: "ld REG, OFFSET(3)",
            },
            // Each field of the condition register is saved as the whole word.
            Bank {
                runs: &[(70..73, "2")],
                bytes: 4,
                scratch: &[("0", 2), ("5", 3)],
                store: "mfcr 0; stw 0, OFFSET(3)",
                load: "lwz 0, OFFSET(3); mtcrf 128>>REG, 0",
            },
            Bank {
                runs: &[(46..64, "14")],
                bytes: 8,
                scratch: &[("0", 14)],
                store: "stfd REG, OFFSET(3)",
                load: "lfd REG, OFFSET(3)",
            },
        ],
        optional: &[scratch(&[("0", 20)], "lvx REG, 0, 3")],
    },
    RegisterFile {
        platforms: &["loongarch64"],
        stack_pointer: 3,
        selector: 5,
        exit: "jr $ra",
        general: &[Bank {
            runs: &[(1..2, "r1"), (3..4, "r3"), (5..6, "r5"), (22..32, "r22")],
            bytes: 8,
            scratch: &[("r6", 15)],
            store: "st.d $REG, $a0, OFFSET",
            load: "ld.d $REG, $a0, OFFSET",
        }],
        optional: &[Bank {
            runs: &[(56..64, "f24")],
            bytes: 8,
            scratch: &[("f0", 24)],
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
        let routine = |moves: Vec<String>| [&[self.entry.into()], &moves[..], &[self.exit.into()]].concat().join("; ");
        let stores = banks.iter().flat_map(|bank| bank.moves(bank.store));
        let loads = banks.iter().flat_map(|bank| bank.clobbers().chain(bank.moves(bank.load)));
        [routine(stores.collect()), routine(loads.collect())]
    }
}

impl Bank {
    pub fn has(&self, number: u16) -> bool {
        self.runs.iter().any(|(numbers, _)| numbers.contains(&number))
    }

    /// An instruction for each register that has a place.
    fn moves(&self, template: &str) -> impl Iterator<Item = String> {
        self.runs.iter().flat_map(move |(numbers, first)| {
            let place = |number| usize::from(number) * PLACE;
            numbers.clone().map(move |number| instruction(template, first, number - numbers.start, place(number)))
        })
    }

    fn clobbers(&self) -> impl Iterator<Item = String> {
        let run = move |&(first, count)| (0..count).map(move |step| instruction(self.load, first, step, JUNK_PLACE));
        self.scratch.iter().flat_map(run)
    }
}

/// For the register that comes `step` after `first`.
fn instruction(template: &str, first: &str, step: u16, offset: usize) -> String {
    let stem = first.trim_end_matches(char::is_numeric);
    let name = first[stem.len()..].parse().map_or(stem.into(), |start: u16| format!("{stem}{}", start + step));
    template.replace("REG", &name).replace("OFFSET", &offset.to_string())
}
