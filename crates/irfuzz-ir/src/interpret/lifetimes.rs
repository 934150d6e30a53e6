//! `llvm.lifetime.start` and `llvm.lifetime.end`.

use super::{
    Byte, Lane, Nondeterministic, ObjectKind, Pointer, Result, RunState, base_name, unsupported, value::POISON,
    versions::REVISED_LIFETIMES,
};
use crate::{Function, Op, ValueId};

impl RunState<'_> {
    /// Whether the `alloca` is dead until a `lifetime.start`.
    pub(super) fn awaits_start(&mut self, function: &Function, alloca: ValueId) -> bool {
        self.marked_slots.entry(function.name.clone()).or_insert_with(|| marked_slots(function))[alloca.index()]
    }

    pub(super) fn mark_lifetime(&mut self, address: &Lane, starts: bool) -> Result<()> {
        let is_revised = self.machine.major >= REVISED_LIFETIMES;
        if is_revised && *address == POISON {
            return Ok(());
        }
        let slot = if let Lane::Pointer(Pointer { object, offset: 0 }) = address { Some(object.0) } else { None };
        let Some(object) = slot.map(|slot| &mut self.objects[slot]).filter(|it| it.kind == ObjectKind::Stack) else {
            return unsupported("the lifetime of what is no stack slot");
        };
        let is_poisoned = !is_revised && !object.is_dormant;
        object.blank = Some(if is_poisoned { Byte::Vague(Nondeterministic::Poison) } else { Byte::UNDEF });
        object.is_dormant = !starts;
        object.written.clear();
        Ok(())
    }
}

/// For each value, whether the pointer of a `lifetime.start` may be based on it.
fn marked_slots(function: &Function) -> Vec<bool> {
    let starts = function.insts().filter(|inst| {
        inst.callee().is_some_and(|name| name.is_reserved() && base_name(name.as_str()) == "lifetime.start")
    });
    let mut pending: Vec<_> = starts.flat_map(|inst| inst.values_used()).collect();
    let mut is_marked = vec![false; function.value_count()];
    while let Some(id) = pending.pop() {
        let inst = &function[id];
        let passes_pointer = matches!(inst.op, Op::GetElementPtr(_) | Op::Cast(_) | Op::Phi | Op::Select | Op::Freeze);
        if !std::mem::replace(&mut is_marked[id.index()], true) && passes_pointer {
            pending.extend(inst.values_used());
        }
    }
    is_marked
}
