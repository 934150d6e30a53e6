//! Copies an expression: from another module as it is (*splice*), or from this function with other types (*retype*).
//!
//! Wherever the copy cannot follow the original, it gets a new operand of the right type. So it always is valid.

use irfuzz_ir::{Function, Inst, Intrinsic, Op, Operand, Type, ValueId, result_type};
use rustc_hash::FxHashMap;

use crate::{
    editor::Editor,
    masks, restrictions,
    retyping::{converted, recast},
    rule::{Element, Form, Rule},
};

const DEEPEST: u32 = 6;

pub fn splice(editor: &mut Editor) -> Option<()> {
    let source = editor.random.pick(editor.donor?.definitions())?;
    let root = editor.random.pick(source.positions().map(|(_, id)| id).filter(|&id| is_root(source, id)))?;
    Copier { source, convert: &|ty| ty.clone(), copies: Default::default(), joins: true }
        .instruction(editor, root, 0)
        .map(drop)
}

pub fn retype(editor: &mut Editor) -> Option<()> {
    let root = editor.visit(is_root)?;
    let source = editor.function.clone();
    let old = editor.random.pick(
        source[root]
            .operands
            .iter()
            .map(|it| source.type_of(it))
            .chain([&source[root].ty])
            .filter(|ty| ty.bits().is_some()),
    )?;
    let kind = if old.is_int() { Element::Int } else { Element::Float };
    let rule = editor.random.one_of([
        Rule::Value(kind, Form::Of(0)),
        Rule::Value(Element::Of(0), Form::Any),
        Rule::Value(kind, Form::Any),
    ]);
    let new =
        rule.invent(&mut editor.random, editor.capabilities, std::slice::from_ref(old)).filter(|new| new != old)?;
    let convert = |ty: &Type| converted(ty, old, &new).filter(restrictions::is_workable).unwrap_or_else(|| ty.clone());
    Copier { source: &source, convert: &convert, copies: Default::default(), joins: false }
        .instruction(editor, root, 0)?;

    // The copy takes the place of the original if that was only stored.
    let users: Vec<_> =
        source.positions().map(|(_, id)| id).filter(|&id| source[id].values_used().any(|used| used == root)).collect();
    if users.iter().all(|&user| matches!(source[user].op, Op::Store(_))) {
        users.into_iter().for_each(|store| editor.remove(store));
    }
    Some(())
}

fn is_root(function: &Function, id: ValueId) -> bool {
    let inst = &function[id];
    (inst.is_pure() || inst.callee().is_some_and(|callee| callee.is_reserved())) && inst.ty.scalar().is_some()
}

struct Copier<'s> {
    source: &'s Function,
    convert: &'s dyn Fn(&Type) -> Type,
    copies: FxHashMap<ValueId, Operand>,
    /// Whether the leaves of the copy should be values that the function already has.
    joins: bool,
}

