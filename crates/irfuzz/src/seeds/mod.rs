//! Turns the user's files into modules. LLVM reads each one first, which upgrades old IR and decodes bitcode.

mod files;
mod retarget;

use std::{collections::BTreeMap, fmt, path::Path, sync::LazyLock};

use anyhow::Result;
use irfuzz_ir::{DataLayout, Module};
use irfuzz_llvm::{Failure, Outcome, Worker};
use regex::bytes::Regex;

pub use self::files::{accept, as_plain_text, find_files, is_bitcode, read};
use crate::triage::Diagnosis;

/// A module with more instructions than this is split into its functions.
const LARGE: usize = 100;

/// Why a file, or one function of it, was not used. The text of each is its kind.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot be read")]
    Io(std::io::Error),
    #[error("is empty")]
    Empty,
    #[error("is larger than {} MB", files::MOST_BYTES >> 20)]
    TooLarge,
    #[error("nests more than {} deep", irfuzz_ir::MAX_NESTING)]
    TooDeep,
    #[error("is not valid IR for this LLVM")]
    Invalid(String),
    #[error("makes LLVM's reader fail")]
    CrashesReader(Vec<u8>, Box<Failure>),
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

    /// A warning for the user.
    pub fn about(&self, path: &Path) -> String {
        format!("warning: {}", self.line(path))
    }

    pub fn line(&self, path: &Path) -> String {
        let detail = match self {
            Self::Io(error) => format!(": {error}"),
            Self::NotModelled(error) => format!(": {}", error.message),
            Self::CrashesReader(_, failure) => format!(": {}", Diagnosis::of(failure).signature),
            Self::Invalid(cause) | Self::Foreign(cause) | Self::Unsupported(cause) | Self::Fails(cause) => {
                format!(": {cause}")
            }
            Self::Empty | Self::TooLarge | Self::TooDeep => String::new(),
        };
        format!("{} {self}{detail}", path.display())
    }
}

/// How many modules were used, and how many were not for each reason.
#[derive(Default)]
pub struct Report {
    pub loaded: usize,
    skipped: BTreeMap<String, usize>,
}

impl Report {
    /// Counts a refusal, and gives the line to print for it.
    pub fn skip(&mut self, path: &Path, refusal: &Refusal) -> String {
        *self.skipped.entry(refusal.to_string()).or_default() += 1;
        refusal.about(path)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} loaded, {} skipped", self.loaded, self.skipped.values().sum::<usize>())?;
        self.skipped.iter().try_for_each(|(reason, count)| write!(f, "\n{count:>8} skipped: {reason}"))
    }
}

/// The module itself if it is small, and otherwise one for each of its functions.
pub fn parts(module: &Module) -> Box<dyn Iterator<Item = Module> + '_> {
    if module.size() > LARGE { Box::new(module.split()) } else { Box::new([module.clone()].into_iter()) }
}

/// Reads files with the help of a worker that has no instrumentation.
pub struct Importer<'a>(pub &'a mut Worker);

impl Importer<'_> {
    /// Gives the module under its own triple. The outer error is ours, and the inner one is the file's.
    pub fn import(&mut self, path: &Path) -> Result<Result<Module, Refusal>> {
        match read(path) {
            Ok(input) => self.import_bytes(input),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Takes what [`read`] gives.
    pub fn import_bytes(&mut self, input: Vec<u8>) -> Result<Result<Module, Refusal>> {
        let prepared = (!is_bitcode(&input)).then(|| self.with_data_layout(&input));
        Ok(match self.0.upgrade(prepared.as_ref().unwrap_or(&input))? {
            Outcome::Done(text) => {
                let syntax = self.0.backend().syntax;
                irfuzz_ir::parse(&text).map(|module| Module { syntax, ..module }).map_err(Refusal::NotModelled)
            }
            Outcome::Invalid(message) => Err(Refusal::invalid(&message, prepared.is_some().into())),
            // The reader itself runs the verifier on a module with debug information, and aborts if that objects.
            Outcome::Failed(failure) if failure.message.contains("Broken module") => {
                Err(Refusal::invalid(&failure.message, 0))
            }
            Outcome::Failed(failure) => Err(Refusal::CrashesReader(input, failure.into())),
        })
    }

    /// The parser fills in missing alignments from the data layout. `llc` has it use the target's, and so do we.
    pub fn with_data_layout(&self, text: &[u8]) -> Vec<u8> {
        static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m-u)^[ \t]*target[ \t]+datalayout[ \t]*=[ \t]*"[^"\n]*""#).expect("it is valid")
        });
        let ours = Module::new("", DataLayout::new(&self.0.backend().data_layout)).to_string();
        [ours.as_bytes(), &LAYOUT.replace(text, b"")].concat()
    }

    /// Makes a module one for our target.
    pub fn retarget(&self, module: Module, keep_cpu: bool) -> Result<Module, Refusal> {
        retarget::retarget(module, self.0.backend(), keep_cpu).map_err(Refusal::Foreign)
    }
}
