//! How much a finding matters, and why.

mod demotions;
mod level;
mod scalable;
#[cfg(test)]
mod tests;

use irfuzz_ir::{Architecture, Module};
use irfuzz_llvm::{CodeModel, OptLevel, RelocationModel, Selector, Target};
use serde::{Deserialize, Serialize};

use self::demotions::{Demotion, demotions};
pub use self::{level::Priority, scalable::lacking_feature};

/// For the reducer, one demotion of low priority outweighs this many others.
const LOW_WEIGHT: usize = 10;

/// These options of `llc` only say which ABI and which sections every build uses.
const ORDINARY_OPTIONS: [&str; 7] =
    ["-target-abi", "-float-abi", "-meabi", "-mtune", "-frame-pointer", "-function-sections", "-data-sections"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rank {
    pub priority: Priority,
    pub priority_reason: String,
    /// Set while LLVM's message makes the failure doubtful. It is the rank if another version compiles the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) priority_without_doubt: Option<Box<Rank>>,
    /// Set while it is a regression. It is the rank once the baseline has the bug too.
    #[serde(skip_serializing_if = "Option::is_none")]
    priority_as_old_bug: Option<Box<Rank>>,
}

impl Rank {
    pub(crate) fn new(priority: Priority, reason: impl Into<String>) -> Self {
        Self { priority, priority_reason: reason.into(), ..Self::default() }
    }

    /// Goes by what is least usual about the input and the options.
    pub(crate) fn of(module: &Module, target: &Target) -> Self {
        let of_options =
            unusual_option(target).map(|it| Demotion(Priority::Normal, format!("`{it}` is no ordinary option")));
        match demotions(module, Architecture::of(&target.triple)).into_iter().chain(of_options).min() {
            Some(Demotion(priority, reason)) => Self::new(priority, reason),
            None => Self::new(Priority::High, "C, C++ and Rust front ends emit such IR, and the options are ordinary"),
        }
    }

    /// For an input that has not been reduced. What is odd about it may have nothing to do with the failure.
    pub fn unknown() -> Self {
        Self::new(Priority::Normal, "its input has not been reduced")
    }

    pub fn unsupported() -> Self {
        Self::new(Priority::Low, "LLVM is not meant to compile it")
    }

    pub(crate) fn lowered_to(self, other: Self) -> Self {
        if other.priority < self.priority { other } else { self }
    }

    fn of_regression() -> Self {
        Self::new(Priority::High, "it is a regression: the baseline does not have it")
    }

    /// Makes it that of a regression, or else gives back what it was before.
    pub fn set_regression(&mut self, is_regression: bool) {
        let as_old_bug = self.priority_as_old_bug.take().map_or_else(|| self.clone(), |rank| *rank);
        *self = match is_regression {
            true => Self { priority_as_old_bug: Some(as_old_bug.into()), ..Self::of_regression() },
            false => as_old_bug,
        };
    }

    /// Makes it low until another version is seen to compile the input.
    pub(crate) fn doubted(self, reason: &str) -> Self {
        Self { priority_without_doubt: Some(self.into()), ..Self::new(Priority::Low, reason) }
    }
}

/// Whether C, C++ and Rust front ends emit such IR for its triple.
pub fn is_ordinary(module: &Module) -> bool {
    demotions(module, Architecture::of(&module.triple)).is_empty()
}

/// How far a module is from what front ends emit.
pub(crate) fn strangeness(module: &Module, target: &Target) -> usize {
    let weight = |Demotion(priority, _)| if priority == Priority::Low { LOW_WEIGHT } else { 1 };
    demotions(module, Architecture::of(&target.triple)).into_iter().map(weight).sum()
}

fn unusual_option(target: &Target) -> Option<String> {
    let is_ordinary = |option: &&String| ORDINARY_OPTIONS.iter().any(|name| option.starts_with(name));
    let selector = match (target.selector, target.opt_level) {
        (Some(Selector::Global), _) => Some("-global-isel"),
        (Some(Selector::Fast), level) if level != OptLevel::O0 => Some("-fast-isel"),
        _ => None,
    };
    let relocation = target.relocation_model.filter(|it| !matches!(it, RelocationModel::Static | RelocationModel::Pic));
    let code_model = target.code_model.filter(|model| *model != CodeModel::Small);
    (selector.or(target.verify_machine_code.then_some("-verify-machineinstrs")).map(String::from))
        .or(relocation.map(|model| format!("-relocation-model={model}")))
        .or(code_model.map(|model| format!("-code-model={model}")))
        .or(target.options.iter().find(|option| !is_ordinary(option)).cloned())
}
