//! Why a file cannot be used.

use std::path::Path;

use crate::Report;

pub const MOST_BYTES: u64 = 128 << 20;

/// Why a file, or one function of it, was not used. The text of each is its kind.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot be read")]
    Io(std::io::Error),
    #[error("is empty")]
    Empty,
    #[error("is larger than {} MB", MOST_BYTES >> 20)]
    TooLarge,
    #[error("nests more than {} deep", irfuzz_ir::MAX_NESTING)]
    TooDeep,
    #[error("is not valid IR for this LLVM")]
    Invalid(String),
    #[error("calls an intrinsic that this LLVM lacks")]
    UnknownIntrinsic(String),
    #[error("makes LLVM's reader fail")]
    CrashesReader(Box<Report>),
    #[error("has IR that irfuzz cannot carry")]
    NotModelled(irfuzz_ir::ParseError),
    #[error("is tied to another target")]
    Foreign(String),
    #[error("is refused by the backend")]
    Unsupported(String),
    #[error("makes LLVM fail")]
    Fails(String),
}

impl Refusal {
    /// Takes the cause from LLVM's message. `added_lines` is how many we put before the user's text.
    pub fn invalid(message: &str, added_lines: usize) -> Self {
        let first = message.lines().next().unwrap_or_default();
        let located = first.strip_prefix("input:").and_then(|rest| {
            let (line, rest) = rest.split_once(':')?;
            Some((line.parse::<usize>().ok()?, rest.split_once("error: ")?.1))
        });
        Self::Invalid(match located {
            Some((line, cause)) => format!("line {}: {cause}", line.saturating_sub(added_lines)),
            None => first.trim_start_matches("input: ").trim_start_matches("error: ").into(),
        })
    }

    /// Whether LLVM's parser objects, and not its verifier.
    pub fn is_syntax_error(&self) -> bool {
        matches!(self, Self::Invalid(cause) if cause.starts_with("line "))
    }

    /// For the user: the file, the kind of trouble, and its cause.
    pub fn about(&self, path: &Path) -> String {
        let detail = match self {
            Self::Io(error) => format!(": {error}"),
            Self::NotModelled(error) => format!(": {}", error.message),
            Self::CrashesReader(report) => format!(": {}", report.signature),
            Self::Invalid(cause)
            | Self::UnknownIntrinsic(cause)
            | Self::Foreign(cause)
            | Self::Unsupported(cause)
            | Self::Fails(cause) => {
                format!(": {cause}")
            }
            Self::Empty | Self::TooLarge | Self::TooDeep => String::new(),
        };
        format!("{} {self}{detail}", path.display())
    }
}
