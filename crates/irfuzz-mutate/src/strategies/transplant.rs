//! Copies an expression: from another module as it is (*splice*), or from this function with other types (*retype*).
//!
//! Wherever the copy cannot follow the original, it gets a new operand of the right type. So it always is valid.

use irfuzz_ir::{Constant, Function, Inst, Literal, Op, Operand, Scalar, Type, ValueId, result_type};
use rustc_hash::FxHashMap;

use crate::{
    editor::Editor,
    masks, restrictions,
    rule::{Element, Form, Rule},
    tables::types,
};

const DEEPEST: u32 = 6;

pub fn splice(editor: &mut Editor) -> Option<()> {
    let source = editor.dice.pick(editor.donor?.definitions())?;
    let root = editor.dice.pick(source.positions().map(|(_, id)| id).filter(|&id| is_root(source, id)))?;
    Copier { source, convert: &|ty| ty.clone(), copies: Default::default(), joins: true }
        .instruction(editor, root, 0)
        .map(drop)
}

pub fn retype(editor: &mut Editor) -> Option<()> {
    let root = editor.visit(is_root)?;
    let source = editor.function.clone();
    let old = editor.dice.pick(
        source[root]
            .operands
            .iter()
            .map(|it| source.type_of(it))
            .chain([&source[root].ty])
            .filter(|ty| ty.bits().is_some()),
    )?;
    let kind = if old.is_int() { Element::Int } else { Element::Float };
    let rule = editor.dice.one_of([
        Rule::Value(kind, Form::Of(0)),
        Rule::Value(Element::Of(0), Form::Any),
        Rule::Value(kind, Form::Any),
    ]);
    let new = rule.invent(&mut editor.dice, editor.dialect, std::slice::from_ref(old)).filter(|new| new != old)?;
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

/// What becomes of `ty` when `old` becomes `new`. Widths that were related by a factor stay so.
fn converted(ty: &Type, old: &Type, new: &Type) -> Option<Type> {
    let lanes =
        if ty.lanes() == old.lanes() && (ty.is_vector() || ty.bits().is_some()) { new.lanes() } else { ty.lanes() };
    let scalar = match (ty.scalar()?, old.scalar()?, new.scalar()?) {
        (own, old, new) if own == old => new,
        (Scalar::Int(own), Scalar::Int(old), Scalar::Int(new))
            if ty.lanes() == lanes && (own == 2 * old || 2 * own == old) && own > 1 =>
        {
            Scalar::Int((own * new / old).max(1))
        }
        (own, ..) => own,
    };
    (lanes.is_none_or(|lanes| !lanes.scalable) || types::can_scale(scalar)).then(|| scalar.spread(lanes))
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
        let copy = copy
            .filter(|copy| editor.type_of(copy) == *ty)
            .unwrap_or_else(|| if self.joins && editor.dice.flip() { editor.variable(ty) } else { editor.unknown(ty) });
        self.copies.insert(id, copy.clone());
        copy
    }

    fn instruction(&mut self, editor: &mut Editor, id: ValueId, depth: u32) -> Option<Operand> {
        let (source, inst) = (self.source, &self.source[id]);
        let is_copyable = |ty: &Type| restrictions::is_workable(ty) && ty.is_portable();
        let ty = Some((self.convert)(&inst.ty)).filter(|ty| depth < DEEPEST && is_copyable(ty))?;
        let mut types: Vec<_> = inst.operands.iter().map(|operand| (self.convert)(source.type_of(operand))).collect();
        match &inst.op {
            Op::Load(_) => return Some(editor.load(&ty).into()),
            Op::Call(_) => return self.intrinsic(editor, inst, &ty, &types[1..], depth),
            Op::Cast(cast) => Some(()).filter(|()| cast.converts(&types[0], &ty) && ty.scalar().is_some())?,
            Op::GetElementPtr(stride) => Some(()).filter(|()| types.len() == 2 && is_copyable(stride))?,
            Op::ShuffleVector => types[2] = ty.with_scalar(Scalar::Int(32)),
            _ => Some(()).filter(|()| inst.is_pure())?,
        }
        let is_typed =
            matches!(inst.op, Op::Cast(_)) || result_type(&inst.op, &types.iter().collect::<Vec<_>>())? == ty;
        if !is_typed || !types.iter().all(is_copyable) {
            return None;
        }
        let mut operands = Vec::new();
        for (slot, (operand, operand_type)) in inst.operands.iter().zip(&types).enumerate() {
            let is_stale_mask = inst.op == Op::ShuffleVector
                && slot == 2
                && (ty.lanes() != inst.ty.lanes() || types[0].lanes() != source.type_of(&inst.operands[0]).lanes());
            operands.push(match operand {
                _ if is_stale_mask => masks::any(&mut editor.dice, types[0].lanes()?, ty.lanes()?).into(),
                mask if inst.op == Op::ShuffleVector && slot == 2 => mask.clone(),
                _ => self.operand(editor, operand, operand_type, depth),
            });
        }
        Some(editor.emit(Inst { flags: inst.flags, ..Inst::new(inst.op.clone(), ty, operands) }).into())
    }

    fn intrinsic(
        &mut self,
        editor: &mut Editor,
        call: &Inst,
        ty: &Type,
        types: &[Type],
        depth: u32,
    ) -> Option<Operand> {
        let dialect = editor.dialect;
        let signature = dialect.intrinsic_called(call.callee()?)?;
        let overloads = signature.overloads_for(ty, types)?;
        let row = dialect
            .generic_intrinsics
            .iter()
            .find(|row| row.signature.name == signature.name && row.accepts(&overloads))?;
        editor.generic_intrinsic(row, &overloads, |editor, position, ty| {
            self.operand(editor, &call.operands[position + 1], ty, depth)
        })
    }
}

/// The constant that plays the same part in another type.
fn recast(constant: &Constant, ty: &Type) -> Option<Constant> {
    if constant.ty() == ty && constant.is_portable() {
        return Some(constant.clone());
    }
    match constant.literal() {
        Literal::Zero | Literal::Float(0) => Some(Constant::zero(ty)),
        Literal::Poison | Literal::Undef => Some(Constant::poison(ty)),
        Literal::Splat(element) => recast(element, ty),
        Literal::Elements(elements) if constant.ty().is_vector() => recast(elements.first()?, ty),
        Literal::Int(value) if ty.is_int() => {
            let (old, new) = (constant.ty().scalar_bits()?, ty.scalar_bits()?);
            let related = [(old - 1, new - 1), (old / 2, new / 2), (old, new)];
            let same_part = related.into_iter().find(|(before, _)| *before > 2 && *value == (*before).into());
            Some(same_part.map_or_else(|| Constant::int(ty, value.clone()), |(_, after)| Constant::int(ty, after)))
        }
        _ => None,
    }
}
