//! What a finding of wrong code has beyond the others: the failing run, a program that repeats it, and second opinions.

use std::collections::BTreeMap;

use anyhow::Result;
use irfuzz_exec::Mismatch;
use irfuzz_llvm::{Limits, Llvm, OptLevel, Selector, Target};
use serde::{Deserialize, Serialize};

use crate::{examiner::Examiner, versions};

pub const PROGRAM: &str = "program.ll";

/// Between them they have both byte orders, and each needs few library routines.
const OTHER_TARGETS: [&str; 3] = ["x86_64:x86-64-v2", "aarch64", "s390x:z14"];

#[derive(Clone, Serialize, Deserialize)]
pub struct WrongCode {
    #[serde(flatten)]
    pub mismatch: Mismatch,
    /// Builds and runs the program. There is none unless that has been seen to fail.
    pub program_command: Option<String>,
    /// What became of the same input for other targets and options: `ok` where they agree with the interpreter.
    pub others: BTreeMap<String, String>,
}

impl From<Mismatch> for WrongCode {
    fn from(mismatch: Mismatch) -> Self {
        Self { mismatch, program_command: None, others: BTreeMap::new() }
    }
}

impl WrongCode {
    pub fn program(&self) -> Option<&str> {
        self.program_command.as_ref().and(self.mismatch.reproducer.as_deref()).map(str::trim_start)
    }

    /// An emulator can be wrong too, and so can the interpreter. Either would show in which of the others agree.
    pub fn investigate(
        &mut self,
        examiner: &mut Examiner,
        llvm: &Llvm,
        target: &Target,
        input: &[u8],
        limits: Limits,
    ) -> Result<()> {
        self.program_command = examiner.try_reproducer(&self.mismatch, PROGRAM)?;
        let with = |opt_level, selector| Target { opt_level, selector, ..target.clone() };
        let variants = [with(OptLevel::O0, None), with(OptLevel::O2, None), with(OptLevel::O2, Some(Selector::Global))];
        let elsewhere = OTHER_TARGETS.iter().map(|it| it.parse::<Target>().expect("it is valid"));
        for other in variants.into_iter().chain(elsewhere).filter(|other| other != target) {
            self.others.insert(other.to_string(), versions::try_on(llvm, &other, input, limits, true)?);
        }
        Ok(())
    }
}
