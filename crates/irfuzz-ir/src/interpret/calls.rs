//! Calls, and how their arguments are passed.

use super::{
    Halt, Lane, ObjectId, ObjectKind, Result, RunState, THROW, Value, base_name, flow::Frame, promises::PASSING,
    require, unsupported,
};
use crate::{Attribute, Attributes, Call, CallKind, Function, Inst, Op, Type};

const DEEPEST: usize = 48;

impl RunState<'_> {
    pub(super) fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return Err(Halt::OutOfFuel);
        }
        self.depth += 1;
        work(self).inspect(|_| self.depth -= 1)
    }

    /// The `operands` start with the callee, unless that is an intrinsic.
    pub(super) fn call(&mut self, frame: &mut Frame, inst: &Inst, call: &Call, operands: &[Value]) -> Result<Value> {
        if !call.bundles.is_empty() {
            return unsupported("operand bundles");
        }
        let (callee, arguments) = operands.split_at(operands.len() - call.arguments.len());
        let arguments =
            arguments.iter().zip(&call.arguments).map(|(it, attributes)| self.admit(it.clone(), attributes));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let caller = frame.function;
        let types: Vec<_> = inst.operands[1..].iter().map(|it| caller.type_of(it)).collect();
        let result = match (callee, inst.callee()) {
            ([], Some(intrinsic)) if intrinsic.is_target_intrinsic() => self.ask_reference(caller, inst, &arguments)?,
            ([], Some(intrinsic)) => {
                let name = base_name(intrinsic.as_str());
                self.intrinsic(frame, name, call, arguments, &types, &inst.ty)?
            }
            (_, Some(name)) if name.as_str() == THROW && arguments.len() == 1 => self.throw_if(&arguments[0])?,
            _ => {
                let module = self.module;
                let kind = callee.first().and_then(|it| self.named_by(it.lane(0)));
                let callee = if let Some(ObjectKind::Function(name)) = kind { module.function(name) } else { None };
                let callee = callee.ok_or(Halt::Undefined("it calls through a pointer that is no function's"))?;
                require(agrees(call, &types, &inst.ty, callee), "a call disagrees with its callee's signature")?;
                let mut variable = call.arguments.iter().skip(callee.params.len());
                if variable.any(|it| it.has_any(&PASSING)) && callee.insts().any(|it| it.op == Op::VaArg) {
                    return unsupported("variable arguments that are not passed as plain values");
                }
                let is_tail = matches!(call.kind, CallKind::Tail | CallKind::MustTail);
                self.enter(callee, arguments, if is_tail { &frame.stack_slots } else { &[] })?
            }
        };
        self.admit(result, &call.return_attributes)
    }

    /// `stacksave` gives an empty slot, which `stackrestore` finds among those of the frame.
    pub(super) fn on_stack(&mut self, frame: &mut Frame, name: &str, operands: &[Value]) -> Result<Option<Value>> {
        match (name, operands) {
            ("stacksave", []) => {
                let mark = self.allocate(0, 1)?;
                frame.stack_slots.push(mark.object);
                Ok(Some(self.machine.fill(&Type::PTR, &Lane::Pointer(mark))))
            }
            ("stackrestore", [mark]) => {
                let is_mark = |slot: &ObjectId| {
                    self.objects[slot.0].bounds.is_empty()
                        && matches!(mark.lane(0), Lane::Pointer(it) if it.object == *slot && it.offset == 0)
                };
                let place = frame.stack_slots.iter().position(is_mark);
                let place = place.ok_or(Halt::Undefined("it restores the stack to a state that it has not saved"))?;
                frame.stack_slots.drain(place + 1..).for_each(|slot| self.objects[slot.0].is_live = false);
                Ok(Some(Value::VOID))
            }
            _ => Ok(None),
        }
    }

    /// Runs a function. A tail call promises that the callee leaves the caller's `hidden` slots alone.
    pub(super) fn enter(
        &mut self,
        function: &Function,
        mut arguments: Vec<Value>,
        hidden: &[ObjectId],
    ) -> Result<Value> {
        if !function.is_definition() {
            return unsupported(format!("{}, which is only declared", function.name));
        }
        if function.attributes.has_any(&["naked", r#""interrupt""#, r#""signal""#]) {
            return unsupported("naked functions and interrupt handlers");
        }
        self.spend(function.value_count() as u64 / 8 + 1)?;
        let values = vec![Value::VOID; function.value_count()];
        let stack_size = self.stack_size;
        for (param, argument) in function.params.iter().zip(&arguments) {
            if param.attributes.has("noalias") && !param.attributes.has("byval") {
                self.check_unaliased(argument, &arguments)?;
            }
        }
        let variable_arguments = arguments.split_off(function.params.len());
        let mut frame = Frame { function, values, variable_arguments, stack_slots: Vec::new() };
        for (param, argument) in function.params.iter().zip(arguments) {
            let mut argument = self.admit(argument, &param.attributes)?;
            if let Some(by_value) = param.attributes.iter().find(|it| it.name() == "byval") {
                argument =
                    self.copy_argument(&mut frame, argument.lane(0), by_value, param.attributes.number("align"))?;
            }
            frame.values[param.value.index()] = argument;
        }
        let hidden: Vec<_> = hidden.iter().filter(|slot| self.objects[slot.0].is_live).collect();
        hidden.iter().for_each(|slot| self.objects[slot.0].is_live = false);
        let result = self.deeper(|state| state.run_body(&mut frame))?;
        hidden.iter().for_each(|slot| self.objects[slot.0].is_live = true);
        frame.stack_slots.iter().for_each(|slot| self.objects[slot.0].is_live = false);
        self.stack_size = stack_size;
        self.admit(result, &function.return_attributes)
    }

    /// With no stated alignment, a target may expect the type's own of the original and give the copy a word's.
    fn copy_argument(
        &mut self,
        frame: &mut Frame,
        from: &Lane,
        by_value: &Attribute,
        align: Option<u64>,
    ) -> Result<Value> {
        let ty = self.type_named(by_value.argument())?;
        let size = self.machine.stride(&ty);
        let usual = self.machine.align(&ty);
        let original = self.reach(from, size, align.unwrap_or(usual))?;
        self.spend(self.machine.weigh(&ty)?)?;
        self.load(&ty, from, 1)?;
        let bytes = self.read(original, size)?;
        let copy = self.allocate(size, align.unwrap_or(usual.min(4)))?;
        frame.stack_slots.push(copy.object);
        self.write(copy, bytes).map(|()| self.machine.fill(&Type::PTR, &Lane::Pointer(copy)))
    }
}

fn agrees(call: &Call, arguments: &[&Type], result: &Type, callee: &Function) -> bool {
    let passing = |attributes: &Attributes| {
        let matters = |it: &&Attribute| PASSING.contains(&it.name()) || it.name() == "align" && attributes.has("byval");
        let mut kept: Vec<_> = attributes.iter().filter(matters).map(|it| it.as_str().to_owned()).collect();
        kept.sort();
        kept
    };
    let count = callee.params.len();
    (&call.convention, result) == (&callee.convention, &callee.return_type)
        && if callee.variadic {
            call.fixed_arguments == Some(count)
        } else {
            call.fixed_arguments.is_none() && arguments.len() == count
        }
        && callee.param_types().eq(arguments.iter().copied().take(count))
        && passing(&call.return_attributes) == passing(&callee.return_attributes)
        && callee.params.iter().zip(&call.arguments).all(|(param, it)| passing(&param.attributes) == passing(it))
}
