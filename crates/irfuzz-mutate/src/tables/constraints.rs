//! What the inline assembly of each architecture may accept. A campaign finds out by trial what one CPU does accept.

use irfuzz_ir::Architecture;

/// Each field is a list of words. `x0-30` stands for the registers from `x0` to `x30`.
pub struct ConstraintRow {
    family: &'static str,
    /// The constraints that choose a class of registers.
    pub classes: &'static str,
    pub memory: &'static str,
    pub immediates: &'static str,
    /// The outputs that read the condition flags.
    pub flags: &'static str,
    /// A constraint, a colon, and the letters that change how such an operand is printed.
    pub modifiers: &'static str,
    /// Without those that hold the stack or the frame.
    pub registers: &'static str,
    /// What `llvm.read_register` may take.
    pub named: &'static str,
}

/// For a backend that has no row.
const ANY: ConstraintRow = ConstraintRow {
    family: "",
    classes: "r a b c d e f h l q t v w x y z",
    memory: "m o Q",
    immediates: "i n I J K L M N O P",
    flags: "",
    modifiers: "i:cn r:a",
    registers: "r0-31 f0-31",
    named: "sp r1",
};

const ROWS: &[ConstraintRow] = &[
    ConstraintRow {
        family: "aarch64",
        classes: "r w x y Upa Upl Uph Uci Ucj",
        memory: "m Q",
        immediates: "i n I J K L M N z",
        flags: "@cceq @cchs @ccmi @ccvs @cchi @ccle",
        modifiers: "i:cn r:awx w:bhsdqz",
        registers: "x0-28 lr w0-28 q0-31 d0-31 s0-31 z0-31 p0-15",
        named: "sp x18 x20",
    },
    ConstraintRow {
        family: "amdgcn",
        classes: "v s a",
        memory: "",
        immediates: "i n I J A B C",
        registers: "v0-63 s0-31 vcc",
        named: "exec m0",
        ..ANY
    },
    ConstraintRow {
        family: "arm",
        classes: "r l h w t x Te To",
        memory: "m Q Uv Uy Uq",
        modifiers: "i:cnBL r:aQRH w:Pqef t:y",
        immediates: "i n j I J K L M N O",
        registers: "r0-6 r8-10 r12 lr s0-31 d0-31 q0-15",
        named: "sp",
        ..ANY
    },
    ConstraintRow { family: "bpf", classes: "r w", registers: "r0-9", ..ANY },
    ConstraintRow { family: "hexagon", classes: "r a q v", registers: "r0-28 p0-3 v0-31 q0-3", named: "sp r19", ..ANY },
    ConstraintRow {
        family: "loongarch",
        classes: "r f q",
        memory: "m k ZB ZC",
        registers: "$r4-20 $r23-31 $f0-31 $vr0-31 $xr0-31",
        named: "$sp $r21",
        ..ANY
    },
    ConstraintRow {
        family: "mips",
        classes: "r d y f c l x",
        memory: "m R ZC",
        modifiers: "i:cnXxdmz r:zDLM f:w m:D",
        registers: "$2-25 $f0-31 $w0-31 hi lo",
        named: "sp $28",
        ..ANY
    },
    ConstraintRow { family: "nvvm", classes: "b c h r l f d q", memory: "m", registers: "", named: "", ..ANY },
    ConstraintRow {
        family: "ppc",
        classes: "r b f d v y wa wc wd ws",
        memory: "m o Z Q es Zy",
        modifiers: "i:cnI r:L wa:x m:UXL Z:y",
        registers: "r3-12 r14-29 f0-31 v0-31 vs0-63 cr0-7 ctr",
        named: "r1 r13",
        ..ANY
    },
    ConstraintRow {
        family: "riscv",
        classes: "r f R cr cf vr vd vm",
        memory: "m A",
        modifiers: "i:cnzi r:zi",
        immediates: "i n I J K",
        registers: "x1 x5-7 x10-31 f0-31 v0-31",
        named: "sp gp tp s2-11",
        ..ANY
    },
    ConstraintRow {
        family: "s390",
        classes: "r a d h f v",
        memory: "m Q R S T",
        flags: "@cc",
        registers: "r0-10 r12-14 f0-15 v0-31",
        named: "r15",
        ..ANY
    },
    ConstraintRow { family: "ve", classes: "r v", registers: "s0-7 s18-63 v0-63", named: "sp fp", ..ANY },
    ConstraintRow { family: "wasm", classes: "r", registers: "", named: "", ..ANY },
    ConstraintRow {
        family: "x86",
        classes: "r R q Q l A x v y k Yz Yk",
        memory: "m o V",
        immediates: "i n I J K L M N O e Z",
        flags: "@ccz @ccc @cco @ccs @ccbe @ccg",
        modifiers: "i:cnP r:abwkqVA Q:h x:xtg m:HP",
        registers: "ax bx cx dx si di r8-15 xmm0-15 xmm16-31 ymm0-15 zmm0-31 k1-7",
        named: "rsp esp",
    },
];

pub fn of(triple: &str) -> &'static ConstraintRow {
    let family = Architecture::of(triple).map(|it| it.family);
    ROWS.iter().find(|row| Some(row.family) == family).unwrap_or(&ANY)
}

/// The registers that one word of a list stands for.
pub fn registers(word: &str) -> Vec<String> {
    let range = word.split_once('-').and_then(|(first, last)| {
        let prefix = first.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((prefix, first[prefix.len()..].parse::<u32>().ok()?..=last.parse().ok()?))
    });
    range.map_or(vec![word.into()], |(prefix, numbers)| numbers.map(|number| format!("{prefix}{number}")).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_stands_for_each_of_its_registers() {
        assert_eq!(super::registers("$f9-11"), ["$f9", "$f10", "$f11"]);
        assert_eq!(super::registers("lr"), ["lr"]);
    }
}
