//! Tells which failures of guessed calls of target intrinsics are worth a look.
//!
//! Only a backend's source says which types and immediates its intrinsics take, so a campaign guesses, and most guesses
//! that fail say nothing. But a call that has compiled before is no longer a guess. And if every guess for an intrinsic
//! fails, the intrinsic itself may be broken.

use std::{
    cell::LazyCell,
    hash::{DefaultHasher, Hash, Hasher},
};

use irfuzz_ir::{Function, Inst, Module, Symbol, Type, interpret::base_name};
use rustc_hash::FxHashMap;

/// An intrinsic is reported when this many calls have failed and none has compiled.
const FAILURES: u32 = 3;
/// Constants are drawn at random, so only this many calls are remembered.
const SLOTS: usize = 1 << 17;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct IntrinsicGuesses {
    /// What the names of the target's intrinsics start with.
    prefix: Option<String>,
    /// How many calls of each have failed. There is no count once one has compiled.
    failures: FxHashMap<String, Option<u32>>,
    /// The fingerprints of calls that have compiled. A later one takes the slot of an earlier one.
    compiled: Vec<u64>,
}

impl IntrinsicGuesses {
    pub fn new(prefix: Option<String>) -> Self {
        Self { prefix, failures: FxHashMap::default(), compiled: vec![0; SLOTS] }
    }

    fn is_ours(&self, name: &str) -> bool {
        self.prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }

    fn names<'a>(&self, module: &'a Module) -> Vec<&'a str> {
        module.symbols().filter(|name| self.is_ours(name)).map(base_name).collect()
    }

    fn our_callee<'a>(&self, inst: &'a Inst) -> Option<&'a str> {
        inst.callee().map(Symbol::as_str).filter(|name| self.is_ours(name))
    }

    /// A call whose result is not used proves nothing, since LLVM may delete it before the backend sees it.
    pub fn count_success(&mut self, module: &Module) {
        for function in module.definitions() {
            let uses = LazyCell::new(|| function.use_counts());
            for (_, id) in function.positions() {
                let call = &function[id];
                if let Some(name) = self.our_callee(call).filter(|_| call.ty == Type::Void || uses[id.index()] > 0) {
                    self.failures.insert(base_name(name).into(), None);
                    let (slot, fingerprint) = fingerprint(call);
                    self.compiled[slot] = fingerprint;
                }
            }
        }
    }

    /// Whether each of its calls has compiled before, with the same types and constants.
    pub fn has_only_proven_calls(&self, module: &Module) -> bool {
        let calls = module.definitions().flat_map(Function::insts).filter(|inst| self.our_callee(inst).is_some());
        calls.map(fingerprint).all(|(slot, fingerprint)| self.compiled[slot] == fingerprint)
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

/// With its slot. The callee is the first constant, and its name has the types.
fn fingerprint(call: &Inst) -> (usize, u64) {
    let mut hasher = DefaultHasher::new();
    call.operands.iter().for_each(|operand| operand.as_constant().hash(&mut hasher));
    let hash = hasher.finish();
    (hash as usize % SLOTS, hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intrinsic_is_reported_once_and_only_if_it_has_never_compiled() {
        let [broken, unused, sound] = [("broken.i8", "%a"), ("unused", "0"), ("sound", "%a")].map(|(name, result)| {
            let body = format!("%a = call i8 @llvm.ve.{name}()\nret i8 {result}");
            irfuzz_ir::parse(&format!("declare i8 @llvm.ve.{name}()\ndefine i8 @f() {{\n{body}\n}}")).unwrap()
        });
        let mut guesses = IntrinsicGuesses::new(Some("llvm.ve.".into()));
        guesses.count_success(&unused);
        guesses.count_success(&sound);
        let reports = |module| (0..10).filter(|_| guesses.count_failure(module)).count();
        assert_eq!([&broken, &unused, &sound].map(reports), [1, 1, 0]);
    }

    #[test]
    fn a_call_is_proven_by_one_with_the_same_types_and_constants() {
        let calling = |header: &str, callee: &str, amount: &str| {
            let declaration = format!("declare void @{callee}(i32, i32)");
            let body = format!("call void @{callee}(i32 %a, i32 {amount})\nret void");
            irfuzz_ir::parse(&format!("{declaration}\ndefine {header}(i32 %a) {{\n{body}\n}}")).unwrap()
        };
        let mut guesses = IntrinsicGuesses::new(Some("llvm.ve.".into()));
        guesses.count_success(&calling("void @f", "llvm.ve.shift.i8", "1"));
        let is_proven = |callee, amount| guesses.has_only_proven_calls(&calling("fastcc void @g", callee, amount));
        assert!(is_proven("llvm.ve.shift.i8", "1") && is_proven("llvm.generic", "9"));
        assert!(!is_proven("llvm.ve.shift.i16", "1"));
        assert!(!is_proven("llvm.ve.shift.i8", "9") && !is_proven("llvm.ve.shift.i8", "%a"));
    }
}
