//! Calls of intrinsics. The overloads come from the types in the tree, and those that it leaves open are guessed.

use std::ops::RangeInclusive;

use irfuzz_ir::{Attribute, Constant, Inst, Intrinsic, IntrinsicParam, Op, Operand, Overload, Scalar, Shape, Type};
use irfuzz_patterns::{Node, NodeOp};

use super::{Builder, Guesswork, accesses, kinds, leaves, segments::SegmentAccess};
use crate::{editor::Editor, random::Random, rule::Rule, tables::intrinsics::GenericIntrinsic};

/// Only the backend may call these, in loops that it has chosen. A plain counted loop leads to their patterns.
const HARDWARE_LOOP_INTRINSICS: [&str; 6] = [
    "llvm.loop.decrement",
    "llvm.loop.decrement.reg",
    "llvm.set.loop.iterations",
    "llvm.start.loop.iterations",
    "llvm.test.set.loop.iterations",
    "llvm.test.start.loop.iterations",
];

/// What a segment access may do with its tail and its inactive lanes.
const POLICIES: RangeInclusive<u32> = 0..=3;
/// A target's intrinsic that takes metadata wants a list with the name of a scope, or any name.
const METADATA_WORDS: [&str; 3] = ["", "agent", "workgroup"];
/// A convergent call gets a token this often, if it is its function's only one. LLVM allows no mixture.
const TOKEN_PERCENT: u32 = 20;
/// The first LLVM whose selectors know those tokens.
const TOKENS_SINCE: u32 = 19;

