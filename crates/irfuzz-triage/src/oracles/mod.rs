//! The oracles. To add one, write its file and give it a line here.

mod objects;

use irfuzz_llvm::Target;

use crate::{OracleKind, Usage};

/// Declares the module of each line, and lists its oracles.
macro_rules! register {
    ($($file:ident: $($oracle:ident),+;)*) => {
        $(pub mod $file;)*
        pub const ALL: &[OracleKind] = &[$($($file::$oracle,)+)*];
    };
}

register! {
    compilation: ORACLE, MACHINE_VERIFIER, OBJECT, ASSEMBLER;
    debug_info: ORACLE;
    disassembly: ORACLE;
    execution: ORACLE;
    nondeterminism: ORACLE;
    reassembly: ORACLE;
    validation: ORACLE;
    accesses: ORACLE;
}

pub fn named(name: &str) -> Option<&'static OracleKind> {
    ALL.iter().find(|kind| kind.name == name)
}

/// The oracle that a plain compilation for this target amounts to.
pub fn compiling_for(target: &Target) -> &'static OracleKind {
    let has_option = |kind: &&OracleKind| matches!(kind.usage, Usage::LlcOption(add) if add(target) == *target);
    ALL.iter().find(has_option).unwrap_or(&compilation::ORACLE)
}

/// The oracles to ask about a user's file once it has passed the first.
pub fn comparisons() -> Vec<&'static OracleKind> {
    ALL.iter().filter(|kind| matches!(kind.usage, Usage::Comparison(_))).collect()
}
