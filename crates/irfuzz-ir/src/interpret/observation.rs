//! Finds the instructions whose results a run lets a caller see. A fault in any other could not show.

use super::{Lane, Value};
use crate::{Function, Inst, Op, ValueId};

/// An instruction whose result reached the output, and a rough class of that result. Runs with different classes
/// tell different faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Observation {
    pub inst: ValueId,
    class: u8,
}

/// One execution of an instruction of the function that was called.
pub(super) struct TraceStep {
    inst: ValueId,
    /// The class of the result, if some lane of it has one right value.
    class: Option<u8>,
    /// The operand that a PHI or a `select` passed on.
    chosen: Option<usize>,
}

impl TraceStep {
    pub fn of_result(id: ValueId, inst: &Inst, operands: &[Value], result: &Value) -> Self {
        let chosen = match (&inst.op, operands.first().map(Value::lanes)) {
            (Op::Select, Some([condition])) => condition.is_true().ok().map(|holds| if holds { 1 } else { 2 }),
            _ => None,
        };
        let class = match (&inst.op, operands.first()) {
            (Op::Store(_) | Op::Ret, Some(value)) => class_of(value, &[]).filter(|_| can_be_compared(value)),
            _ if *result == Value::VOID => Some(0),
            _ => class_of(result, operands),
        };
        Self { inst: id, class, chosen }
    }

    pub fn of_phi(inst: ValueId, chosen: usize, result: &Value) -> Self {
        Self { inst, class: class_of(result, &[]), chosen: Some(chosen) }
    }

    pub fn of_branch(inst: ValueId, successor: usize) -> Self {
        Self { inst, class: Some(successor as u8), chosen: None }
    }
}

fn can_be_compared(value: &Value) -> bool {
    match value {
        Value::Members(members) => members.iter().any(can_be_compared),
        _ => value.lanes().iter().any(|lane| lane.can_be_compared(value.scalar())) || value.total().is_some(),
    }
}

/// Goes by the first lane that has a value: whether it is zero, has its top bit set, or is one of the operands.
fn class_of(result: &Value, operands: &[Value]) -> Option<u8> {
    let first = if let Value::Members(_) = result { *result.leaves().last()? } else { result };
    let has_value = |lane: &Lane| !lane.is_nondeterministic() || lane.can_be_compared(first.scalar());
    let Some((index, lane)) = first.lanes().iter().enumerate().find(|(_, lane)| has_value(lane)) else {
        return can_be_compared(result).then_some(0);
    };
    let top = u64::from(first.scalar().bits().unwrap_or(1)) - 1;
    let is_operand = |place: usize| operands.get(place).is_some_and(|it| it.lane(index) == lane);
    let traits = [
        lane.is_true() == Ok(false),
        lane.bits().is_ok_and(|bits| bits.bit(top)),
        matches!(lane, Lane::Nan { .. }),
        is_operand(0),
        is_operand(1),
    ];
    Some(traits.into_iter().fold(0, |class, holds| class << 1 | u8::from(holds)))
}

/// Whether it matters even if nothing uses its result.
fn has_effect(inst: &Inst) -> bool {
    match &inst.op {
        Op::Call(_) => inst.ty == crate::Type::Void || inst.callee().is_none_or(|callee| !callee.is_reserved()),
        Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => true,
        _ => inst.is_terminator(),
    }
}

/// Follows the values back from each effect. The result is sorted, and has no repeats.
pub(super) fn observations(function: &Function, trace: &[TraceStep]) -> Vec<Observation> {
    let mut is_wanted = vec![false; function.value_count()];
    let mut observed = Vec::new();
    for step in trace.iter().rev() {
        let inst = &function[step.inst];
        let matters = std::mem::take(&mut is_wanted[step.inst.index()]) || has_effect(inst);
        let Some(class) = step.class.filter(|_| matters) else { continue };
        observed.push(Observation { inst: step.inst, class });
        for (place, operand) in inst.operands.iter().enumerate() {
            let is_used = step.chosen.is_none_or(|chosen| place == chosen || place == 0 && inst.op == Op::Select);
            operand.as_value().into_iter().for_each(|id| is_wanted[id.index()] |= is_used);
        }
    }
    observed.sort();
    observed.dedup();
    observed
}

impl Function {
    /// The instructions that some run could observe: those with an effect, and all that they use.
    pub fn observable(&self) -> Vec<ValueId> {
        let has_seen_effect = |&id: &ValueId| has_effect(&self[id]) && self[id].op != Op::Unreachable;
        let mut pending: Vec<_> = self.positions().map(|(_, id)| id).filter(has_seen_effect).collect();
        let mut is_found = vec![false; self.value_count()];
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if self[id].op != Op::Parameter && !std::mem::replace(&mut is_found[id.index()], true) {
                found.push(id);
                pending.extend(self[id].values_used());
            }
        }
        found
    }
}
