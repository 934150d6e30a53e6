//! Copies a recipe's code, with the types that a pattern wants, and with the pattern's operands in the place of its
//! own.

use irfuzz_ir::{Constant, Flags, Function, Inst, Op, Operand, Type, ValueId, result_type};
use irfuzz_patterns::{Node, NodeOp};
use rustc_hash::FxHashMap;

use super::{Builder, Doubt, coerce, compound, leaves, recipes::Recipe};
use crate::{
    editor::Editor,
    masks,
    random::Random,
    retyping::{converted, recast},
};

/// An operand of a recipe that can be replaced: a parameter wherever it is used, or one use of a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Hole {
    Parameter(ValueId),
    Constant(ValueId, usize),
}

struct Copy<'r> {
    recipe: &'r Recipe,
    source: &'r Function,
    /// The old type and the new.
    change: Option<(Type, Type)>,
    plugs: FxHashMap<Hole, &'r Node<'r>>,
    condition: Option<&'r str>,
    values: FxHashMap<ValueId, Operand>,
}

impl<'a> Builder<'a> {
    pub(super) fn by_recipe(
        &mut self,
        editor: &mut Editor<'a>,
        name: &str,
        node: &Node,
        ty: Option<&Type>,
    ) -> Option<Operand> {
        let operands: Vec<_> = node.children.iter().filter_map(|child| self.type_of(child)).collect();
        let recipe = self.synthesiser.recipes.choose(&mut editor.random, name, ty, &operands)?;
        let source = recipe.function();
        // What differs is the node's type, or else that of an operand.
        let of_result =
            recipe.ty.clone().zip(ty.cloned()).filter(|(old, new)| old != new && old.is_vector() == new.is_vector());
        let change = of_result.or_else(|| {
            let new =
                editor.random.pick(operands.iter().filter(|new| source.param_types().all(|param| param != *new)))?;
            let is_alike = |old: &&Type| {
                old.is_vector() == new.is_vector()
                    && old.bits().is_some()
                    && (**old == old.mask()) == (*new == new.mask())
            };
            Some((editor.random.pick(source.param_types().filter(is_alike))?.clone(), new.clone()))
                .filter(|_| editor.random.percent(80))
        });
        let condition = node
            .children
            .iter()
            .find_map(|child| if let NodeOp::Condition(name) = child.op { Some(name) } else { None });
        let mut copy =
            Copy { recipe, source, change, plugs: FxHashMap::default(), condition, values: FxHashMap::default() };
        copy.plug(self, &mut editor.random, node);
        if source.attributes.has("strictfp") && !editor.function.attributes.has("strictfp") {
            editor.function.attributes.push("strictfp");
        }
        copy.run(self, editor)
    }
}

impl<'r> Copy<'r> {
    fn convert(&self, ty: &Type) -> Type {
        self.change.as_ref().and_then(|(old, new)| converted(ty, old, new)).unwrap_or_else(|| ty.clone())
    }

