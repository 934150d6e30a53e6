//! Finds types and operands for a new instruction.

use irfuzz_ir::{Access, Attributes, Constant, FloatKind, Inst, Op, Operand, Scalar, Type, ValueId};

use super::Editor;
use crate::{constants, feature::Feature, restrictions, rule::Rule};

/// Beyond this, further inputs come from memory.
const MOST_PARAMETERS: usize = 10;
/// The same, for a target that passes nothing on the stack.
const MOST_IN_REGISTERS: usize = 5;

impl Editor<'_> {
    /// A type for each rule. They tend to be the types of recent values, so that new code builds on old.
    pub fn types(&mut self, rules: &[Rule]) -> Option<Vec<Type>> {
        let mut chosen = Vec::new();
        for rule in rules {
            let reuse = self.random.percent(if chosen.is_empty() { 70 } else { 25 });
            let present = self.visible.iter().map(|&id| &self.function[id].ty);
            // Nearly every function has pointers for its loads and stores, and they would crowd out the rest.
            let fitting = present.filter(|ty| !(ty.is_scalar() && ty.is_pointer()) && rule.accepts(ty, &chosen));
            let reused = if reuse { self.random.pick_late(fitting).cloned() } else { None };
            let ty = reused.or_else(|| rule.invent(&mut self.random, self.capabilities, &chosen))?;
            chosen.push(Some(ty).filter(restrictions::is_workable)?);
        }
        Some(chosen)
    }

    pub fn ty(&mut self, rule: Rule) -> Option<Type> {
        self.types(&[rule])?.pop()
    }

    /// A type that fits one register of most targets.
    pub fn plain_type(&mut self) -> Type {
        let [float, double] = [FloatKind::Float, FloatKind::Double].map(|kind| Scalar::Float(kind).into());
        self.random.one_of([
            Type::I8,
            Type::int(16),
            Type::I32,
            Type::I32,
            Type::I64,
            Type::I64,
            Type::PTR,
            float,
            double,
        ])
    }

    /// A visible value of this type, most likely a recent one.
    pub fn existing(&mut self, ty: &Type) -> Option<ValueId> {
        self.random.pick_late(self.visible.iter().copied().filter(|&id| self.function[id].ty == *ty))
    }

    /// A value that the compiler cannot fold.
    pub fn variable(&mut self, ty: &Type) -> Operand {
        match self.existing(ty) {
            Some(id) if self.random.percent(85) => id.into(),
            _ => self.unknown(ty),
        }
    }

    /// A value to go with another one: a constant, something new, or something visible.
    pub fn operand(&mut self, ty: &Type) -> Operand {
        match self.random.below(10) {
            0..=2 => self.constant(ty).into(),
            3..=6 => self.unknown(ty),
            _ => {
                let same_type = self.visible.iter().filter(|&&id| self.function[id].ty == *ty);
                self.random.pick(same_type).map(|&id| id.into()).unwrap_or_else(|| self.unknown(ty))
            }
        }
    }

    pub fn constant(&mut self, ty: &Type) -> Constant {
        constants::any(&mut self.random, ty)
    }

    /// A new value of which nothing is known: a parameter, or something loaded.
    pub fn unknown(&mut self, ty: &Type) -> Operand {
        let source = self.random.below(100);
        if source < 65
            && let Some(parameter) = self.parameter(ty)
        {
            return parameter.into();
        }
        if source < 97 { self.load(ty) } else { self.placeholder(ty) }.into()
    }

    /// A new parameter, if the function can take one.
    pub fn parameter(&mut self, ty: &Type) -> Option<ValueId> {
        let count = self.function.params.len();
        let has_room = match self.capabilities.has(Feature::StackArguments) {
            true => count < MOST_PARAMETERS,
            false => count < MOST_IN_REGISTERS && ty.is_scalar() && ty.scalar_bits().is_none_or(|bits| bits <= 64),
        };
        (has_room && self.signature_is_open()).then(|| {
            let id = self.function.add_param(ty.clone(), Attributes::default());
            self.visible.insert(0, id);
            id
        })
    }

    /// A load from a new stack slot. Later strategies may write to the slot; if none does, `finish` sees to it.
    pub fn placeholder(&mut self, ty: &Type) -> ValueId {
        let slot = self.stack_slot(ty);
        let load = self.emit(Inst::new(Op::Load(Access::default()), ty.clone(), vec![slot.into()]));
        self.placeholders.push((self.number, load));
        load
    }

    /// Replaces a placeholder with a real value if one is visible, and otherwise gives its slot a value.
    pub(super) fn fill_placeholder(&mut self, load: ValueId) -> Option<()> {
        self.move_to(self.function.position_of(load)?);
        let ty = self.function[load].ty.clone();
        let address = self.function[load].operands[0].clone();
        let slot = address.as_value().filter(|&slot| matches!(self.function[slot].op, Op::Alloca { .. }))?;
        let above = self.function.positions().map(|(_, id)| id).take_while(|&id| id != load);
        if above.map(|id| &self.function[id]).any(|inst| matches!(inst.op, Op::Store(_)) && inst.operands[1] == address)
        {
            return None;
        }
        self.visible.retain(|&id| id != slot);
        match self.existing(&ty) {
            Some(value) => self.replace(load, value.into()),
            None => {
                let value = if self.random.flip() { self.constant(&ty).into() } else { self.load(&ty).into() };
                self.emit(Inst::new(Op::Store(Access::default()), Type::Void, vec![value, address]));
            }
        }
        Some(())
    }
}
