//! What an oracle says about an input that fails.

use irfuzz_exec::{Basis, Caveat, Mismatch};

use crate::{BaselineOutcome, BaselineVerdict, Class, Signature, signature::Symptom};

#[derive(Clone, Debug)]
pub struct Report {
    pub class: Class,
    pub signature: Signature,
    /// What LLVM printed and how it ended, or what the oracle objects to.
    pub message: String,
    pub pass: Option<String>,
    /// The innermost function first.
    pub backtrace: Vec<String>,
    /// The function of the input that LLVM was compiling, without its `@`.
    pub ir_function: Option<String>,
    /// The oracle that is needed to see the failure. This is `None` if compiling for the target is enough.
    pub oracle: Option<&'static str>,
    /// For wrong code, the run that went wrong.
    pub mismatch: Option<Mismatch>,
    /// The input with the oracle's own call of a function, if it is that call which LLVM gets wrong.
    pub with_caller: Option<String>,
    /// The baseline's verdict, once it has been asked.
    pub baseline: Option<BaselineVerdict>,
}

pub(crate) fn is_of_separate_compilation(mismatch: &Mismatch) -> bool {
    matches!(mismatch.basis, Basis::SeparateCompilation { .. })
}

impl Report {
    pub(crate) fn new(class: Class, signature: Signature, message: String) -> Self {
        Self {
            class,
            signature,
            message,
            pass: None,
            backtrace: Vec::new(),
            ir_function: None,
            oracle: None,
            mismatch: None,
            with_caller: None,
            baseline: None,
        }
    }

    /// Whether the misuse of a target intrinsic could cause a failure of this class.
    pub(crate) fn may_be_misuse(&self) -> bool {
        matches!(
            self.class,
            Class::Crash | Class::Assertion | Class::FatalError | Class::MissingPattern | Class::Verifier
        )
    }

    pub fn baseline_outcome(&self) -> Option<BaselineOutcome> {
        self.baseline.as_ref().map(|verdict| verdict.outcome)
    }

    /// The evidence that wrong code may not be LLVM's fault.
    pub(crate) fn caveat(&self) -> Option<&Caveat> {
        self.mismatch.as_ref()?.caveat.as_ref()
    }

    /// Whether the report on a smaller input still shows this failure, and as surely.
    pub fn is_kept_by(&self, other: &Self) -> bool {
        self.is_like(other) && other.with_caller.is_none() && (other.caveat().is_none() || self.caveat().is_some())
    }

    /// Whether another report may be of the same bug.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match self.class {
            Class::Hang | Class::OutOfMemory => other.class.is_runaway() && self.pass == other.pass,
            Class::WrongCode => other.class == Class::WrongCode,
            _ => {
                self.class == other.class
                    && self.signature.group() == other.signature.group()
                    && self.unnamed_node() == other.unnamed_node()
            }
        }
    }

    /// Whether a report with no backtrace, such as one on `llc`, may be of this failure.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        if self.class.is_runaway() {
            return other.class.is_runaway();
        }
        let message = self.signature.symptom.message();
        let diagnostic = |report: &Self| crate::diagnosis::diagnostic_in(&report.message).map(String::from);
        let is_in_same_pass = self.pass.is_none() || other.pass.is_none() || self.pass == other.pass;
        match self.signature.symptom {
            // What a corrupt heap or a stray read leads to differs from one program to the next.
            Symptom::CorruptHeap => other.class == Class::Crash,
            _ if self.class == Class::Crash && message.is_none() => other.class == Class::Crash,
            // `llc` goes on after a diagnostic, and may then die of something else.
            _ if diagnostic(self).is_some_and(|line| diagnostic(other) == Some(line)) => true,
            _ if self.class != other.class || message != other.signature.symptom.message() => false,
            _ => message.is_some() || is_in_same_pass,
        }
    }
}