    /// Finds a hole for each operand that the pattern says something about. Holes tend to be in the node's order.
    fn plug(&mut self, builder: &Builder, random: &mut Random, node: &'r Node<'r>) {
        let source = self.source;
        let mut holes = Vec::new();
        for (_, id) in source.positions() {
            for (slot, operand) in source[id].operands.iter().enumerate() {
                let hole = match operand {
                    Operand::Value(value) if source[*value].op == Op::Parameter => Hole::Parameter(*value),
                    Operand::Constant(_) if !(source[id].op == Op::ShuffleVector && slot > 0) => {
                        Hole::Constant(id, slot)
                    }
                    _ => continue,
                };
                let ty = self.convert(source.type_of(operand));
                if ty.bits().is_some() && holes.iter().all(|(other, _)| *other != hole) {
                    holes.push((hole, ty));
                }
            }
        }
        for child in node.children.iter().filter(|child| !matches!(child.op, NodeOp::Condition(_) | NodeOp::Type(_))) {
            let ty = builder.type_of(child);
            let is_literal = leaves::is_literal(child);
            let suits = |&at: &usize| match (&holes[at], &ty) {
                ((Hole::Constant(..), own), _) if is_literal => {
                    own.is_int() == (child.op != NodeOp::Named("ConstantFP"))
                }
                (_, _) if child.op == NodeOp::Named("TargetConstant") => false,
                ((_, own), Some(ty)) => {
                    own.is_vector() == ty.is_vector()
                        && (own.bits() == ty.bits() || own.is_int() && ty.is_int() && own.is_scalar())
                }
                ((_, own), None) => !is_literal || own.is_scalar(),
            };
            let mut suitable = (0..holes.len()).filter(suits);
            let at = if random.percent(65) { suitable.next() } else { random.pick(suitable) };
            let is_open = child.op == NodeOp::Any && child.label.is_none() && !leaves::is_checked(child);
            if let Some(at) = at.filter(|_| random.percent(if is_open { 65 } else { 92 })) {
                let (hole, _) = holes.remove(at);
                self.plugs.extend(
                    (!is_open || matches!(hole, Hole::Parameter(_)) || random.percent(20)).then_some((hole, child)),
                );
            }
        }
    }

