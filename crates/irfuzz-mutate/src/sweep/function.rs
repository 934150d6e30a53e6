//! Builds the function of one cell. It has the operation once for each form of its operands, since LLVM spends much of
//! its time on each function whatever is in it.

use irfuzz_ir::{Access, BinaryOp, Constant, Inst, Module, Op, Operand, Type};

use super::cell::{Cell, CellRow, companions};
use crate::{
    Mutator,
    editor::Editor,
    masks,
    random::Random,
    restrictions,
    strategies::{function, operation::shift_amount},
    tables::operations::OperationKind,
};

/// Nothing wider is passed as a parameter, which would mostly test the calling convention. It also has fewer forms.
const WIDEST_PARAMETER: u64 = 512;
/// The bytes between two values in memory. Only long vectors overlap.
const SPACING: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OperandForm {
    Memory,
    Register,
    /// All but one.
    Constant,
    /// Integers whose upper bits are known to be zero, for which backends use narrower instructions.
    Narrow,
}

impl OperandForm {
    pub const ALL: &[Self] = &[Self::Memory, Self::Register, Self::Constant, Self::Narrow];
}

pub fn build(cell: &Cell, forms: &[OperandForm], mutator: &Mutator, seed: u64) -> Option<Module> {
    let capabilities = mutator.capabilities();
    let mut editor = function::start(capabilities, Random::new(seed, mutator.weights()));
    let memory = editor.parameter(&Type::pointer(capabilities.layout.global_space))?.into();
    let mut supply = OperandSupply { memory, slots: 0, form: OperandForm::Memory };
    let suits = |form: &&OperandForm| match form {
        OperandForm::Memory => true,
        _ if !restrictions::is_workable(&cell.types[0]) => false,
        OperandForm::Narrow => cell.types[0].is_int() && cell.types[0].scalar_bits() > Some(8),
        OperandForm::Register | OperandForm::Constant => cell.types[0].bits() <= Some(WIDEST_PARAMETER),
    };
    for &form in forms.iter().filter(suits) {
        supply.form = form;
        let result = emit(&mut editor, cell, &mut supply).filter(|result| editor.type_of(result) != Type::Void);
        result.into_iter().for_each(|result| supply.store(&mut editor, result));
    }
    editor.settle();
    Some(editor.finish().0).filter(|module| module.size() > 1)
}

fn emit(editor: &mut Editor, cell: &Cell, supply: &mut OperandSupply) -> Option<Operand> {
    let mut types = cell.types.clone();
    for &rule in &cell.row.rules(editor.capabilities)[types.len()..] {
        types.push(editor.random.pick(companions(rule, &types))?);
    }
    let kind = match cell.row {
        CellRow::Operation(row) => row.kind,
        CellRow::Intrinsic(number) => {
            let row = &editor.capabilities.generic_intrinsics[number];
            let count = row.signature.params.iter().filter(|param| !param.immediate).count();
            let variable = supply.choose_variable(editor, count)?;
            let argument = |editor: &mut Editor, position, ty: &Type| supply.operand(editor, ty, position == variable);
            return editor.generic_intrinsic(row, &types, argument);
        }
    };
    let ty = types[0].clone();
    let (op, operand_types) = match kind {
        OperationKind::FNeg => (Op::FNeg, &types[..]),
        OperationKind::Freeze => (Op::Freeze, &types[..]),
        OperationKind::Binary(op) => (Op::Binary(op), &types[..]),
        OperationKind::Cast(op) => (Op::Cast(op), &types[..1]),
        OperationKind::Compare => (editor.comparison(&ty), &types[..]),
        OperationKind::Select => (Op::Select, &[types[2].clone(), ty.clone(), ty.clone()][..]),
        OperationKind::ExtractElement => (Op::ExtractElement, &types[..]),
        OperationKind::InsertElement => (Op::InsertElement, &types[..]),
        OperationKind::ShuffleVector => (Op::ShuffleVector, &types[..]),
        OperationKind::ExtractValue | OperationKind::InsertValue | OperationKind::GetElementPtr => return None,
    };
    let variable = supply.choose_variable(editor, operand_types.len())?;
    let operands = operand_types.iter().enumerate().map(|(at, ty)| supply.operand(editor, ty, at == variable));
    let mut operands = Vec::from_iter(operands);
    // Most constants would be out of range as the last operand of these.
    let constant = operands.last_mut().filter(|last| last.as_constant().is_some());
    match (&op, constant) {
        (Op::Cast(_), _) => return Some(editor.emit(Inst::new(op, types[1].clone(), operands)).into()),
        (Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr), Some(amount)) => {
            *amount = shift_amount(editor, &ty)?.into();
        }
        (Op::ExtractElement | Op::InsertElement, Some(index)) => {
            *index = Constant::int(&Type::I32, editor.random.between(0..=ty.lanes()?.count - 1)).into();
        }
        (Op::ShuffleVector, _) => operands.push(masks::any(&mut editor.random, ty.lanes()?, ty.lanes()?).into()),
        _ => {}
    }
    editor.compute(op, operands)
}

struct OperandSupply {
    memory: Operand,
    /// How many values have a place in that memory.
    slots: usize,
    form: OperandForm,
}

impl OperandSupply {
    /// The position of the operand that is no constant. Gives `None` if it would be the only operand.
    fn choose_variable(&self, editor: &mut Editor, operands: usize) -> Option<usize> {
        match self.form {
            OperandForm::Constant => (operands > 1).then(|| editor.random.below(operands)),
            _ => Some(0),
        }
    }

    fn operand(&mut self, editor: &mut Editor, ty: &Type, is_variable: bool) -> Operand {
        if self.form == OperandForm::Constant && !is_variable && !ty.is_pointer() {
            return editor.constant(ty).into();
        }
        let is_passed = self.form != OperandForm::Memory && ty.bits() <= Some(WIDEST_PARAMETER);
        let value = is_passed.then(|| editor.parameter(ty)).flatten().unwrap_or_else(|| {
            let address = self.slot(editor);
            editor.emit(Inst::new(Op::Load(Access::default()), ty.clone(), vec![address]))
        });
        let is_narrowed = self.form == OperandForm::Narrow && ty.is_int();
        let mask = is_narrowed.then(|| Constant::int(ty, editor.random.one_of([15, 127])));
        mask.and_then(|mask| editor.binary(BinaryOp::And, value, mask)).unwrap_or(value.into())
    }

    fn store(&mut self, editor: &mut Editor, value: Operand) {
        let address = self.slot(editor);
        editor.emit(Inst::new(Op::Store(Access::default()), Type::Void, vec![value, address]));
    }

    fn slot(&mut self, editor: &mut Editor) -> Operand {
        self.slots += 1;
        let offset = Constant::int(&Type::I32, self.slots * SPACING).into();
        let ty = editor.type_of(&self.memory);
        editor.emit(Inst::new(Op::GetElementPtr(Type::I8), ty, vec![self.memory.clone(), offset])).into()
    }
}
