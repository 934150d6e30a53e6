//! Notices the target intrinsics that no call has got through.
//!
//! Only a backend's source says which types and immediates its intrinsics take, so a campaign guesses, and most guesses
//! that fail say nothing. But if every guess for an intrinsic fails, the intrinsic itself may be broken.

use std::collections::HashMap;

use irfuzz_ir::{Module, interpret::base_name};

/// An intrinsic is reported when this many calls have failed and none has compiled.
const FAILURES: u32 = 3;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct IntrinsicGuesses {
    /// What the names of the target's intrinsics start with.
    prefix: Option<String>,
    /// How many calls of each have failed. There is no count once one has compiled.
    failures: HashMap<String, Option<u32>>,
}

impl IntrinsicGuesses {
    pub fn new(prefix: Option<String>) -> Self {
        Self { prefix, failures: HashMap::new() }
    }

    fn names<'a>(&self, module: &'a Module) -> Vec<&'a str> {
        let is_ours = |name: &&str| self.prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix));
        module.symbols().filter(is_ours).map(base_name).collect()
    }

    pub fn count_success(&mut self, module: &Module) {
        for name in self.names(module) {
            self.failures.insert(name.into(), None);
        }
    }

    /// Says whether this failure should be examined.
    pub fn count_failure(&mut self, module: &Module) -> bool {
        let mut is_due = false;
        for name in self.names(module) {
            if let Some(count) = self.failures.entry(name.into()).or_insert(Some(0)) {
                *count += 1;
                is_due |= *count == FAILURES;
            }
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intrinsic_is_reported_once_and_only_if_it_has_never_compiled() {
        let [broken, sound] =
            ["broken.i8", "sound"].map(|it| irfuzz_ir::parse(&format!("declare void @llvm.ve.{it}()")).unwrap());
        let mut guesses = IntrinsicGuesses::new(Some("llvm.ve.".into()));
        guesses.count_success(&sound);
        let reports = |module| (0..10).filter(|_| guesses.count_failure(module)).count();
        assert_eq!([&broken, &sound].map(reports), [1, 0]);
    }
}
