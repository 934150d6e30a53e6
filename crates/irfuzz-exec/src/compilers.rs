//! The compilers whose code is run: the one under test, two that are unlike it, and the baseline.

use std::collections::hash_map::Entry;

use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, OptLevel, Outcome, Selector, Target, Worker};
use rustc_hash::FxHashMap;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Tested,
    /// SelectionDAG, at the other end of the levels.
    OtherLevel,
    /// Like `OtherLevel`, with the selector that is the default there.
    OtherSelector,
    /// Like `Tested`, by the baseline.
    Baseline,
}

pub struct Compilers {
    llvm: Llvm,
    pub target: Target,
    limits: Limits,
    /// Each is started when it is first needed. None has instrumentation.
    workers: FxHashMap<Role, Worker>,
}

impl Compilers {
    pub fn new(llvm: &Llvm, target: Target, limits: Limits) -> Self {
        Self { llvm: llvm.clone(), target, limits, workers: FxHashMap::default() }
    }

    pub fn target_of(&self, role: Role) -> Target {
        let is_usual =
            self.target.opt_level != OptLevel::O0 && matches!(self.target.selector, None | Some(Selector::Dag));
        let opt_level = if is_usual { OptLevel::O0 } else { OptLevel::O2 };
        match role {
            Role::Tested | Role::Baseline => self.target.clone(),
            Role::OtherLevel => Target { opt_level, selector: Some(Selector::Dag), ..self.target.clone() },
            Role::OtherSelector => Target { opt_level, selector: None, ..self.target.clone() },
        }
    }

    /// The one that says what the target's intrinsics compute, and its name for a report.
    pub fn reference(&self) -> (Role, String) {
        match self.llvm.baseline() {
            Some(_) => (Role::Baseline, "the baseline".into()),
            None => (Role::OtherSelector, self.target_of(Role::OtherSelector).to_string()),
        }
    }

    pub fn worker(&mut self, role: Role) -> Result<&mut Worker> {
        let target = self.target_of(role);
        Ok(match self.workers.entry(role) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let baseline = self.llvm.baseline().filter(|_| role == Role::Baseline);
                let mut worker = Worker::start(baseline.as_ref().unwrap_or(&self.llvm), &target, Instrumentation::Off)?;
                worker.limits = self.limits;
                entry.insert(worker)
            }
        })
    }

    /// An object file for each module, or the first of LLVM's complaints.
    pub fn objects(
        &mut self,
        modules: impl IntoIterator<Item = (Role, Module)>,
    ) -> Result<Result<Vec<Vec<u8>>, String>> {
        let mut objects = Vec::new();
        for (role, module) in modules {
            match compile(self.worker(role)?, module, Emit::Object)? {
                Ok(object) => objects.push(object),
                Err(complaint) => return Ok(Err(complaint)),
            }
        }
        Ok(Ok(objects))
    }

    /// A module's assembly, which is empty if LLVM fails.
    pub fn assembly(&mut self, role: Role, module: Module) -> Result<String> {
        let bytes = compile(self.worker(role)?, module, Emit::Assembly)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.workers.values_mut().for_each(|worker| worker.limits = limits);
    }

    /// Ends the processes until they are needed again.
    pub fn rest(&mut self) {
        self.workers.values_mut().for_each(Worker::sleep);
    }
}

/// Gives LLVM's complaint if it fails.
pub fn compile(worker: &mut Worker, module: Module, emit: Emit) -> Result<Result<Vec<u8>, String>> {
    let module = Module { syntax: worker.backend().syntax, ..module };
    Ok(match worker.emit(module.to_string().as_bytes(), emit)? {
        Outcome::Done(bytes) => Ok(bytes),
        Outcome::Invalid(message) => Err(message),
        Outcome::Failed(failure) => Err(format!("{}{}", failure.message, failure.ending)),
    })
}

pub fn first_line(message: &str) -> String {
    message.lines().next().unwrap_or_default().into()
}
