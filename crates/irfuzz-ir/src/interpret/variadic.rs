//! Variable arguments. A `va_list` holds a pointer to an empty object that stands for the arguments of one call, with
//! the number of those that have been read as its offset.

use super::{
    ArgumentList, Byte, Halt, Nondeterministic, ObjectId, Pointer, Result, RunState, Value, flow::Frame, require,
    unsupported,
};
use crate::{FloatKind, Function, Op, Scalar, Type};

impl Function {
    /// The types of its parameters, and then one for each `va_arg` if it is variadic.
    pub fn argument_types(&self) -> impl Iterator<Item = &Type> {
        let reads = self.insts().filter(|inst| self.variadic && inst.op == Op::VaArg && is_promoted(&inst.ty));
        self.param_types().chain(reads.map(|inst| &inst.ty))
    }
}

/// C promotes every other scalar to one of these.
fn is_promoted(ty: &Type) -> bool {
    [Type::I32, Type::I64, Type::PTR, Scalar::Float(FloatKind::Double).into()].contains(ty)
}

impl RunState<'_> {
    /// An intrinsic that works on a `va_list`, if the name is one's.
    pub(super) fn on_list(&mut self, frame: &mut Frame, name: &str, operands: &[Value]) -> Result<Option<Value>> {
        match (name, operands) {
            ("va_start", [list]) => {
                require(frame.function.variadic, "a function with no variable arguments starts a list of them")?;
                if frame.function.convention.is_some() {
                    return unsupported("variable arguments under another calling convention than C's");
                }
                let start = self.allocate(0, 1)?;
                frame.stack_slots.push(start.object);
                self.variable_arguments.push((start.object, frame.variable_arguments.clone()));
                self.write_list(list, Some(start))?;
            }
            ("va_copy", [to, from]) => {
                let next = self.read_list(from)?;
                self.write_list(to, Some(next))?;
            }
            ("va_end", [list]) => self.write_list(list, None)?,
            _ => return Ok(None),
        }
        Ok(Some(Value::VOID))
    }

    pub(super) fn next_argument(&mut self, list: &Value, ty: &Type) -> Result<Value> {
        if !(self.list()?.has_va_arg && is_promoted(ty)) {
            return unsupported(format!("va_arg of {ty} on this target"));
        }
        let next = self.read_list(list)?;
        let argument = self.arguments_of(next.object).and_then(|all| all.get(next.offset as usize));
        let argument = argument.filter(|it| it.lanes().len() == 1 && Some(it.scalar()) == ty.scalar()).cloned();
        self.write_list(list, Some(Pointer { offset: next.offset + 1, ..next }))?;
        argument.ok_or(Halt::Undefined("it reads a variable argument that was not passed"))
    }

    fn list(&self) -> Result<ArgumentList> {
        self.machine.argument_list.map_or_else(|| unsupported("variable arguments"), Ok)
    }

    fn arguments_of(&self, token: ObjectId) -> Option<&[Value]> {
        let (_, arguments) = self.variable_arguments.iter().find(|(object, _)| *object == token)?;
        self.objects[token.0].is_live.then_some(arguments)
    }

    fn place_of_list(&self, list: &Value) -> Result<Pointer> {
        self.reach(list.lane(0), self.list()?.size, self.machine.align(&Type::PTR))
    }

    fn read_list(&mut self, list: &Value) -> Result<Pointer> {
        let bytes = self.read(self.place_of_list(list)?, self.list()?.size)?;
        match bytes[0] {
            first @ Byte::Pointer { pointer, .. }
                if self.arguments_of(pointer.object).is_some() && bytes.iter().all(|it| *it == first) =>
            {
                Ok(pointer)
            }
            _ => Err(Halt::Undefined("it uses a `va_list` that it has not started")),
        }
    }

    /// Every byte is the first of the pointer, so no load can make sense of them.
    fn write_list(&mut self, list: &Value, next: Option<Pointer>) -> Result<()> {
        let byte =
            next.map_or(Byte::Vague(Nondeterministic::Unspecified), |pointer| Byte::Pointer { pointer, index: 0 });
        self.write(self.place_of_list(list)?, vec![byte; self.list()?.size as usize])
    }
}
