//! Sends a call of a generic intrinsic to the part of the interpreter that knows it.

use super::{Lane, Result, RunState, Value, flow::Frame};
use crate::{Call, Type};

impl RunState<'_> {
    /// The `name` is a [`base_name`](super::base_name). `ty` is the type of the result.
    pub(super) fn intrinsic(
        &mut self,
        frame: &mut Frame,
        name: &str,
        call: &Call,
        mut arguments: Vec<Value>,
        argument_types: &[&Type],
        ty: &Type,
    ) -> Result<Value> {
        match (name, &mut arguments[..]) {
            ("vector.insert", [_, _, start]) if argument_types[1].is_scalable() => {
                let scaled = start.lane(0).index()?.saturating_mul(self.machine.vscale as usize);
                *start = Value::single(start.scalar(), Lane::number(scaled));
            }
            ("lifetime.start" | "lifetime.end", [.., slot]) => {
                return self.mark_lifetime(slot.lane(0), name == "lifetime.start").map(|()| Value::VOID);
            }
            ("eh.typeid.for", [type_info]) => return Ok(self.type_id(type_info)),
            _ => {}
        }
        let has_align = call.arguments.iter().any(|it| it.has("align"));
        if let Some(result) = self.on_block(name, &arguments, argument_types)? {
            Ok(result)
        } else if let Some(result) = self.access(name, &arguments, argument_types, ty, has_align)? {
            Ok(result)
        } else if let Some(result) = self.on_addresses(name, &arguments, ty)? {
            Ok(result)
        } else if let Some(result) = self.on_list(frame, name, &arguments)? {
            Ok(result)
        } else if let Some(result) = self.on_stack(frame, name, &arguments)? {
            Ok(result)
        } else if let Some(result) = self.open_result(name, &arguments, ty)? {
            Ok(result)
        } else {
            self.machine.evaluate(name, &arguments, ty)
        }
    }
}
