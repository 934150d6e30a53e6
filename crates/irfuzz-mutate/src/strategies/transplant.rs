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
        let (from, to) = (input.lanes()?, ty.lanes()?);
        if from.scalable != to.scalable || !is_copyable(input) {
            return None;
        }
        let same_lanes = inst.ty.lanes() == Some(to) && self.source.type_of(&inst.operands[0]).lanes() == Some(from);
        let mask = if same_lanes { inst.operands[2].clone() } else { masks::any(&mut editor.dice, from, to).into() };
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
