//! What a worker tells about its LLVM and its backend.

use std::{collections::BTreeMap, fmt};

use irfuzz_ir::Syntax;
use irfuzz_patterns::Survey;
use serde::{Deserialize, Serialize};

use crate::{Capability, Host, Loss, Selector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self { major: numbers.next()??, minor: numbers.next()??, patch: numbers.next()?? })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// A backend, set up for one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backend {
    pub version: Version,
    /// The name of its directory in LLVM, such as `X86` or `PowerPC`.
    pub name: String,
    /// What the names of its own intrinsics start with, such as `llvm.x86.`.
    pub intrinsic_prefix: Option<String>,
    /// In LLVM's normal form.
    pub triple: String,
    pub data_layout: String,
    /// The selector whose matcher table is measured. This is `None` without instrumentation.
    pub table_selector: Option<Selector>,
    pub table_size: u32,
    /// The number of basic blocks in all of LLVM.
    pub block_count: u32,
    /// The one that this LLVM prints.
    pub syntax: Syntax,
    /// What `-mcpu=native` stands for.
    pub host: Host,
    /// The losses that concern coverage and patterns are known only with instrumentation.
    pub losses: Vec<Loss>,
}

impl Backend {
    /// For one that no worker has described.
    pub fn unknown(version: Version, name: &str, triple: &str) -> Self {
        Self {
            version,
            name: name.into(),
            intrinsic_prefix: None,
            triple: triple.into(),
            data_layout: "e".into(),
            table_selector: None,
            table_size: 0,
            block_count: 0,
            syntax: Syntax::default(),
            host: Host::default(),
            losses: Vec::new(),
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.losses.iter().all(|loss| loss.capability != capability)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisteredTarget {
    /// The shortest triple that selects it.
    pub triple: String,
    /// As [`Backend::name`].
    pub backend: String,
    pub description: String,
}

/// A CPU or a feature.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessorName {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Processors {
    pub cpus: Vec<ProcessorName>,
    pub features: Vec<ProcessorName>,
}

impl Processors {
    /// Reads what `-mcpu=help` prints: under each heading, indented lines of `name - description`.
    pub(crate) fn parse(help: &str) -> Self {
        let section = |heading: &str| {
            let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
            lines
                .take_while(|line| line.is_empty() || line.starts_with([' ', '\t']))
                .filter_map(|line| line.split_once(" - "))
                .map(|(name, description)| ProcessorName {
                    name: name.trim().into(),
                    description: description.trim().into(),
                })
                .collect()
        };
        Self { cpus: section("Available CPUs"), features: section("Available features") }
    }
}

/// One instruction of some machine code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disassembled {
    pub bytes: std::ops::Range<usize>,
    /// A packet has a line for each of its parts.
    pub text: String,
}

/// An option that an LLVM registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LlcOption {
    /// Without a dash.
    pub name: String,
    /// If so, the value may be the next word.
    pub needs_value: bool,
}

impl LlcOption {
    /// Reads what `-help-list-hidden` prints: indented lines of `--name=<value> - description`.
    pub(crate) fn parse_all(help: &str) -> Vec<Self> {
        let words = help.lines().filter_map(|line| line.split_whitespace().next().filter(|_| line.starts_with("  ")));
        let option = |word: &str| {
            let name = word.trim_start_matches('-').split(['=', '[']).next().unwrap_or_default();
            Self { name: name.into(), needs_value: word.contains("=<") && !word.contains("[=") }
        };
        words.filter(|word| word.starts_with('-')).map(option).filter(|option| !option.name.is_empty()).collect()
    }
}

/// Each map is by the intrinsic's ID.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IntrinsicNames {
    pub generic: BTreeMap<u32, String>,
    /// The intrinsics of the target's architecture.
    pub own: BTreeMap<u32, String>,
}

/// What a worker has found out about the backend's tables.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Surveys {
    /// The table that is measured, or why it cannot be decoded. This is `None` without instrumentation.
    pub measured: Option<Result<Survey, String>>,
    /// SelectionDAG's table, if GlobalISel's is the one that is measured.
    pub beside: Option<Survey>,
    /// The tables of GlobalISel's combiners, in the same case. Their reads are not measured.
    pub combiners: Vec<Survey>,
}
