//! Copies a recipe's code, with the types that a pattern wants, and with the pattern's operands in the place of its
//! own.

use irfuzz_ir::{Attribute, Constant, Flags, Function, Inst, Module, Op, Operand, Scalar, Type, ValueId, result_type};
use irfuzz_patterns::Node;
use rustc_hash::FxHashMap;

use super::{
    Builder, Guesswork, accesses, coerce, compound,
    kinds::{self, operation},
    leaves, needs_recipe,
    outline::{Fit, Outline},
    recipes::{Recipe, RecipeUse},
    wiring::{Hole, Wiring},
};
use crate::{
    editor::Editor,
    masks,
    retyping::{converted, recast},
};

/// A node that needs no recipe still follows one this often: if a node below it needs one, and if none does but the
/// tree is built loosely.
const ABOVE_RECIPE_PERCENT: u32 = 45;
const LOOSE_PERCENT: u32 = 40;
/// A node that needs no recipe takes only one at less than this distance.
const NEAR: usize = 8;
/// The recipe of an inner node does more than that node. A mask of ones, or a zero, may undo the rest.
const NEUTRAL_VALUES: [i32; 4] = [-1, -1, -1, 0];
/// A larger expression is not copied.
const MOST_VALUES: usize = 48;
/// A copy keeps these attributes of its recipe, since they decide how floating point is selected.
const FLOAT_ATTRIBUTES: [&str; 3] = ["strictfp", r#""no-nans-fp-math"="true""#, r#""no-signed-zeros-fp-math"="true""#];

struct Copy<'r> {
    module: &'r Module,
    source: &'r Function,
    /// The old type and the new.
    change: Option<(Type, Type)>,
    wiring: Wiring<'r>,
    condition: Option<&'r str>,
    /// The instructions whose values become parameters.
    cut: &'r [ValueId],
    /// Whether some of the constant vectors do too.
    frees_constants: bool,
    values: FxHashMap<ValueId, Operand>,
}

impl<'a> Builder<'a> {
    /// The recipe that a node of this type should follow, if any.
    pub(super) fn recipe_for<'r>(
        &self,
        editor: &mut Editor,
        node: &'r Node<'r>,
        ty: Option<&Type>,
    ) -> Option<(&'r Recipe, Fit<'r>)>
    where
        'a: 'r,
    {
        let chance = match node.descendants().into_iter().position(needs_recipe) {
            Some(0) => 100,
            Some(_) => ABOVE_RECIPE_PERCENT,
            None if self.looseness > 0 && !node.children.is_empty() => LOOSE_PERCENT,
            None => 0,
        };
        editor.random.percent(chance).then_some(())?;
        let mut wanted = Outline::of(node, editor.capabilities);
        wanted.ty = ty.cloned();
        let recipe = self.synthesiser.recipes.choose(&mut editor.random, operation(node), &wanted)?;
        let fit = recipe.outline.fit(&wanted, node);
        (needs_recipe(node) || fit.distance < NEAR).then_some((recipe, fit))
    }

    /// Makes a node by a recipe, unless that calls an intrinsic which cannot have the wanted type.
    pub(super) fn by_recipe(
        &mut self,
        editor: &mut Editor<'a>,
        node: &Node,
        (recipe, fit): (&Recipe, Fit),
    ) -> Option<Operand> {
        let proofs = node.descendants().into_iter().filter_map(|node| node.op_proof.map(|it| (it, node)));
        let last =
            proofs.map(|(proof, node)| node.opaque_proof.filter(|_| node.complex.is_none()).unwrap_or(proof)).max();
        self.recipes
            .extend(node.op_proof.zip(last).map(|(first, last)| RecipeUse { leaf: recipe.leaf, proofs: first..=last }));
        let source = recipe.function();
        let mut wiring = Wiring::guess(source, recipe.root, &fit.sockets, &mut editor.random);
        wiring.spare.retain(|_| recipe.is_inner);
        let Fit { change, condition, .. } = fit;
        Copy { change, wiring, condition, ..Copy::new(&recipe.module, source) }.run(self, editor, recipe.root)
    }

    pub(super) fn copy_expression(
        &mut self,
        editor: &mut Editor<'a>,
        module: &Module,
        source: &Function,
        root: ValueId,
        cut: &[ValueId],
    ) -> Option<Operand> {
        Copy { cut, frees_constants: editor.random.flip(), ..Copy::new(module, source) }.run(self, editor, root)
    }
}

impl<'r> Copy<'r> {
    fn new(module: &'r Module, source: &'r Function) -> Self {
        let (change, wiring, condition, values) = Default::default();
        Self { module, source, change, wiring, condition, cut: &[], frees_constants: false, values }
    }

    fn convert(&self, ty: &Type) -> Type {
        self.change.as_ref().and_then(|(old, new)| converted(ty, old, new)).unwrap_or_else(|| ty.clone())
    }

