//! What irfuzz knows about each architecture. One that has no row here is fuzzed all the same.

use crate::FloatKind::{self, *};

#[derive(Debug, PartialEq, Eq)]
pub struct Architecture {
    /// Other tables, such as that of calling conventions, refer to it by this name or by its family.
    pub name: &'static str,
    /// What else a triple may call it. `*` stands for anything.
    aliases: &'static [&'static str],
    /// What the names of its intrinsics have after `llvm.`. Architectures of one family can share seeds.
    pub family: &'static str,
    /// What the C++ classes of its backend start with, the backend's name first. It is empty if that name is all.
    class_prefixes: &'static [&'static str],
    /// A floating-point type that only it has.
    pub own_float: Option<FloatKind>,
    /// The address spaces that the data layout does not mention.
    pub address_spaces: &'static [u32],
    /// Each makes a function an interrupt handler.
    pub interrupt_attributes: &'static [&'static str],
    /// The floating-point types that Clang offers for it, besides `float` and `double`.
    pub c_floats: &'static [FloatKind],
    /// The bits that a scalable vector register or group has when `vscale` is one.
    pub scalable_bits: &'static [u64],
    /// What the names of the calling conventions that it implements start with, besides `fastcc` and `coldcc`.
    pub conventions: &'static [&'static str],
    /// Whether C and Rust pass a large struct as a pointer to the caller's own copy, and so never with `byval`.
    pub passes_copies: bool,
    /// A feature without which LLVM's disassembler misreads its object files.
    pub disassembler_feature: Option<&'static str>,
}

const fn family(name: &'static str) -> Architecture {
    Architecture {
        name,
        aliases: &[],
        family: name,
        class_prefixes: &[],
        own_float: None,
        address_spaces: &[],
        interrupt_attributes: &[],
        c_floats: &[],
        scalable_bits: &[],
        conventions: &[],
        passes_copies: false,
        disassembler_feature: None,
    }
}

