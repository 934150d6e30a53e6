//! The messages between a campaign, its worker and the worker's child, and how they travel.
//!
//! Both ends are always the same executable, so the format has no version.

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
};

use irfuzz_probe::Detour;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{Backend, Disassembled, Emit, IntrinsicNames, Limits, OptLevel, Surveys, Target, server::Checked};

/// The argument that turns the program into a worker.
pub const WORKER_ARGUMENT: &str = "--internal-worker";

/// The first message to a worker. It follows a number that chooses where the worker's heap lies.
#[derive(Clone, Serialize, Deserialize)]
pub enum Greeting {
    /// Answered with the version and the registered targets, after which the worker ends.
    List(Files),
    /// Answered with the options of `llc`, after which the worker ends.
    ListOptions(Files),
    /// Answered with a [`Welcome`], after which the worker takes [`Request`]s. It checks LLVM's internals unless
    /// another worker has. Each function reports the `rearmed` blocks that it enters.
    Serve {
        files: Files,
        checked: Option<Checked>,
        target: Box<Target>,
        instrumentation: Instrumentation,
        rearmed: Vec<u32>,
    },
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
    pub set_up_blocks: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Instrumentation {
    /// LLVM exactly as it is. Such a worker starts much faster.
    Off,
    On,
    /// Like `On`, without the matcher table. Such a worker is spared the survey.
    BlocksOnly,
    /// Faults on every read of the table, to check the patches that `On` makes.
    Unpatched,
}

/// Answered with a `Compilation<Answer>`.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    pub limits: Limits,
}

/// Something for LLVM to do. Each input is text or bitcode.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Gives the object or the assembly.
    Compile(ByteBuf, Emit),
    /// Like `Compile`, with this CPU and these features for the functions that name none.
    CompileFor(ByteBuf, Emit, String, String),
    /// Like `Compile`, in a new child whose heap is first shuffled with this seed.
    EmitOnShuffledHeap(ByteBuf, Emit, u64),
    /// Like `Compile`, in a new child that first parses these further options. It also gives what LLVM printed.
    EmitWithOptions(ByteBuf, Emit, Vec<String>),
    /// Like `Compile`, in a child that does no other kind of job. It takes these detours once it has read the input, and
    /// records no stack if it dies.
    CompileWithDetours(ByteBuf, Emit, Vec<Detour>),
    /// Like `Compile`, in a new child. The coverage leaves out the reading of the input, and will be reported again.
    Trace(ByteBuf, Emit),
    /// Gives the address of each block in the image.
    ListBlocks,
    /// Ends the children, so that the next job finds nothing that earlier ones have left.
    Renew,
    /// Takes assembly, and gives the object.
    Assemble(ByteBuf),
    /// Takes pieces of machine code, and a CPU and features in place of the target's. It gives nothing if there is no
    /// disassembler.
    Disassemble(Vec<ByteBuf>, Option<[String; 2]>),
    /// Gives those of the named features that this CPU has with these features.
    FindEnabledFeatures(Vec<String>, String, String),
    /// Gives the text that the optimiser leaves, or nothing if there is no optimiser.
    Optimise(ByteBuf, OptLevel),
    /// Gives the input as bitcode.
    Encode(ByteBuf),
    Verify(ByteBuf),
    /// Gives the input as the loaded LLVM prints it, without debug information.
    Upgrade(ByteBuf),
    NameIntrinsics,
    DescribeIntrinsics(Vec<String>),
    /// Gives those of the names that are not of an intrinsic.
    FindUnknownIntrinsics(Vec<String>),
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
    BytesAndLog(ByteBuf, String),
    Instructions(Vec<Vec<Disassembled>>),
    Names(Vec<String>),
    Addresses(Vec<u32>),
    IntrinsicNames(IntrinsicNames),
    Intrinsics(Vec<irfuzz_ir::Intrinsic>),
}

impl Job {
    /// Whether it must neither see what earlier jobs left behind, nor leave anything itself.
    pub fn is_isolated(&self) -> bool {
        matches!(self, Self::EmitOnShuffledHeap(..) | Self::EmitWithOptions(..) | Self::Trace(..))
    }
}

impl Answer {
    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes.into_vec(),
            _ => unreachable!("the job is answered with bytes"),
        }
    }
}

/// One end of a connection. Each message follows its length.
pub struct Channel(pub UnixStream);

impl Channel {
    /// Gives the number of bytes sent.
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<usize> {
        let mut frame = postcard::to_extend(message, vec![0; size_of::<u64>()]).map_err(io::Error::other)?;
        let (length, body) = frame.split_at_mut(size_of::<u64>());
        length.copy_from_slice(&(body.len() as u64).to_le_bytes());
        self.0.write_all(&frame).map(|()| frame.len())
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
