//! Shorthands for emitting computations. Each emits nothing, and gives nothing, if the types do not suit it.

use irfuzz_ir::{
    Attribute, BinaryOp, CastOp, Constant, FloatPredicate, Inst, IntPredicate, Op, Operand, Type, VariantArray,
    result_type,
};

use super::Editor;
use crate::{
    masks, restrictions,
    rule::{SCALAR_FLOAT, SCALAR_INT},
    tables::flags,
};

impl Editor<'_> {
    pub fn compute(&mut self, op: Op, operands: Vec<Operand>) -> Option<Operand> {
        let types: Vec<_> = operands.iter().map(|operand| self.function.type_of(operand)).collect();
        let ty = result_type(&op, &types).filter(restrictions::is_workable)?;
        Some(self.emit_with_flags(Inst::new(op, ty, operands)))
    }

    /// Gives the function an attribute, unless it has one of that name.
    pub fn require_attribute(&mut self, text: &str) {
        let attribute = Attribute::from(text);
        if !self.function.attributes.has(attribute.name()) {
            self.function.attributes.push(attribute);
        }
    }

    pub fn emit_with_flags(&mut self, mut inst: Inst) -> Operand {
        if self.random.percent(if inst.ty.is_float() { 40 } else { 20 }) {
            flags::randomise(&mut inst, &mut self.random, self.capabilities);
        }
        self.emit(inst).into()
    }

    pub fn binary(&mut self, op: BinaryOp, left: impl Into<Operand>, right: impl Into<Operand>) -> Option<Operand> {
        self.compute(Op::Binary(op), vec![left.into(), right.into()])
    }

    pub fn cast(&mut self, op: CastOp, value: Operand, to: &Type) -> Option<Operand> {
        let fits = op.converts(self.function.type_of(&value), to) && restrictions::is_workable(to);
        fits.then(|| self.emit_with_flags(Inst::new(Op::Cast(op), to.clone(), vec![value])))
    }

    pub fn select(&mut self, condition: Operand, yes: impl Into<Operand>, no: impl Into<Operand>) -> Option<Operand> {
        self.compute(Op::Select, vec![condition, yes.into(), no.into()])
    }

    /// A comparison of this kind of type, with a random predicate.
    pub fn comparison(&mut self, ty: &Type) -> Op {
        if ty.is_float() {
            Op::FCmp(FloatPredicate::VARIANTS[self.random.below(FloatPredicate::VARIANTS.len())])
        } else {
            Op::ICmp(IntPredicate::VARIANTS[self.random.below(IntPredicate::VARIANTS.len())])
        }
    }

    pub fn compare(&mut self, left: Operand, right: impl Into<Operand>) -> Option<Operand> {
        let op = self.comparison(&self.type_of(&left));
        self.compute(op, vec![left, right.into()])
    }

    /// An `i1` to branch on, most often a new comparison.
    pub fn condition(&mut self) -> Operand {
        let rule = self.random.one_of([Some(SCALAR_INT), Some(SCALAR_INT), Some(SCALAR_FLOAT), None]);
        let compared = rule.and_then(|rule| self.ty(rule)).and_then(|ty| {
            let left = self.variable(&ty);
            let right = self.operand(&ty);
            self.compare(left, right)
        });
        compared.unwrap_or_else(|| self.variable(&Type::BOOL))
    }

    /// A vector with `scalar` in every lane.
    pub fn splat(&mut self, scalar: Operand, ty: &Type) -> Option<Operand> {
        let poison = || Operand::from(Constant::poison(ty));
        let first = self.compute(Op::InsertElement, vec![poison(), scalar, Constant::zero(&Type::I64).into()])?;
        let mask = Constant::zero(&ty.with_scalar(irfuzz_ir::Scalar::Int(32)));
        self.compute(Op::ShuffleVector, vec![first, poison(), mask.into()])
    }

    /// The given lanes of a fixed vector.
    pub fn lanes_of(&mut self, vector: Operand, lanes: impl Iterator<Item = u32>) -> Option<Operand> {
        let poison = Constant::poison(self.function.type_of(&vector));
        self.compute(Op::ShuffleVector, vec![vector, poison.into(), masks::of(lanes).into()])
    }

    /// An index of a vector's lane: mostly a constant that is in range.
    pub fn lane_index(&mut self, vector: &Type, index_type: &Type) -> Operand {
        let any = self.random.below(vector.lanes().map_or(1, |lanes| lanes.count as usize));
        match self.random.below(20) {
            0..=3 => self.variable(index_type),
            4 => self.constant(index_type).into(),
            5..=9 => Constant::zero(index_type).into(),
            _ => Constant::int(index_type, any).into(),
        }
    }
}