const fn member(name: &'static str, aliases: &'static [&'static str], family: Architecture) -> Architecture {
    Architecture { name, aliases, ..family }
}

const AARCH64: Architecture = Architecture {
    c_floats: &[Half, BFloat, Fp128],
    scalable_bits: &[128],
    conventions: &["aarch64_", "win64", "tail", "swift", "preserve_", "cxx_fast_tls", "ghc"],
    passes_copies: true,
    ..family("aarch64")
};
const AMD: Architecture = Architecture {
    class_prefixes: &["AMDGPU", "SI", "GCN", "R600"],
    conventions: &["amdgpu_", "spir_"],
    ..family("amdgcn")
};
const ARM: Architecture = Architecture {
    class_prefixes: &["ARM", "Thumb", "MVE"],
    interrupt_attributes: &[r#""interrupt"="IRQ""#, r#""interrupt"="FIQ""#, r#""interrupt"="SWI""#],
    c_floats: &[Half, BFloat],
    conventions: &["arm_", "tail", "swift", "cxx_fast_tls", "ghc"],
    ..family("arm")
};
const LOONGARCH: Architecture =
    Architecture { c_floats: &[Half, BFloat, Fp128], passes_copies: true, ..family("loongarch") };
const MIPS: Architecture = Architecture {
    interrupt_attributes: &[r#""interrupt"="sw0""#, r#""interrupt"="eic""#],
    c_floats: &[Fp128],
    ..family("mips")
};
const NVPTX: Architecture =
    Architecture { address_spaces: &[1, 3, 4, 5], c_floats: &[Half, BFloat], conventions: &["ptx_"], ..family("nvvm") };
const POWER: Architecture = Architecture {
    class_prefixes: &["PowerPC", "PPC"],
    own_float: Some(PpcFp128),
    c_floats: &[Fp128, PpcFp128],
    ..family("ppc")
};
const RISCV: Architecture = Architecture {
    interrupt_attributes: &[r#""interrupt"="machine""#, r#""interrupt"="supervisor""#, r#""interrupt"="user""#],
    c_floats: &[Half, BFloat, Fp128],
    scalable_bits: &[1, 8, 16, 32, 64, 128, 256, 512],
    conventions: &["riscv_", "preserve_most", "ghc"],
    passes_copies: true,
    ..family("riscv")
};
const SPIRV: Architecture =
    Architecture { address_spaces: &[1, 2, 3, 4], c_floats: &[Half], conventions: &["spir_"], ..family("spv") };
const SYSTEMZ: Architecture =
    Architecture { c_floats: &[Half, Fp128], conventions: &["swiftcc", "ghc"], passes_copies: true, ..family("s390") };
const X86: Architecture = Architecture {
    class_prefixes: &["X86", "FPS::"],
    own_float: Some(X86Fp80),
    address_spaces: &[256, 257],
    c_floats: &[Half, BFloat, X86Fp80, Fp128],
    conventions: &["x86_", "win64", "intel_", "tail", "swift", "preserve_", "cxx_fast_tls", "ghc"],
    ..family("x86")
};

/// The first row that matches a triple is its architecture.
const ARCHITECTURES: &[Architecture] = &[
    member("aarch64_be", &[], AARCH64),
    member("aarch64_32", &["arm64_32"], AARCH64),
    member("aarch64", &["arm64*"], AARCH64),
    Architecture { c_floats: &[Half, BFloat], ..AMD },
    Architecture {
        disassembler_feature: Some("+big-endian-instructions"),
        ..member("armeb", &["armeb*", "arm*eb", "thumbeb*", "thumb*eb"], ARM)
    },
    member("arm", &["arm*", "thumb*"], ARM),
    Architecture { interrupt_attributes: &[r#""interrupt""#, r#""signal""#], conventions: &["avr_"], ..family("avr") },
    member("bpf", &["bpf*"], family("bpf")),
    member("dxil", &["dxil*"], family("dx")),
    Architecture { c_floats: &[Half], ..family("hexagon") },
    member("loongarch64", &[], LOONGARCH),
    member("loongarch", &["loongarch*"], LOONGARCH),
    member("mips64el", &["mips64r6el", "mipsisa64r6el"], MIPS),
    member("mips64", &["mips64r6", "mipsisa64r6"], MIPS),
    member("mipsn32", &["mipsn32*"], MIPS),
    member("mipsel", &["mips*el"], MIPS),
    member("mips", &["mips*"], MIPS),
    member("nvptx", &["nvptx64"], NVPTX),
    member("ppc64le", &["powerpc64le"], POWER),
    member("ppc64", &["powerpc64", "ppu"], POWER),
    member("ppcle", &["ppc32le", "powerpcle"], POWER),
    member("ppc", &["ppc*", "powerpc*"], POWER),
    Architecture { name: "r600", family: "r600", address_spaces: &[1, 2, 3, 4], ..AMD },
    member("riscv32", &[], RISCV),
    member("riscv64", &[], RISCV),
    member("riscv", &["riscv*"], RISCV),
    member("s390x", &["systemz"], SYSTEMZ),
    member("sparcv9", &["sparc64"], family("sparc")),
    member("spirv", &["spirv*"], SPIRV),
    Architecture { c_floats: &[Fp128], ..family("ve") },
    member("wasm", &["wasm*"], Architecture { c_floats: &[Fp128], conventions: &["swift"], ..family("wasm") }),
    member("x86_64", &["x86_64h", "amd64"], X86),
    member("i686", &["i*86"], X86),
    family("xcore"),
];

impl Architecture {
    pub fn of(triple: &str) -> Option<&'static Self> {
        let written = triple.split('-').next()?;
        let matches = |alias: &&str| match alias.split_once('*') {
            Some((start, end)) => written.starts_with(start) && written.ends_with(end),
            None => written == *alias,
        };
        ARCHITECTURES.iter().find(|row| row.name == written || row.aliases.iter().any(matches))
    }

    /// What the C++ classes of the backend with this name may start with, if not just with that name.
    pub fn class_prefixes_of(backend: &str) -> &'static [&'static str] {
        ARCHITECTURES.iter().map(|row| row.class_prefixes).find(|it| it.first() == Some(&backend)).unwrap_or_default()
    }

    /// Whether `llvm.<prefix>.` starts the intrinsics of some architecture.
    pub fn is_family(prefix: &str) -> bool {
        ARCHITECTURES.iter().any(|row| row.family == prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_triple_leads_to_its_row() {
        for (triple, name) in [
            ("arm64-apple-macosx", "aarch64"),
            ("thumbv7em-none-eabi", "arm"),
            ("armv7eb", "armeb"),
            ("i386-pc-linux", "i686"),
            ("mips64el-linux", "mips64el"),
            ("mipsisa32r6el", "mipsel"),
            ("powerpc64-linux-musl", "ppc64"),
            ("powerpc64le", "ppc64le"),
        ] {
            assert_eq!(Architecture::of(triple).map(|row| row.name), Some(name));
        }
        assert_eq!(Architecture::of("zebra-none-elf"), None);
    }
}
