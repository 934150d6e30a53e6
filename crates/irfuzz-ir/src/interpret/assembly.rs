//! Inline assembly that has no instructions but `nop`. Only its operands have an effect.

use super::{Result, RunState, Value, unsupported, value::UNSPECIFIED};
use crate::{AddressSpace, Call, InlineAsm, Scalar, Type};

/// The letters for a general register, memory, a constant, anything, a vector register, or a tie. Another register may
/// be one that an empty template leaves in disorder, as on the x87's stack.
const PORTABLE: &str = "=&*rmginvwx0123456789";

impl RunState<'_> {
    /// An output has the value of the input that is tied to it, or else any.
    pub(super) fn run_assembly(
        &mut self,
        assembly: &InlineAsm,
        call: &Call,
        arguments: &[Value],
        ty: &Type,
    ) -> Result<Value> {
        if !is_blank(&assembly.template) {
            return unsupported("inline assembly with instructions");
        }
        let operands = Vec::from_iter(assembly.constraints.iter().filter(|it| !it.starts_with(['~', '!'])));
        if let Some(code) = operands.iter().find(|code| !code.chars().all(|letter| PORTABLE.contains(letter))) {
            return unsupported(format!("inline assembly with the constraint `{code}`"));
        }
        let is_result = |code: &str| code.starts_with('=') && !code.contains('*');
        let mut results = match self.machine.fill(ty, &UNSPECIFIED) {
            Value::Members(members) => members,
            only => vec![only],
        };
        let codes = operands.iter().filter(|code| !is_result(code));
        for ((code, argument), attributes) in codes.zip(arguments).zip(&call.arguments) {
            if let Some(element) = attributes.iter().find(|it| it.name() == "elementtype") {
                let element = self.type_named(element.argument())?;
                self.spend(self.machine.weigh(&element)?)?;
                self.reach(argument.lane(0), self.machine.size(&element), self.machine.align(&element))?;
                if code.starts_with('=') {
                    self.store(&self.machine.fill(&element, &UNSPECIFIED), &element, argument.lane(0), 1)?;
                }
            } else if let Ok(output) = code.parse::<usize>()
                && operands.get(output).is_some_and(|code| is_result(code))
            {
                let result = &mut results[operands[..output].iter().filter(|code| is_result(code)).count()];
                if result.scalar() == argument.scalar() && self.fits_register(argument) && self.fits_register(result) {
                    *result = argument.clone();
                }
            }
        }
        Ok(if ty.is_aggregate() { Value::Members(results) } else { results.pop().unwrap_or(Value::VOID) })
    }

    /// What a general register makes of any other value is up to the target.
    fn fits_register(&self, value: &Value) -> bool {
        match value {
            Value::Lanes(Scalar::Pointer(_), lanes) => lanes.len() == 1,
            Value::Lanes(Scalar::Int(bits), lanes) => {
                lanes.len() == 1 && *bits <= self.machine.layout.pointer_bits(AddressSpace(0))
            }
            _ => false,
        }
    }
}

/// Whether it is empty, a `nop`, or one line of comment. A line break is an escape.
fn is_blank(template: &str) -> bool {
    let is_comment = ["${:comment}", "#", "//"].iter().any(|start| template.starts_with(start));
    matches!(template.trim(), "" | "nop") || is_comment && !template.contains('\\')
}
