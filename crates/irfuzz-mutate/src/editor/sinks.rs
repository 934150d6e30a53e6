//! Keeps new values alive, and clears away old ones that nothing uses any more. LLVM drops an unused value before
//! instruction selection, so it would test nothing.

use std::mem;

use irfuzz_ir::{Cfg, Constant, Flags, Inst, Op, Operand, Position, Type, ValueId};

use super::Editor;
use crate::{
    restrictions::{self, Freedom},
    tables::conventions,
};

impl Editor<'_> {
    /// Ends a strategy: sinks each new value that has no use, and removes what was left unused.
    pub fn settle(&mut self) {
        while !self.fresh.is_empty() {
            let uses = self.function.use_counts();
            for id in mem::take(&mut self.fresh).into_iter().filter(|id| uses[id.index()] == 0) {
                if self.move_after(id).is_some() {
                    self.sink(id);
                }
            }
        }
        while !self.released.is_empty() {
            let uses = self.function.use_counts();
            for id in mem::take(&mut self.released).into_iter().filter(|id| uses[id.index()] == 0) {
                self.discard(id);
            }
        }
    }

    /// Gives a visible value a use: in a later instruction, as the function's result, or in a store.
    pub fn sink(&mut self, id: ValueId) {
        let used = match self.random.below(10) {
            0..=4 => self.feed_later(id).or_else(|| self.make_result(&id.into())),
            5..=7 => self.make_result(&id.into()),
            _ => None,
        };
        if used.is_none() {
            self.store(id.into());
        }
    }

    /// Puts a value in the place of an operand of some instruction that it dominates.
    pub fn feed_later(&mut self, id: ValueId) -> Option<()> {
        let function = &self.function;
        let here = self.at;
        let dominated = Cfg::new(function).dominated_by(here.block);
        let is_later = |at: Position| dominated[at.block.index()] && (at.block != here.block || at.index >= here.index);
        let users = function.positions().filter(|&(at, user)| {
            is_later(at) && function[user].op != Op::Phi && !restrictions::is_frozen(function, at)
        });
        let slots = users.flat_map(|(_, user)| (0..function[user].operands.len()).map(move |slot| (user, slot)));
        let uses = function.use_counts();
        // Taking the last use of a computed value would throw that computation away.
        let is_spare = |operand: &Operand| {
            operand.as_value().is_none_or(|old| old != id && (uses[old.index()] > 1 || !function[old].is_pure()))
        };
        let (user, slot) = self.random.pick(slots.filter(|&(user, slot)| {
            let operand = &function[user].operands[slot];
            *function.type_of(operand) == function[id].ty
                && is_spare(operand)
                && restrictions::freedom(function, &function[user], slot) > Freedom::Nothing
        }))?;
        self.set_operand(user, slot, id.into());
        Some(())
    }

    /// Makes a function that returned nothing return this value, wherever it is defined.
    pub fn make_result(&mut self, value: &Operand) -> Option<()> {
        let function = &self.function;
        let may_return = function.return_type == Type::Void
            && conventions::of(function).is_some_and(|convention| convention.returns)
            && !function.params.iter().any(|param| param.attributes.has("sret"));
        let dominated = Cfg::new(function).dominated_by(self.at.block);
        let returns = function.positions().filter(|&(_, inst)| function[inst].op == Op::Ret);
        let returns: Vec<_> = returns.map(|(at, ret)| (ret, dominated[at.block.index()])).collect();
        if !(may_return && returns.iter().any(|(_, dominated)| *dominated) && self.signature_is_open()) {
            return None;
        }
        self.function.return_type = self.type_of(value);
        for (ret, dominated) in returns {
            let result = if dominated { value.clone() } else { Constant::zero(&self.function.return_type).into() };
            self.function[ret].operands = vec![result];
        }
        Some(())
    }

    pub fn set_operand(&mut self, user: ValueId, slot: usize, operand: Operand) {
        let old = mem::replace(&mut self.function[user].operands[slot], operand);
        self.released.extend(old.as_value());
    }

    /// Gives all the uses of a value to another.
    pub fn replace(&mut self, old: ValueId, new: Operand) {
        self.function.replace_uses(old, &new);
        self.released.push(old);
    }

    /// Removes an instruction that has no uses. The editor must move before it inserts anything more.
    pub fn remove(&mut self, id: ValueId) {
        if let Some(at) = self.function.position_of(id) {
            self.function.remove(at);
            self.released.extend(self.function[id].values_used());
        }
    }

    /// Removes an unused value, unless computing it has an effect.
    fn discard(&mut self, id: ValueId) {
        let inst: &Inst = &self.function[id];
        match &inst.op {
            Op::Parameter if self.signature_is_open() => self.function.params.retain(|param| param.value != id),
            Op::Load(access) if access.ordering.is_none() && !inst.flags.contains(Flags::VOLATILE) => self.remove(id),
            Op::Alloca { .. } | Op::Phi => self.remove(id),
            _ if inst.is_pure() => self.remove(id),
            _ => {}
        }
    }
}
