//! Exceptions in the Itanium model. The only one that is thrown has no type, so no `catch` of a type takes it.

use super::{Lane, Result, RunState, Value, require, state::Exception, unsupported};
use crate::{BlockId, CallKind, Function, Inst, Op, Scalar, Type};

/// A function that takes an `i32`, and throws if its two lowest bits are set.
pub const THROW: &str = "irfuzz.throw";

impl RunState<'_> {
    pub(super) fn is_unwinding(&self) -> bool {
        self.exception == Exception::Unwinding
    }

    pub(super) fn throw_if(&mut self, condition: &Value) -> Result<Value> {
        if !self.machine.unwinds {
            return unsupported("exceptions on this platform");
        }
        if condition.lane(0).index()? & 3 == 3 {
            self.exception = Exception::Unwinding;
        }
        Ok(Value::VOID)
    }

    pub(super) fn resume(&mut self) -> Result<Value> {
        require(self.exception == Exception::Caught { may_resume: true }, "it resumes from a pad with no `cleanup`")?;
        self.exception = Exception::Unwinding;
        Ok(Value::VOID)
    }

    /// The block in which an exception from the instruction lands, or none if it leaves the function.
    pub(super) fn land(&mut self, function: &Function, inst: &Inst) -> Result<Option<BlockId>> {
        const BROKEN: &str = "an exception passes a `nounwind`";
        require(inst.as_call().is_none_or(|call| !call.attributes.has("nounwind")), BROKEN)?;
        if inst.as_call().is_some_and(|call| call.kind == CallKind::Invoke) {
            let has_routine = function.clauses.iter().any(|it| it.name() == "personality" && it.as_str().contains('@'));
            require(has_routine, "an exception meets a personality that is no function")?;
            let pad = inst.targets[1];
            let Some(Op::LandingPad(clauses)) =
                function[pad].insts.iter().map(|&id| &function[id].op).find(|op| **op != Op::Phi)
            else {
                return unsupported("funclets");
            };
            if ["cleanup", "catch ptr null", "filter"].iter().any(|clause| clauses.contains(clause)) {
                self.exception = Exception::Caught { may_resume: clauses.contains("cleanup") };
                return Ok(Some(pad));
            }
        }
        require(!function.attributes.has("nounwind"), BROKEN).map(|()| None)
    }

    /// The exception and its selector. Each is known only to differ from every other value of its kind.
    pub(super) fn caught(&mut self, ty: &Type) -> Result<Value> {
        let token = Lane::Pointer(self.allocate(0, 1)?);
        Ok(self.machine.fill(ty, &token))
    }

    /// For `llvm.eh.typeid.for`. That of a catch-all may be the selector of the exception.
    pub(super) fn type_id(&self, type_info: &Value) -> Value {
        let is_named = matches!(type_info.lane(0), Lane::Pointer(_));
        Value::single(Scalar::Int(32), if is_named { type_info.lane(0).clone() } else { super::value::UNSPECIFIED })
    }
}
