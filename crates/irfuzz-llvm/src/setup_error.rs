//! Why a worker could not be set up.

use std::io;

use serde::{Deserialize, Serialize};

use crate::{FailureLog, Version};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum SetupError {
    #[error("{0}")]
    System(String),
    #[error("this LLVM lacks `{0}`; irfuzz needs LLVM 16 or later")]
    MissingFunction(String),
    #[error("LLVM {version} has no backend for the triple `{triple}`{}; `irfuzz targets` lists those it has", hint(.near))]
    UnknownTriple { version: Version, triple: String, near: Option<String> },
    #[error("LLVM {version} knows no {kind} `{name}` for {triple}{}; `irfuzz targets {triple}` lists them", hint(.near))]
    UnknownName { version: Version, triple: String, kind: String, name: String, near: Option<String> },
    #[error("the library of LLVM {version} has no option `{name}`{}", hint(.near))]
    UnknownOption { version: Version, name: String, near: Option<String> },
    #[error("LLVM {version} does not accept `{option}`: {cause}")]
    BadValue { version: Version, option: String, cause: String },
    #[error("LLVM {version} has no GlobalISel for {triple}")]
    NoGlobalIsel { version: Version, triple: String },
    #[error("LLVM {version} cannot compile even an empty function for {target}: {cause}")]
    Unusable {
        version: Version,
        target: String,
        cause: String,
        /// How LLVM died, if it did.
        failure: Option<Box<FailureLog>>,
    },
}

impl SetupError {
    /// Whether LLVM has turned the target down. Otherwise the trouble is with the library or the machine.
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::System(_) | Self::MissingFunction(_))
    }
}

fn hint(near: &Option<String>) -> String {
    near.as_ref().map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}

impl From<irfuzz_probe::Error> for SetupError {
    fn from(error: irfuzz_probe::Error) -> Self {
        Self::System(error.to_string())
    }
}

impl From<io::Error> for SetupError {
    fn from(error: io::Error) -> Self {
        Self::System(format!("the worker failed: {error}"))
    }
}
