//! The messages between a campaign, its worker and the worker's child, and how they travel.
//!
//! Both ends are always the same executable, so the format has no version.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
};

use irfuzz_ir::Syntax;
use irfuzz_patterns::Survey;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{Capability, Emit, Host, Limits, Loss, Selector, Target, server::Checked};

/// The argument that turns the program into a worker.
pub const WORKER_ARGUMENT: &str = "--internal-worker";

/// The first message to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub enum Greeting {
    /// Answered with the version and the [`Architecture`]s, after which the worker ends.
    List(Files),
    /// Answered with the [`LlcOption`]s, after which the worker ends.
    ListOptions(Files),
    /// Answered with a [`Welcome`], after which the worker takes [`Request`]s. It checks LLVM's internals unless
    /// another worker has.
    Serve { files: Files, checked: Option<Checked>, target: Box<Target>, instrumentation: Instrumentation },
}

/// What a worker needs of an LLVM.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Files {
    /// In the order in which they are loaded.
    pub libraries: Vec<PathBuf>,
    /// Where its headers may be.
    pub headers: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub backend: Backend,
    pub surveys: Surveys,
    pub checked: Checked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Instrumentation {
    /// LLVM exactly as it is. Such a worker starts much faster.
    Off,
    On,
    /// Faults on every read of the table, to check the patches that `On` makes.
    Unpatched,
}

/// Answered with a `Run<Answer>`.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    pub limits: Limits,
}

/// Something for LLVM to do. Each input is text or bitcode.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Compile(ByteBuf, Emit),
    /// Gives the object or the assembly.
    Emit(ByteBuf, Emit),
    /// Gives the input as bitcode.
    Encode(ByteBuf),
    Verify(ByteBuf),
    /// Gives the input as the loaded LLVM prints it, without debug information.
    Upgrade(ByteBuf),
    NameIntrinsics,
    DescribeIntrinsics(Vec<String>),
    /// Makes LLVM print the backend's CPUs and features.
    PrintProcessors,
    /// The work that a throwaway child was forked for.
    Trial,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Nothing,
    Text(String),
    Bytes(ByteBuf),
    IntrinsicNames(IntrinsicNames),
    Intrinsics(Vec<irfuzz_ir::Intrinsic>),
}

/// By their numbers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IntrinsicNames {
    pub generic: BTreeMap<u32, String>,
    /// Those of the target's architecture.
    pub own: BTreeMap<u32, String>,
}

/// What a worker has found out about the backend's tables.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Surveys {
    /// The table that is measured, or why it cannot be decoded. There is none without instrumentation.
    pub measured: Option<Result<Survey, String>>,
    /// SelectionDAG's table, if GlobalISel's is the one that is measured.
    pub beside: Option<Survey>,
}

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
    /// That of its directory in LLVM, such as `X86` or `PowerPC`.
    pub name: String,
    /// What the names of its own intrinsics start with, such as `llvm.x86.`.
    pub intrinsic_prefix: Option<String>,
    /// In LLVM's normal form.
    pub triple: String,
    pub data_layout: String,
    /// The selector whose matcher table is measured. There is none without instrumentation.
    pub table_selector: Option<Selector>,
    pub table_size: u32,
    /// The number of basic blocks in all of LLVM.
    pub block_count: u32,
    /// The one that this LLVM prints.
    pub syntax: Syntax,
    /// What `-mcpu=native` stands for.
    pub host: Host,
    /// Those that concern coverage and patterns are known only with instrumentation.
    pub losses: Vec<Loss>,
}

impl Backend {
    pub fn has(&self, capability: Capability) -> bool {
        self.losses.iter().all(|loss| loss.capability != capability)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    /// The shortest triple that selects it.
    pub triple: String,
    /// As [`Backend::name`].
    pub backend: String,
    pub description: String,
}

/// A CPU or a feature.
#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Processors {
    pub cpus: Vec<Choice>,
    pub features: Vec<Choice>,
}

impl Processors {
    /// Reads what `-mcpu=help` prints: under each heading, indented lines of `name - description`.
    pub(crate) fn parse(help: &str) -> Self {
        let section = |heading: &str| {
            let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
            lines
                .take_while(|line| line.is_empty() || line.starts_with([' ', '\t']))
                .filter_map(|line| line.split_once(" - "))
                .map(|(name, description)| Choice { name: name.trim().into(), description: description.trim().into() })
                .collect()
        };
        Self { cpus: section("Available CPUs"), features: section("Available features") }
    }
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

/// Why a worker could not be set up.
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
    Unusable { version: Version, target: String, cause: String },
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

/// One end of a connection. Each message follows its length.
pub struct Channel(pub UnixStream);

impl Channel {
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = postcard::to_extend(message, vec![0; size_of::<u64>()]).map_err(io::Error::other)?;
        let (length, body) = frame.split_at_mut(size_of::<u64>());
        length.copy_from_slice(&(body.len() as u64).to_le_bytes());
        self.0.write_all(&frame)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<u64>()];
        self.0.read_exact(&mut length)?;
        let mut body = vec![0; u64::from_le_bytes(length) as usize];
        self.0.read_exact(&mut body)?;
        postcard::from_bytes(&body).map_err(io::Error::other)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
