//! Prints the blocks and instructions of a function. Values and blocks are named in order of appearance.

use std::fmt::{self, Display, Formatter, Write};

use super::{Shown, Spaced, ellipsis, list};
use crate::{
    Access, AddressSpace, BlockId, Call, CallKind, DataLayout, Flags, Function, Inst, Module, Op, Operand, Piece,
    Scalar, Syntax, Type, ValueId,
    debug_info::{DebugScope, Described},
};

pub struct BodyPrinter<'a> {
    function: &'a Function,
    layout: &'a DataLayout,
    syntax: Syntax,
    values: Vec<usize>,
    blocks: Vec<usize>,
    scope: Option<DebugScope>,
}

impl Display for BodyPrinter<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let has_usable_params = self.scope.is_some() && !self.function.attributes.has("naked");
        let params = self.function.params.iter().filter(|it| has_usable_params && !it.attributes.has("swifterror"));
        let mut undescribed: Vec<_> = params.map(|param| param.value).collect();
        let mut numbers = 0..;
        for &block in &self.function.layout {
            writeln!(f, "{}:", self.label(block))?;
            let scope = self.scope.map(|mut scope| {
                scope.block = self.blocks[block.index()];
                scope
            });
            for (&id, number) in self.function[block].insts.iter().zip(&mut numbers) {
                let inst = &self.function[id];
                if let Some(scope) = scope.filter(|_| may_follow_a_call(inst)) {
                    undescribed.drain(..).try_for_each(|value| self.describe(f, scope, value))?;
                }
                f.write_str("  ")?;
                if inst.ty != Type::Void {
                    write!(f, "{} = ", self.name(id))?;
                }
                self.instruction(f, inst)?;
                inst.metadata.iter().try_for_each(|attachment| write!(f, ", {attachment}"))?;
                if let Some(scope) = scope {
                    scope.location(number).fmt(f)?;
                    undescribed.extend((!inst.flags.contains(Flags::SWIFTERROR)).then_some(id));
                }
                f.write_char('\n')?;
            }
            undescribed.clear();
        }
        Ok(())
    }
}

/// PHIs and pads start their block, and some calls must come directly before a `ret` or an `unreachable`.
fn may_follow_a_call(inst: &Inst) -> bool {
    !inst.is_pad() && !matches!(inst.op, Op::Phi | Op::Ret | Op::Unreachable)
}

impl<'a> BodyPrinter<'a> {
    pub fn new(function: &'a Function, module: &'a Module, scope: Option<DebugScope>) -> Self {
        let mut values = vec![usize::MAX; function.value_count()];
        let mut blocks = vec![usize::MAX; function.block_count()];
        function.params.iter().enumerate().for_each(|(number, param)| values[param.value.index()] = number);
        let results = function.positions().map(|(_, id)| id).filter(|&id| function[id].ty != Type::Void);
        results.enumerate().for_each(|(number, id)| values[id.index()] = number);
        function.layout.iter().enumerate().for_each(|(number, block)| blocks[block.index()] = number);
        Self { function, layout: &module.data_layout, syntax: module.syntax, values, blocks, scope }
    }

    fn describe(&self, f: &mut Formatter, scope: DebugScope, id: ValueId) -> fmt::Result {
        let Inst { op, ty, .. } = &self.function[id];
        let kind = match op {
            _ if ty.scalar().is_none() => return Ok(()),
            Op::Parameter => Described::Parameter,
            Op::Alloca { .. } => Described::Slot,
            _ => Described::Value,
        };
        scope.describe(f, (ty, self.layout), self.name(id), kind, self.values[id.index()])
    }

    pub fn name(&self, id: ValueId) -> impl Display {
        let prefix = if self.function[id].op == Op::Parameter { "%a" } else { "%v" };
        Shown(move |f: &mut Formatter| write!(f, "{prefix}{}", self.values[id.index()]))
    }

    fn label(&self, block: BlockId) -> impl Display {
        Shown(move |f: &mut Formatter| match &self.function[block].label {
            Some(label) => f.write_str(label),
            None => write!(f, "b{}", self.blocks[block.index()]),
        })
    }

