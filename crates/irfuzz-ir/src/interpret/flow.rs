//! Steps through the body of a function.

use super::{
    Halt, Lane, ObjectId, ObjectKind, Pointer, Result, RunState, Value, fast_math::open_zeros, integers::Width,
    observation::TraceStep, value::lanewise,
};
use crate::{Access, BlockId, CastOp, Flags, Function, Inst, IntPredicate, Op, Operand, Scalar, Type, ValueId};

/// One call in progress.
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    /// By their identifiers.
    pub values: Vec<Value>,
    pub variable_arguments: Vec<Value>,
    pub stack_slots: Vec<ObjectId>,
}

impl RunState<'_> {
    pub(super) fn run_body(&mut self, frame: &mut Frame) -> Result<Value> {
        let function = frame.function;
        let mut block = function.layout[0];
        loop {
            for &id in function[block].insts.iter().skip_while(|&&id| function[id].op == Op::Phi) {
                let inst = &function[id];
                self.spend(self.machine.weigh(&inst.ty)?)?;
                let operands = self.operands(frame, inst)?;
                let result = match &inst.op {
                    Op::Ret | Op::Br | Op::Switch | Op::IndirectBr | Op::Unreachable => Value::VOID,
                    _ => {
                        let result = self.execute(frame, id, &operands)?;
                        self.admit_by_metadata(self.machine.relax(inst, &operands, result), &inst.metadata)?
                    }
                };
                self.record(|| TraceStep::of_result(id, inst, &operands, &result));
                frame.values[id.index()] = result;
                let next = match inst.op {
                    Op::Ret => return Ok(operands.into_iter().next().unwrap_or(Value::VOID)),
                    _ if self.is_unwinding() => self.land(function, inst)?,
                    _ if inst.is_terminator() => {
                        let place = self.successor(function, inst, &operands)?;
                        self.record(|| TraceStep::of_branch(id, place));
                        Some(inst.targets[place])
                    }
                    _ => continue,
                };
                let Some(next) = next else { return Ok(Value::VOID) };
                self.follow_edge(frame, block, next)?;
                block = next;
            }
        }
    }

    /// An intrinsic and inline assembly have no address, so they are left out.
    fn operands(&mut self, frame: &Frame, inst: &Inst) -> Result<Vec<Value>> {
        let is_intrinsic = inst.callee().is_some_and(|callee| callee.is_reserved());
        let skipped = usize::from(is_intrinsic || inst.inline_asm().is_some());
        let operand = |operand| Ok(open_zeros(inst.flags, self.operand(frame, operand)?));
        let mut operands = inst.operands[skipped..].iter().map(operand).collect::<Result<Vec<_>>>()?;
        if let (Op::Select, [Value::Lanes(_, condition), ..]) = (&inst.op, &mut operands[..])
            && let [condition] = &mut condition[..]
        {
            *condition = self.decide_select(condition)?;
        }
        Ok(operands)
    }

    fn operand(&mut self, frame: &Frame, operand: &Operand) -> Result<Value> {
        match operand {
            Operand::Value(id) => {
                let value = &frame.values[id.index()];
                self.spend(value.lanes().len() as u64 / 4).map(|()| self.refine(value.clone()))
            }
            Operand::Constant(constant) => self.constant(constant),
        }
    }

    /// Gives a place among the instruction's targets.
    fn successor(&mut self, function: &Function, inst: &Inst, operands: &[Value]) -> Result<usize> {
        Ok(match (&inst.op, operands) {
            (Op::Br, [condition]) => usize::from(!self.decide(condition.lane(0))?),
            (Op::Switch, [key, cases @ ..]) => self.case_of(key, cases)?.map_or(0, |place| place + 1),
            (Op::IndirectBr, [address]) => {
                let kind = self.named_by(address.lane(0));
                let place =
                    inst.targets.iter().position(|&it| kind == Some(&ObjectKind::Block(function.name.clone(), it)));
                place.ok_or(Halt::Undefined("it jumps to what is not one of its labels"))?
            }
            (Op::Unreachable, _) => return Err(Halt::Undefined("it reaches `unreachable`")),
            // No assembly jumps, so a `callbr` goes on normally.
            _ => 0,
        })
    }

    fn case_of(&mut self, key: &Value, cases: &[Value]) -> Result<Option<usize>> {
        let alternatives = key.lane(0).alternatives();
        let lane = &alternatives[self.choices.choose(alternatives.len())?];
        if !lane.is_fixed_symbol() {
            lane.bits()?;
            return Ok(cases.iter().position(|case| case.lane(0) == lane));
        }
        let width = Width(self.machine.bits(key.scalar()));
        for (place, case) in cases.iter().enumerate() {
            if self.decide(&width.compare(IntPredicate::Eq, Flags::empty(), lane, case.lane(0))?)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// The function or block that has this address.
    pub(super) fn named_by(&self, address: &Lane) -> Option<&ObjectKind> {
        match address {
            Lane::Pointer(Pointer { object, offset: 0 }) => Some(&self.objects[object.0].kind),
            _ => None,
        }
    }

    /// The PHIs of a block all take their values at once.
    fn follow_edge(&mut self, frame: &mut Frame, from: BlockId, to: BlockId) -> Result<()> {
        let function = frame.function;
        let mut taken = Vec::new();
        for id in function.phis(to) {
            let phi = &function[id];
            let Some(incoming) = phi.targets.iter().position(|block| *block == from) else { continue };
            let value = self.machine.relax(phi, &[], self.operand(frame, &phi.operands[incoming])?);
            self.record(|| TraceStep::of_phi(id, incoming, &value));
            taken.push((id, value));
        }
        taken.into_iter().for_each(|(id, value)| frame.values[id.index()] = value);
        Ok(())
    }

    fn execute(&mut self, frame: &mut Frame, id: ValueId, operands: &[Value]) -> Result<Value> {
        let function = frame.function;
        let inst = &function[id];
        let machine = self.machine;
        let type_of = |slot: usize| function.type_of(&inst.operands[slot]);
        let align = |access: &Access, ty| access.align.unwrap_or(machine.align(ty));
        let natural = |access: &Access, ty| access.align.unwrap_or(machine.size(ty));
        match (&inst.op, operands) {
            (Op::Alloca { allocated, align }, count) => {
                machine.check_size(allocated)?;
                let count = count.first().map_or(Ok(1), |it| it.lane(0).index())? as u64;
                let size = machine.stride(allocated).saturating_mul(count);
                let slot = self.allocate(size, align.unwrap_or(machine.align(allocated)))?;
                self.objects[slot.object.0].is_dormant = self.awaits_start(function, id);
                frame.stack_slots.push(slot.object);
                Ok(machine.fill(&Type::PTR, &Lane::Pointer(slot)))
            }
            (Op::Load(access), [from]) => self.load(&inst.ty, from.lane(0), align(access, &inst.ty)),
            (Op::Store(access), [value, to]) => {
                self.store(value, type_of(0), to.lane(0), align(access, type_of(0))).map(|()| Value::VOID)
            }
            (Op::AtomicRmw(op, access), [at, value]) => {
                self.update(*op, &inst.ty, at.lane(0), value, natural(access, &inst.ty))
            }
            (Op::CmpXchg(access, _), [at, old, new]) => {
                self.exchange(type_of(1), [at, old, new], natural(access, type_of(1)))
            }
            (Op::Fence(_), _) => Ok(Value::VOID),
            (Op::VaArg, [list]) => self.next_argument(list, &inst.ty),
            (Op::LandingPad(_), _) => self.caught(&inst.ty),
            (Op::Resume, _) => self.resume(),
            (Op::Call(call), _) => match inst.inline_asm() {
                Some(assembly) => self.run_assembly(&assembly, call, operands, &inst.ty),
                None => self.call(frame, inst, call, operands),
            },
            _ => self.compute(inst, operands),
        }
    }

    /// An instruction that has no effect.
    pub(super) fn compute(&mut self, inst: &Inst, operands: &[Value]) -> Result<Value> {
        match (&inst.op, operands) {
            (Op::GetElementPtr(source), [_, ..]) => self.element_pointer(source, inst.flags, operands),
            (Op::Freeze, [a]) => Ok(self.freeze(a.clone())),
            (Op::Cast(op @ (CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr)), [a]) => {
                Ok(self.cast_address(*op, a, &inst.ty))
            }
            (Op::ICmp(predicate), [a, b]) if matches!(a.scalar(), Scalar::Pointer(_)) => {
                Ok(lanewise([a, b], Scalar::Int(1), |[a, b]| self.compare_pointers(*predicate, inst.flags, a, b)))
            }
            // These are the selector of an exception and the number of a type.
            (Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)), [a, b])
                if matches!((a.lanes(), b.lanes()), ([Lane::Pointer(_)], [Lane::Pointer(_)])) =>
            {
                Ok(Value::single(Scalar::Int(1), Lane::number((a == b) == (*predicate == IntPredicate::Eq))))
            }
            (op, _) => self.machine.operate(op, inst.flags, operands, &inst.ty),
        }
    }
}
