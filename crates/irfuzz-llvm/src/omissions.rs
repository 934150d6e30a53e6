//! The options, features and CPUs that a baseline lacks. A patch often adds one, so the baseline compiles without it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing::warn;

use crate::{SetupError, Target};

/// Each with the architecture for which LLVM refused it.
#[derive(Debug, Default)]
pub struct Omissions(Mutex<Vec<(String, TargetPart)>>);

#[derive(Debug, PartialEq, strum::Display)]
enum TargetPart {
    #[strum(to_string = "the CPU `{0}`")]
    Cpu(String),
    /// Without its sign.
    #[strum(to_string = "the feature `{0}`")]
    Feature(String),
    /// Without a value, it stands for the option with any value.
    #[strum(to_string = "the option `{0}`")]
    Option(String),
}

impl TargetPart {
    fn refused_in(error: &SetupError) -> Option<Self> {
        match error {
            SetupError::UnknownName { kind, name, .. } if kind == "CPU" => Some(Self::Cpu(name.clone())),
            SetupError::UnknownName { name, .. } => Some(Self::Feature(name.clone())),
            SetupError::UnknownOption { name: option, .. } | SetupError::BadValue { option, .. } => {
                Some(Self::Option(option.clone()))
            }
            _ => None,
        }
    }

    fn remove_from(&self, mut target: Target) -> Target {
        match self {
            Self::Cpu(name) if target.cpu == *name => target.cpu.clear(),
            Self::Cpu(_) => {}
            Self::Feature(name) => target.features.retain(|feature| feature[1..] != *name),
            Self::Option(name) => target.options.retain(|it| it != name && it.split('=').next() != Some(name)),
        }
        target
    }
}

impl Omissions {
    fn all(&self) -> MutexGuard<'_, Vec<(String, TargetPart)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves out from now on what the error says that LLVM lacks. Says whether that changes the target.
    pub fn learn(&self, target: &Target, error: &SetupError) -> bool {
        let Some(part) = TargetPart::refused_in(error).filter(|it| it.remove_from(target.clone()) != *target) else {
            return false;
        };
        warn!(once = true, "the baseline lacks {part}, so it is compared without that");
        let omission = (target.architecture().into(), part);
        let mut all = self.all();
        if !all.contains(&omission) {
            all.push(omission);
        }
        true
    }

    /// The target without what LLVM has refused, and those parts in words.
    pub fn apply(&self, target: &Target) -> (Target, Vec<String>) {
        let mut rest = target.clone();
        let mut omitted = Vec::new();
        for (_, part) in self.all().iter().filter(|(architecture, _)| architecture == target.architecture()) {
            let without = part.remove_from(rest.clone());
            if without != rest {
                omitted.push(part.to_string());
                rest = without;
            }
        }
        (rest, omitted)
    }
}