    fn target(&self, block: BlockId) -> impl Display {
        Shown(move |f: &mut Formatter| write!(f, "label %{}", self.label(block)))
    }

    fn untyped(&self, operand: &Operand) -> impl Display {
        Shown(move |f: &mut Formatter| match operand {
            Operand::Value(id) => self.name(*id).fmt(f),
            Operand::Constant(constant) => constant.untyped(self.syntax).fmt(f),
        })
    }

    fn typed(&self, operands: &[Operand]) -> impl Display {
        Shown(move |f: &mut Formatter| {
            list(f, operands, |f, operand| write!(f, "{} {}", self.function.type_of(operand), self.untyped(operand)))
        })
    }

    fn targets(&self, blocks: &[BlockId]) -> impl Display {
        Shown(move |f: &mut Formatter| list(f, blocks, |f, &block| self.target(block).fmt(f)))
    }

    fn instruction(&self, f: &mut Formatter, inst: &Inst) -> fmt::Result {
        let Inst { op, ty, operands, targets, flags, .. } = inst;
        let all = self.typed(operands);
        let pair =
            Shown(|f: &mut Formatter| write!(f, "{}, {}", self.typed(&operands[..1]), self.untyped(&operands[1])));
        let atomic = |access: &Access| if access.ordering.is_some() { " atomic" } else { "" };
        let path = |f: &mut Formatter, path: &[u32]| path.iter().try_for_each(|index| write!(f, ", {index}"));
        match op {
            Op::Parameter => Err(fmt::Error),
            Op::FNeg => write!(f, "fneg{flags} {all}"),
            Op::Freeze => write!(f, "freeze {all}"),
            Op::Binary(op) => write!(f, "{op}{flags} {pair}"),
            Op::Cast(op) => write!(f, "{op}{flags} {all} to {ty}"),
            Op::ICmp(predicate) => write!(f, "icmp{flags} {predicate} {pair}"),
            Op::FCmp(predicate) => write!(f, "fcmp{flags} {predicate} {pair}"),
            Op::Select => write!(f, "select{flags} {all}"),
            Op::Phi => {
                write!(f, "phi{flags} {ty} ")?;
                list(f, operands.iter().zip(targets), |f, (value, &from)| {
                    write!(f, "[ {}, %{} ]", self.untyped(value), self.label(from))
                })
            }
            Op::ExtractElement => write!(f, "extractelement {all}"),
            Op::InsertElement => write!(f, "insertelement {all}"),
            Op::ShuffleVector => write!(f, "shufflevector {all}"),
            Op::ExtractValue(indices) => write!(f, "extractvalue {all}").and_then(|()| path(f, indices)),
            Op::InsertValue(indices) => write!(f, "insertvalue {all}").and_then(|()| path(f, indices)),
            Op::Alloca { allocated, align } => {
                write!(f, "alloca{flags} {allocated}{}{all}", if operands.is_empty() { "" } else { ", " })?;
                Access { align: *align, ..Access::default() }.fmt(f)?;
                match space_of(ty) {
                    AddressSpace(0) => Ok(()),
                    AddressSpace(space) => write!(f, ", addrspace({space})"),
                }
            }
            Op::GetElementPtr(source) => write!(f, "getelementptr{flags} {source}, {all}"),
            Op::Load(access) => write!(f, "load{}{flags} {ty}, {all}{access}", atomic(access)),
            Op::Store(access) => write!(f, "store{}{flags} {all}{access}", atomic(access)),
            Op::AtomicRmw(op, access) => write!(f, "atomicrmw{flags} {op} {all}{access}"),
            Op::CmpXchg(access, on_failure) => {
                write!(f, "cmpxchg{flags} {all}{}{} {on_failure}", Spaced(&access.scope), Spaced(&access.ordering))?;
                Access { align: access.align, ..Access::default() }.fmt(f)
            }
            Op::Fence(access) => write!(f, "fence{access}"),
            Op::VaArg => write!(f, "va_arg {all}, {ty}"),
            Op::Call(call) => self.call(f, inst, call),
            Op::LandingPad(clauses) => write!(f, "landingpad {ty} {clauses}"),
            Op::Funclet(funclet) => {
                let mut operands = operands.iter();
                let mut targets = targets.iter();
                f.write_str(&funclet.opcode)?;
                funclet.pieces.iter().try_for_each(|piece| match piece {
                    Piece::Text(text) => write!(f, "{}{text}", if &**text == "," { "" } else { " " }),
                    Piece::Operand => write!(f, " {}", self.untyped(operands.next().ok_or(fmt::Error)?)),
                    Piece::Target => write!(f, " {}", self.target(*targets.next().ok_or(fmt::Error)?)),
                })
            }
            Op::Ret if operands.is_empty() => f.write_str("ret void"),
            Op::Ret => write!(f, "ret {all}"),
            Op::Br if operands.is_empty() => write!(f, "br {}", self.targets(targets)),
            Op::Br => write!(f, "br {all}, {}", self.targets(targets)),
            Op::Switch => {
                let mut arms = operands.chunks(1).zip(targets).map(|(value, &to)| (self.typed(value), self.target(to)));
                let (key, default) = arms.next().ok_or(fmt::Error)?;
                writeln!(f, "switch {key}, {default} [")?;
                arms.try_for_each(|(value, to)| writeln!(f, "    {value}, {to}"))?;
                f.write_str("  ]")
            }
            Op::IndirectBr => write!(f, "indirectbr {all}, [{}]", self.targets(targets)),
            Op::Resume => write!(f, "resume {all}"),
            Op::Unreachable => f.write_str("unreachable"),
        }
    }

