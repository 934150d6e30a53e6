//! The features that rest on LLVM's C++ internals, any of which a build of LLVM may deny us.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Patterns are not among these: [`Surveys`](crate::Surveys) says why a table could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Capability {
    /// The options that `llc` registers when it starts, such as `-float-abi`, and their defaults.
    LlcOptions,
    /// LLVM's own parser of options, with its errors.
    OptionParser,
    /// The IR verifier between passes.
    IrVerifier,
    /// The name of the pass in which LLVM failed.
    RunningPass,
    IntrinsicSignatures,
    /// Which intrinsics are the target's own.
    TargetIntrinsics,
    /// Which features a CPU and other features imply.
    ImpliedFeatures,
    /// Coverage for each function of a module.
    Batches,
    /// The types of GlobalISel's rules, and those that depend on the hardware mode.
    PatternTypes,
    /// Which types the CPU has registers for.
    LegalTypes,
}

/// A capability that this LLVM lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub capability: Capability,
    pub cause: String,
}

/// One sentence for the user: what is lost, and why.
impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let effect = match self.capability {
            Capability::LlcOptions => "llc's own options, such as -float-abi, are not available",
            Capability::OptionParser => "only the options in -help-hidden are available",
            Capability::IrVerifier => "the IR verifier does not run between passes",
            Capability::RunningPass => "findings do not name their pass",
            Capability::IntrinsicSignatures => "no intrinsic is called",
            Capability::TargetIntrinsics => "the target's own intrinsics are not called",
            Capability::ImpliedFeatures => "code is run without knowing which extensions its CPU has",
            Capability::Batches => "inputs are compiled one at a time",
            Capability::PatternTypes => "some patterns lack their types",
            Capability::LegalTypes => "the patterns with illegal types are not known",
        };
        write!(f, "{effect}, because {}", self.cause)
    }
}