impl Copier<'_> {
    /// A copy of an operand, or a stand-in for it, that has type `ty`.
    fn operand(&mut self, editor: &mut Editor, operand: &Operand, ty: &Type, depth: u32) -> Operand {
        let id = match operand {
            Operand::Constant(constant) => return recast(constant, ty).unwrap_or_else(|| editor.constant(ty)).into(),
            Operand::Value(id) => *id,
        };
        let copy = self.copies.get(&id).cloned().or_else(|| self.instruction(editor, id, depth + 1));
        let copy = copy.filter(|copy| editor.type_of(copy) == *ty).unwrap_or_else(|| {
            if self.joins && editor.random.flip() { editor.variable(ty) } else { editor.unknown(ty) }
        });
        self.copies.insert(id, copy.clone());
        copy
    }

    fn instruction(&mut self, editor: &mut Editor, id: ValueId, depth: u32) -> Option<Operand> {
        let source = self.source;
        let inst = &self.source[id];
        let ty = Some((self.convert)(&inst.ty)).filter(|ty| depth < DEEPEST && is_copyable(ty))?;
        let types: Vec<_> = inst.operands.iter().map(|operand| (self.convert)(source.type_of(operand))).collect();
        match inst.op {
            Op::Load(_) => Some(editor.load(&ty).into()),
            Op::Call(_) => self.intrinsic(editor, inst, &ty, &types[1..], depth),
            Op::ShuffleVector => self.shuffle(editor, inst, &ty, &types[0], depth),
            _ if is_still_typed(inst, &types, &ty) => {
                let operands = inst.operands.iter().zip(&types).map(|(it, ty)| self.operand(editor, it, ty, depth));
                let copy = Inst { flags: inst.flags, ..Inst::new(inst.op.clone(), ty, operands.collect()) };
                Some(editor.emit(copy).into())
            }
            _ => None,
        }
    }

    /// The mask is kept if the numbers of lanes are.
    fn shuffle(&mut self, editor: &mut Editor, inst: &Inst, ty: &Type, input: &Type, depth: u32) -> Option<Operand> {
        let from = input.lanes()?;
        let to = ty.lanes()?;
        if from.scalable != to.scalable || !is_copyable(input) {
            return None;
        }
        let same_lanes = inst.ty.lanes() == Some(to) && self.source.type_of(&inst.operands[0]).lanes() == Some(from);
        let mask = if same_lanes { inst.operands[2].clone() } else { masks::any(&mut editor.random, from, to).into() };
        let [first, second] = [0, 1].map(|slot| self.operand(editor, &inst.operands[slot], input, depth));
        editor.compute(Op::ShuffleVector, vec![first, second, mask])
    }

    fn intrinsic(
        &mut self,
        editor: &mut Editor,
        call: &Inst,
        ty: &Type,
        types: &[Type],
        depth: u32,
    ) -> Option<Operand> {
        let capabilities = editor.capabilities;
        let signature = capabilities.intrinsic_called(call.callee()?)?;
        if capabilities.owns(signature) {
            return self.target_intrinsic(editor, call, signature, types, depth).filter(|_| call.ty == *ty);
        }
        let overloads = signature.overloads_for(ty, types)?;
        let row = capabilities
            .generic_intrinsics
            .iter()
            .find(|row| row.signature.name == signature.name && row.accepts(&overloads))?;
        editor.generic_intrinsic(row, &overloads, |editor, position, ty| {
            self.operand(editor, &call.operands[position + 1], ty, depth)
        })
    }

    /// Only the backend knows what its own intrinsics accept, so a call keeps its types and its constants.
    fn target_intrinsic(
        &mut self,
        editor: &mut Editor,
        call: &Inst,
        signature: &Intrinsic,
        types: &[Type],
        depth: u32,
    ) -> Option<Operand> {
        let source = self.source;
        let arguments = &call.operands[1..];
        let is_kept = |(operand, ty): (&Operand, &Type)| {
            source.type_of(operand) == ty && is_copyable(ty) && operand.as_constant().is_none_or(|it| it.is_portable())
        };
        let is_plain =
            call.as_call()?.bundles.is_empty() && !restrictions::is_final_call(call) && !call.is_terminator();
        let is_at_home = source.convention.is_none() && editor.function.convention.is_none();
        if !(is_plain && is_at_home && (self.convert)(&call.ty) == call.ty && arguments.iter().zip(types).all(is_kept))
        {
            return None;
        }
        let callee =
            signature.declare(&signature.overloads_for(&call.ty, types)?, editor.capabilities.layout.program_space)?;
        let mut copy = Inst::call_of(
            &callee,
            arguments.iter().zip(types).map(|(it, ty)| self.operand(editor, it, ty, depth)).collect(),
        );
        if let (Op::Call(new), Some(old)) = (&mut copy.op, call.as_call()) {
            new.arguments.clone_from(&old.arguments);
        }
        editor.declare(callee);
        Some(editor.emit(copy).into())
    }
}

fn is_copyable(ty: &Type) -> bool {
    restrictions::is_workable(ty) && ty.is_portable()
}

/// Whether a pure instruction works with these types in place of its own.
fn is_still_typed(inst: &Inst, operands: &[Type], result: &Type) -> bool {
    let infers = || result_type(&inst.op, &operands.iter().collect::<Vec<_>>()).as_ref() == Some(result);
    let is_typed = match &inst.op {
        Op::Cast(cast) => result.scalar().is_some() && cast.converts(&operands[0], result),
        // A later index may choose a struct's field, and would have to stay as it is.
        Op::GetElementPtr(stride) => operands.len() == 2 && is_copyable(stride) && infers(),
        _ => inst.is_pure() && infers(),
    };
    is_typed && operands.iter().all(is_copyable)
}