    fn call(&self, f: &mut Formatter, inst: &Inst, call: &Call) -> fmt::Result {
        let function = self.function;
        let (callee, rest) = inst.operands.split_first().ok_or(fmt::Error)?;
        let (arguments, mut bundled) = rest.split_at(call.arguments.len());
        write!(f, "{}{}{}{}", call.kind, inst.flags, Spaced(&call.convention), call.return_attributes)?;
        if call.kind != CallKind::CallBr {
            space_of(function.type_of(callee)).unless(self.layout.program_space).fmt(f)?;
        }
        write!(f, " {}", inst.ty)?;
        if let Some(fixed) = call.fixed_arguments {
            f.write_str(" (")?;
            list(f, arguments.iter().take(fixed), |f, argument| function.type_of(argument).fmt(f))?;
            ellipsis(f, fixed)?;
            f.write_char(')')?;
        }
        write!(f, " {}(", self.untyped(callee))?;
        list(f, arguments.iter().zip(&call.arguments), |f, (argument, attributes)| {
            write!(f, "{}{attributes} {}", function.type_of(argument), self.untyped(argument))
        })?;
        if call.kind == CallKind::MustTail && function.variadic {
            ellipsis(f, arguments.len())?;
        }
        write!(f, "){}", call.attributes)?;
        if !call.bundles.is_empty() {
            f.write_str(" [ ")?;
            list(f, &call.bundles, |f, (tag, count)| {
                write!(f, "{tag}({})", self.typed(bundled.split_off(..*count).ok_or(fmt::Error)?))
            })?;
            f.write_str(" ]")?;
        }
        match (call.kind, inst.targets.as_slice()) {
            (CallKind::Invoke, &[next, pad]) => write!(f, " to {} unwind {}", self.target(next), self.target(pad)),
            (CallKind::CallBr, [next, others @ ..]) => {
                write!(f, " to {} [{}]", self.target(*next), self.targets(others))
            }
            _ => Ok(()),
        }
    }
}

fn space_of(pointer: &Type) -> AddressSpace {
    match pointer.scalar() {
        Some(Scalar::Pointer(space)) => space,
        _ => AddressSpace(0),
    }
}

/// Each has a space before it.
impl Display for Flags {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
    }
}

/// What follows the operands of a memory access.
impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", Spaced(&self.scope), Spaced(&self.ordering))?;
        self.align.map_or(Ok(()), |align| write!(f, ", align {align}"))
    }
}