    fn run<'a>(&mut self, builder: &mut Builder<'a>, editor: &mut Editor<'a>, root: ValueId) -> Option<Operand> {
        let attributes = self.source.attributes.iter().map(Attribute::as_str);
        let of_floats = attributes.filter(|attribute| FLOAT_ATTRIBUTES.contains(attribute));
        of_floats.for_each(|attribute| editor.require_attribute(attribute));
        self.value(builder, editor, root, &self.convert(&self.source[root].ty))
    }

    /// Whether a value is computed in the copy too, and is not one of its parameters.
    fn is_copied(&self, id: ValueId) -> bool {
        let inst = &self.source[id];
        match inst.op {
            _ if self.cut.contains(&id) => false,
            Op::Parameter | Op::Phi | Op::Alloca { .. } => false,
            Op::Call(_) => inst.callee().is_some_and(|callee| callee.is_reserved()),
            _ => !inst.is_terminator(),
        }
    }

    fn value<'a>(
        &mut self,
        builder: &mut Builder<'a>,
        editor: &mut Editor<'a>,
        id: ValueId,
        ty: &Type,
    ) -> Option<Operand> {
        if let Some(earlier) = self.values.get(&id) {
            return Some(earlier.clone());
        }
        (self.values.len() < MOST_VALUES).then_some(())?;
        // An instruction of an unreachable block may use itself.
        self.values.insert(id, Constant::poison(ty).into());
        let new = match self.wiring.plugs.get(&Hole::Parameter(id)) {
            Some(node) => match *ty {
                Type::Scalar(Scalar::Pointer(space)) => {
                    builder.address(editor, node, &self.accessed_through(id), space)?
                }
                _ => builder.operand(editor, node, ty)?,
            },
            None if self.is_copied(id) => self.instruction(builder, editor, id)?,
            None if ty.is_int() && self.wiring.spare.contains(&id) => {
                Constant::int(ty, editor.random.one_of(NEUTRAL_VALUES)).into()
            }
            None => Some(ty).filter(|ty| ty.is_portable() && **ty != Type::Void).map(|ty| leaves::plain(editor, ty))?,
        };
        self.values.insert(id, new.clone());
        Some(new)
    }

    /// The type that is probably loaded or stored through a pointer.
    fn accessed_through(&self, pointer: ValueId) -> Type {
        let users = self.source.insts().filter(|inst| inst.operands.contains(&pointer.into()));
        let types =
            users.flat_map(|inst| [&inst.ty].into_iter().chain(inst.operands.iter().map(|it| self.source.type_of(it))));
        accesses::likely_type(types.map(|ty| self.convert(ty)))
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
            Operand::Value(id) => self.value(builder, editor, *id, &ty)?,
            Operand::Constant(constant) => {
                match (self.wiring.plugs.get(&Hole::Constant(user, slot)), constant.as_symbol()) {
                    (Some(node), _) => builder.operand(editor, node, &ty)?,
                    (_, Some(symbol)) => {
                        editor.copy_of_global(self.module.globals.iter().find(|it| it.name == *symbol)?)?.into()
                    }
                    _ if self.frees_constants && ty.is_vector() && editor.random.flip() => leaves::plain(editor, &ty),
                    _ => recast(constant, &ty).or_else(|| ty.bits().map(|_| editor.constant(&ty)))?.into(),
                }
            }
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
        let mut added = Flags::empty();
        match &op {
            Op::ShuffleVector
                if first.lanes() == self.source.type_of(&old.operands[0]).lanes() && ty.lanes() == old.ty.lanes() =>
            {
                operands.push(old.operands[2].clone());
            }
            Op::ShuffleVector => operands
                .push(masks::resembling(&mut editor.random, self.source, old, first.lanes()?, ty.lanes()?).into()),
            Op::ICmp(_) | Op::FCmp(_) => match self.condition.and_then(|name| compound::predicate_of(name, &first)) {
                Some((wanted, ignores_nans)) => {
                    op = wanted;
                    added.set(Flags::NNAN, ignores_nans);
                }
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
        Some(editor.emit(Inst { flags: flags | added, ..Inst::new(op, ty, operands) }).into())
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
        (callee.return_type == *result).then_some(())?;
        let mut operands = vec![callee.address().into()];
        for (slot, (param, ty)) in (1..).zip(signature.params.iter().zip(callee.param_types())) {
            let kept = || old.operands[slot].as_constant().and_then(|constant| recast(constant, ty));
            let literal: Option<Constant> = match self.wiring.plugs.get(&Hole::Constant(id, slot)) {
                Some(node) if param.immediate && kinds::is_literal(node) => builder.literal(editor, node, param, ty),
                _ if param.immediate => kept(),
                _ => {
                    operands.push(self.operand(builder, editor, id, slot, Some(ty))?);
                    continue;
                }
            };
            operands.push(literal?.into());
        }
        // Other types or literals may break a rule that only the verifier or the backend knows.
        let has_plug = (0..old.operands.len()).any(|slot| self.wiring.plugs.contains_key(&Hole::Constant(id, slot)));
        let is_known = signature.name.starts_with("llvm.experimental.constrained.")
            || capabilities.generic_intrinsics.iter().any(|row| row.signature.name == signature.name);
        builder.guesswork = builder.guesswork.max(match self.change.is_none() && !has_plug {
            true if is_known => Guesswork::None,
            true if capabilities.owns(signature) => Guesswork::Call,
            _ => Guesswork::Literal,
        });
        let ty = callee.return_type.clone();
        let flags = if ty.is_float() { old.flags } else { Flags::empty() };
        editor.declare(callee);
        Some(editor.emit(Inst { flags, ..Inst::new(old.op.clone(), ty, operands) }).into())
    }
}