fn add_convergence_token(editor: &mut Editor, inst: &mut Inst) {
    let Op::Call(call) = &mut inst.op else { return };
    if editor.capabilities.llvm >= TOKENS_SINCE {
        let token = editor.call_named("llvm.experimental.convergence.anchor", &Type::Other("token".into()), Vec::new());
        call.bundles.push((r#""convergencectrl""#.into(), 1));
        inst.operands.push(token.into());
    }
}

/// For an immediate of which nothing is known.
pub fn guess_literal(random: &mut Random) -> u32 {
    if random.flip() { 0 } else { random.one_of([1, 1, 1, 2, 2, 3, 4, 4, 7, 8, 15, 16, 31]) }
}

impl<'a> Builder<'a> {
    /// Like `call`, given only the arguments that are not literals.
    pub(super) fn call_generic<'n>(
        &mut self,
        editor: &mut Editor<'a>,
        signature: &Intrinsic,
        result: &Type,
        operands: impl IntoIterator<Item = &'n Node<'n>>,
    ) -> Option<Operand> {
        let mut operands = operands.into_iter();
        let argument =
            |param: &IntrinsicParam| (!param.immediate).then(|| operands.next()).flatten().unwrap_or(Node::ANY);
        self.call(editor, signature, Some(result), &signature.params.iter().map(argument).collect::<Vec<_>>(), false)
    }

    /// `is_checked` says that the pattern has a predicate on the call, which tends to be about its memory operand.
    pub(super) fn call(
        &mut self,
        editor: &mut Editor<'a>,
        signature: &Intrinsic,
        result: Option<&Type>,
        arguments: &[&Node],
        is_checked: bool,
    ) -> Option<Operand> {
        if HARDWARE_LOOP_INTRINSICS.contains(&&*signature.name) {
            return None;
        }
        let capabilities = self.synthesiser.capabilities;
        let row = editor
            .random
            .pick(capabilities.generic_intrinsics.iter().filter(|row| row.signature.name == signature.name));
        let segments = SegmentAccess::choose(editor, signature);
        let overloads = match &segments {
            Some(access) => access.overloads.clone(),
            None => self.overloads(editor, signature, row, result, arguments)?,
        };
        let callee = signature.declare(&overloads, capabilities.layout.program_space)?;
        let mut operands = Vec::new();
        for (position, (param, ty)) in signature.params.iter().zip(callee.param_types()).enumerate() {
            let node = arguments.get(position).copied().unwrap_or(Node::ANY);
            if let Some(access) = segments.as_ref().filter(|_| param.immediate) {
                let is_last = position + 1 == signature.params.len();
                let value = if is_last { access.element_bits_log } else { editor.random.between(POLICIES) };
                operands.push(Constant::int(ty, value).into());
                continue;
            }
            operands.push(match *ty {
                _ if row.is_some_and(|row| row.needs_literal(position)) => Constant::poison(ty).into(),
                _ if param.immediate => self.literal(editor, node, param, ty)?.into(),
                _ if *ty == Type::metadata() => {
                    self.guesswork = Guesswork::Literal;
                    Constant::metadata_list(editor.random.one_of(METADATA_WORDS)).into()
                }
                Type::Scalar(Scalar::Pointer(space)) => {
                    let types = [&callee.return_type].into_iter().chain(callee.param_types());
                    self.address(editor, node, &accesses::likely_type(types.cloned()), space)?
                }
                _ => self.operand(editor, node, ty)?,
            });
        }
        if let Some(row) = row {
            return editor.generic_intrinsic(row, &overloads, |_, position, _| operands[position].clone());
        }

        self.guesswork = self.guesswork.max(Guesswork::Call);
        let mut inst = Inst::call_of(&callee, operands);
        // Exclusive loads and stores take their width from this.
        if let (Op::Call(call), Some(pointer)) =
            (&mut inst.op, callee.param_types().position(|ty| ty.is_scalar() && ty.is_pointer()))
            && editor.random.percent(if is_checked { 50 } else { 10 })
        {
            call.arguments[pointer]
                .push(Attribute::with_argument("elementtype", Type::int(editor.random.one_of([8, 16, 32, 64]))));
        }
        if signature.is_convergent && arguments.is_empty() && editor.random.percent(TOKEN_PERCENT) {
            add_convergence_token(editor, &mut inst);
        }
        let members = callee.return_type.member_count() as u32;
        editor.declare(callee);
        let result = Operand::from(editor.emit(inst));
        if members == 0 {
            return Some(result);
        }
        let member = if editor.random.percent(70) { 0 } else { editor.random.between(0..=members - 1) };
        let ty = editor.type_of(&result).member(member.into())?.clone();
        Some(editor.emit(irfuzz_ir::Inst::new(Op::ExtractValue(vec![member]), ty, vec![result])).into())
    }

    /// An argument that must be a literal. Where neither LLVM nor the pattern says what is in range, small ones are.
    pub(super) fn literal(
        &mut self,
        editor: &mut Editor<'a>,
        node: &Node,
        param: &IntrinsicParam,
        ty: &Type,
    ) -> Option<Constant> {
        let Type::Scalar(Scalar::Int(bits)) = *ty else { return ty.is_float().then(|| editor.constant(ty)) };
        let value = self.with_gene(editor, node, |builder, editor| match (node.op, &param.range) {
            (NodeOp::Integer(value), _) => value.into(),
            (_, Some(range)) => {
                (range.start + editor.random.below(range.end.abs_diff(range.start) as usize) as i64).into()
            }
            _ if kinds::is_checked(node) => leaves::immediate(&mut editor.random, bits),
            _ => {
                let value = builder.blueprint.literal.unwrap_or_else(|| guess_literal(&mut editor.random));
                builder.guesswork = if value == 0 { builder.guesswork } else { Guesswork::Literal };
                value.into()
            }
        });
        Some(Constant::int(ty, value))
    }

    fn overloads(
        &mut self,
        editor: &mut Editor,
        signature: &Intrinsic,
        row: Option<&GenericIntrinsic>,
        result: Option<&Type>,
        arguments: &[&Node],
    ) -> Option<Vec<Type>> {
        let first_result =
            if let Shape::Tuple(members) = &signature.result { members.first()? } else { &signature.result };
        let of_arguments = signature
            .params
            .iter()
            .zip(arguments)
            .filter_map(|(param, node)| Some((&param.shape, self.type_of(node)?)));
        let known: Vec<_> = result.map(|ty| (first_result, ty.clone())).into_iter().chain(of_arguments).collect();

        let mut chosen: Vec<Type> = Vec::new();
        for (number, &overload) in signature.overloads.iter().enumerate() {
            let rule = row.map_or(Rule::Any, |row| row.overloads[number]);
            let is_allowed = |ty: &Type| overload.admits(ty, &chosen) && rule.accepts(ty, &chosen);
            let constraints = || known.iter().filter(|(shape, _)| shape.overload() == Some(number));
            // A scalar in the tree may be wider than the argument was.
            let agrees = |ty: &Type| {
                let all = vec![ty.clone(); number + 1];
                is_allowed(ty)
                    && constraints()
                        .all(|(shape, known)| known.is_scalar() || shape.instantiate(&all).as_ref() == Some(known))
            };
            let stated = constraints()
                .find(|(shape, ty)| **shape == Shape::Same(number) && is_allowed(ty))
                .map(|(_, ty)| ty.clone());
            let ty = match overload {
                Overload::Pointer => Type::pointer(accesses::space(editor, *first_result == Shape::Fixed(Type::Void))),
                Overload::PointersLike(other) => chosen.get(other)?.with_scalar(Scalar::Pointer(Default::default())),
                _ => stated.or_else(|| self.guess_overload(editor, signature, &chosen, agrees)).or_else(|| {
                    (0..8).find_map(|_| {
                        rule.invent(&mut editor.random, editor.capabilities, &chosen)
                            .filter(|ty| ty.scalar().is_some() && agrees(ty))
                    })
                })?,
            };
            chosen.push(ty);
        }
        Some(chosen)
    }

    /// A later overload tends to be an index, or to have the lanes or the elements of the first.
    fn guess_overload(
        &self,
        editor: &mut Editor,
        signature: &Intrinsic,
        chosen: &[Type],
        agrees: impl Fn(&Type) -> bool,
    ) -> Option<Type> {
        let random = &mut editor.random;
        let word = Type::int(editor.capabilities.layout.pointer_bits(Default::default()));
        let kind = random.below(6);
        let is_likely = |ty: &Type| match (chosen.first(), kind) {
            (Some(first), 0) => ty == first,
            (Some(first), 1) => ty.lanes() == first.lanes(),
            (Some(first), 2) => ty.scalar() == first.scalar(),
            (Some(first), 3) => ty.bits() == first.bits() && ty.is_scalable() == first.is_scalable(),
            (Some(_), 4) => *ty == word,
            _ => true,
        };
        let palette = self.synthesiser.palette;
        palette
            .pick_for(&signature.name, random, |ty| agrees(ty) && is_likely(ty))
            .or_else(|| palette.pick_for(&signature.name, random, &agrees))
    }
}
