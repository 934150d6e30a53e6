//! Where triage gets its oracles and its facts about a target: from an LLVM, or from a fake in a test.

use std::{
    env,
    path::{self, Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use anyhow::Result;
use irfuzz_llvm::{
    CodeMap, Emit, Instrumentation, Limits, Llc, Llvm, Target, Version, Worker, WorkerError, shell_words,
};
use irfuzz_patterns::Catalogue;
use rustc_hash::FxHashMap;

use crate::{Artifacts, Class, Oracle, OracleKind, Usage, cause::Tracer, files};

/// The command for a runaway gives `llc` this many seconds, or kilobytes of address space.
const HANG_SECONDS: u64 = 20;
const MEMORY_KILOBYTES: u64 = 3 << 20;

const IDENTITY_DIGITS: usize = 8;

/// For each intrinsic that has patterns, whether the CPU enables any of them. The names have no suffixes for types.
pub type IntrinsicPatterns = FxHashMap<String, bool>;

pub trait Toolchain: Send + Sync {
    fn version(&self) -> Version;

    /// Tells it from other builds of its version.
    fn identity(&self) -> String {
        self.version().to_string()
    }

    /// The LLVM before the user's change, if one was given.
    fn baseline(&self) -> Option<Arc<dyn Toolchain>> {
        None
    }

    /// What its oracles leave out of a target, in words. Only a baseline leaves out anything.
    fn omitted_from(&self, _target: &Target) -> Vec<String> {
        Vec::new()
    }

    fn oracle(
        &self,
        kind: &OracleKind,
        target: &Target,
        limits: Limits,
        artifacts: &Artifacts,
    ) -> Result<Box<dyn Oracle>>;

    fn intrinsic_patterns(&self, _target: &Target) -> Arc<IntrinsicPatterns> {
        Arc::default()
    }

    /// Gives `None` if this LLVM cannot be instrumented for the target.
    fn tracer(&self, _target: &Target, _sees_patterns: bool) -> Result<Option<Tracer>> {
        Ok(None)
    }

    /// A line for a shell that shows a failure. The file must be quoted already.
    fn command(&self, _kind: &OracleKind, target: &Target, _class: &Class, file: &str) -> String {
        target.command(file)
    }

    /// Like `command`, for a failure that `llc` does not show.
    fn own_command(&self, _kind: &OracleKind, target: &Target, file: &str) -> String {
        target.command(file)
    }
}

pub struct LlvmToolchain {
    llvm: Llvm,
    version: Version,
    identity: String,
    baseline: Option<Arc<Self>>,
    /// Where this LLVM's `llc` is, if it has one.
    tools: Option<PathBuf>,
    /// By the target's name. Decoding a table takes about a second.
    patterns: Mutex<FxHashMap<String, Arc<IntrinsicPatterns>>>,
    code: OnceLock<Arc<CodeMap>>,
}

impl LlvmToolchain {
    pub fn new(llvm: &Llvm, version: Version) -> Result<Arc<Self>> {
        let of_baseline = |it: Llvm| Self::new(&it, irfuzz_llvm::architectures(&it)?.0);
        Ok(Arc::new(Self {
            llvm: llvm.clone(),
            version,
            identity: format!("{version} ({})", &files::short_hash(llvm.stamp().as_bytes())[..IDENTITY_DIGITS]),
            baseline: llvm.baseline().map(of_baseline).transpose()?,
            tools: Llc::directory(llvm, version),
            patterns: Mutex::default(),
            code: OnceLock::new(),
        }))
    }

    /// The command of `llc` for a file. It names this LLVM's own `llc`, if there is one.
    pub fn llc_command(&self, target: &Target, file: &str) -> String {
        target.command_in(self.tools_for(target).unwrap_or(Path::new("")), file)
    }

    fn tools_for(&self, target: &Target) -> Option<&Path> {
        self.tools.as_deref().filter(|tools| target.emit != Emit::Reassembled || tools.join("llvm-mc").exists())
    }
}

impl Toolchain for LlvmToolchain {
    fn version(&self) -> Version {
        self.version
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn baseline(&self) -> Option<Arc<dyn Toolchain>> {
        self.baseline.clone().map(|baseline| baseline as _)
    }

    fn omitted_from(&self, target: &Target) -> Vec<String> {
        self.llvm.omitted_from(target)
    }

    fn oracle(
        &self,
        kind: &OracleKind,
        target: &Target,
        limits: Limits,
        artifacts: &Artifacts,
    ) -> Result<Box<dyn Oracle>> {
        (kind.start)(&self.llvm, target, limits, artifacts)
    }

    /// The patterns are those of SelectionDAG. The result is empty if its table cannot be decoded.
    fn intrinsic_patterns(&self, target: &Target) -> Arc<IntrinsicPatterns> {
        let Target { triple, cpu, features, .. } = target.clone();
        let plain = Target { triple, cpu, features, ..Target::default() };
        // The lock is not held while LLVM works, since this job may be paused then.
        let known = || self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(patterns) = known().get(&plain.to_string()) {
            return Arc::clone(patterns);
        }
        let worker = Worker::start(&self.llvm, &plain, Instrumentation::On).ok();
        let catalogue = worker.and_then(|mut it| Catalogue::new(it.surveys.measured.take()?.ok()?).ok());
        let patterns = Arc::new(catalogue.map(|it| it.enabled_intrinsics()).unwrap_or_default());
        known().insert(plain.to_string(), Arc::clone(&patterns));
        patterns
    }

    fn tracer(&self, target: &Target, sees_patterns: bool) -> Result<Option<Tracer>> {
        let extent = if sees_patterns { Instrumentation::On } else { Instrumentation::BlocksOnly };
        let mut worker = match Worker::start(&self.llvm, target, extent) {
            Err(WorkerError::Setup(_)) => return Ok(None),
            started => started?,
        };
        let code = match self.code.get() {
            Some(code) => code,
            None => {
                let code = self.llvm.code_map_with(worker.block_starts()?)?;
                self.code.get_or_init(|| code.into())
            }
        };
        Tracer::new(worker, target, sees_patterns, Arc::clone(code)).map(Some)
    }

    /// The command runs `llc` if this LLVM has one that shows the failure, and otherwise irfuzz.
    fn command(&self, kind: &OracleKind, target: &Target, class: &Class, file: &str) -> String {
        let Some(tools) = self.tools_for(target).filter(|_| kind.is_llc()) else {
            return self.own_command(kind, target, file);
        };
        let llc = target.command_in(tools, file);
        match class {
            Class::Hang => format!("timeout {HANG_SECONDS} {llc}"),
            Class::OutOfMemory => format!("(ulimit -v {MEMORY_KILOBYTES}; {llc})"),
            _ => llc,
        }
    }

    fn own_command(&self, kind: &OracleKind, target: &Target, file: &str) -> String {
        let irfuzz = env::current_exe().unwrap_or("irfuzz".into());
        let word_for = |llvm: &Llvm| {
            let path = if llvm.origin().is_dir() { llvm.prefix() } else { llvm.origin() };
            shell_words(&[path::absolute(path).unwrap_or(path.into())])
        };
        let flag = if let Usage::Flag(flag) = kind.usage { format!(" {flag}") } else { String::new() };
        let baseline = self.llvm.baseline().map(|it| format!(" --baseline {}", word_for(&it))).unwrap_or_default();
        let irfuzz = shell_words(&[irfuzz]);
        let llvm = word_for(&self.llvm);
        format!("{irfuzz} repro{flag} --llvm {llvm}{baseline} -t {} {file}", shell_words(&[target.to_string()]))
    }
}