    /// Gives what the recipe returns, or else what it does last.
    fn run<'a>(&mut self, builder: &mut Builder<'a>, editor: &mut Editor<'a>) -> Option<Operand> {
        let source = self.source;
        let mut last = None;
        let insts: Vec<_> = source.positions().map(|(_, id)| id).collect();
        let (&end, body) = insts.split_last()?;
        for &id in body {
            let is_only_a_sink =
                Some(&id) == body.last() && source[end].operands.is_empty() && matches!(source[id].op, Op::Store(_));
            if is_only_a_sink && self.recipe.ty.is_some() {
                return self.operand(builder, editor, id, 0, None);
            }
            last = Some(self.instruction(builder, editor, id)?);
            self.values.insert(id, last.clone()?);
        }
        if source[end].op == Op::Ret && !source[end].operands.is_empty() {
            self.operand(builder, editor, end, 0, None)
        } else {
            last
        }
    }

    fn operand<'a>(
        &mut self,
        builder: &mut Builder<'a>,
        editor: &mut Editor<'a>,
        user: ValueId,
        slot: usize,
        want: Option<&Type>,
    ) -> Option<Operand> {
        let old = self.source[user].operands.get(slot)?;
        let ty = want.cloned().unwrap_or_else(|| self.convert(self.source.type_of(old)));
        let new = match old {
            Operand::Value(id) if self.values.contains_key(id) => self.values[id].clone(),
            Operand::Value(id) => {
                let new = match self.plugs.get(&Hole::Parameter(*id)) {
                    Some(node) => builder.operand(editor, node, &ty)?,
                    None => Some(&ty).filter(|ty| ty.is_portable()).map(|ty| leaves::plain(editor, ty))?,
                };
                self.values.insert(*id, new.clone());
                new
            }
            Operand::Constant(constant) => match (self.plugs.get(&Hole::Constant(user, slot)), constant.as_symbol()) {
                (Some(node), _) => builder.operand(editor, node, &ty)?,
                (_, Some(symbol)) => {
                    editor.copy_of_global(self.recipe.module.globals.iter().find(|it| it.name == *symbol)?)?.into()
                }
                _ => recast(constant, &ty).or_else(|| ty.bits().map(|_| editor.constant(&ty)))?.into(),
            },
        };
        coerce(editor, new, &ty)
    }

    fn instruction<'a>(&mut self, builder: &mut Builder<'a>, editor: &mut Editor<'a>, id: ValueId) -> Option<Operand> {
        let old = &self.source[id];
        let ty = Some(self.convert(&old.ty)).filter(Type::is_portable)?;
        if old.as_call().is_some() {
            return self.call(builder, editor, id, &ty);
        }
        let count = if old.op == Op::ShuffleVector { 2 } else { old.operands.len() };
        let mut operands =
            (0..count).map(|slot| self.operand(builder, editor, id, slot, None)).collect::<Option<Vec<_>>>()?;
        let first = operands.first().map(|operand| editor.type_of(operand)).unwrap_or(Type::Void);
        let mut op = old.op.clone();
        match &op {
            Op::ShuffleVector
                if first.lanes() == self.source.type_of(&old.operands[0]).lanes() && ty.lanes() == old.ty.lanes() =>
            {
                operands.push(old.operands[2].clone());
            }
            Op::ShuffleVector => operands
                .push(masks::resembling(&mut editor.random, self.source, old, first.lanes()?, ty.lanes()?).into()),
            Op::ICmp(_) | Op::FCmp(_) => match self.condition.and_then(|name| compound::predicate_of(name, &first)) {
                Some((wanted, _)) => op = wanted,
                None if editor.random.percent(20) || first.is_float() != matches!(op, Op::FCmp(_)) => {
                    op = editor.comparison(&first)
                }
                None => {}
            },
            _ => {}
        }
        let types: Vec<_> = operands.iter().map(|operand| editor.function.type_of(operand)).collect();
        let ty = match &op {
            Op::Cast(_) if first == ty => return operands.pop(),
            Op::Cast(cast) => Some(ty).filter(|ty| cast.converts(&first, ty))?,
            Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _)
                if access.ordering.is_some() =>
            {
                // Only some types can be atomic.
                Some(ty).filter(|_| self.change.is_none())?
            }
            Op::Load(_) => ty,
            Op::GetElementPtr(stride) if types.len() != 2 || !stride.is_portable() => return None,
            _ => result_type(&op, &types)?,
        };
        let flags =
            if std::mem::discriminant(&op) == std::mem::discriminant(&old.op) && ty.is_float() == old.ty.is_float() {
                old.flags
            } else {
                Flags::empty()
            };
        Some(editor.emit(Inst { flags, ..Inst::new(op, ty, operands) }).into())
    }

    fn call<'a>(
        &mut self,
        builder: &mut Builder<'a>,
        editor: &mut Editor<'a>,
        id: ValueId,
        result: &Type,
    ) -> Option<Operand> {
        let old = &self.source[id];
        let capabilities = builder.synthesiser.capabilities;
        let signature =
            capabilities.intrinsic_called(old.callee()?).filter(|it| it.params.len() + 1 == old.operands.len())?;
        let types: Vec<_> =
            old.operands[1..].iter().map(|operand| self.convert(self.source.type_of(operand))).collect();
        // The signature of a predicated operation does not say whether it is one on integers.
        let keeps_kinds =
            || old.operands[1..].iter().zip(&types).all(|(it, ty)| self.source.type_of(it).is_float() == ty.is_float());
        if signature.name.starts_with("llvm.vp.") && !(keeps_kinds() && old.ty.is_float() == result.is_float()) {
            return None;
        }
        let callee = signature.declare(&signature.overloads_for(result, &types)?, capabilities.layout.program_space)?;
        let mut operands = vec![callee.address().into()];
        for (slot, (param, ty)) in (1..).zip(signature.params.iter().zip(callee.param_types())) {
            let kept = || old.operands[slot].as_constant().and_then(|constant| recast(constant, ty));
            let literal: Option<Constant> = match self.plugs.get(&Hole::Constant(id, slot)) {
                Some(node) if param.immediate && leaves::is_literal(node) => builder.literal(editor, node, param, ty),
                _ if param.immediate => kept(),
                _ => {
                    operands.push(self.operand(builder, editor, id, slot, Some(ty))?);
                    continue;
                }
            };
            operands.push(literal?.into());
        }
        // Other types or literals may break a rule that only the verifier or the backend knows.
        builder.doubt = Doubt::Literal;
        let ty = callee.return_type.clone();
        let flags = if ty.is_float() { old.flags } else { Flags::empty() };
        editor.declare(callee);
        Some(editor.emit(Inst { flags, ..Inst::new(old.op.clone(), ty, operands) }).into())
    }
}
