//! The oracles. To add one, write its file and give it a line here.

mod objects;

use irfuzz_llvm::Target;

use crate::{OracleKind, Report, Usage};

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
    optimiser: ORACLE;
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

/// The oracle that it takes to see a failure on this target.
pub fn objecting(report: &Report, target: &Target) -> &'static OracleKind {
    report.oracle.and_then(named).unwrap_or_else(|| compiling_for(target))
}
