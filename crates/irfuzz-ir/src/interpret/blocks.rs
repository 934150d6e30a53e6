//! The intrinsics that copy or fill a block of memory.

use super::{Lane, Pointer, Result, RunState, Value, require};
use crate::Type;

impl RunState<'_> {
    /// One of these intrinsics, if the name is one's.
    pub(super) fn on_block(&mut self, name: &str, operands: &[Value], types: &[&Type]) -> Result<Option<Value>> {
        let name = name.trim_end_matches(".inline");
        let ("memcpy" | "memmove" | "memset" | "memset.pattern", [to, source, count, _]) = (name, operands) else {
            return Ok(None);
        };
        match count.lane(0).index()? as u64 {
            // Then the pointers may be anything.
            0 => {}
            count if name.starts_with("memset") => self.fill_block(to.lane(0), source, types[1], count)?,
            length => {
                let to = self.reach(to.lane(0), length, 1)?;
                let from = self.reach(source.lane(0), length, 1)?;
                let overlaps = from.object == to.object && (1..length).contains(&from.offset.abs_diff(to.offset));
                require(name == "memmove" || !overlaps, "a memcpy overlaps itself")?;
                let bytes = self.read(from, length)?;
                self.write(to, bytes)?;
            }
        }
        Ok(Some(Value::VOID))
    }

    fn fill_block(&mut self, to: &Lane, value: &Value, ty: &Type, count: u64) -> Result<()> {
        self.machine.check_size(ty)?;
        let stride = self.machine.stride(ty);
        let length = stride.saturating_mul(count);
        let start = self.reach(to, length, 1)?;
        self.spend(length / 4 + 1)?;
        let bytes = self.encode(value, ty);
        if bytes.len() as u64 == stride {
            return self.write(start, bytes.repeat(if bytes.is_empty() { 0 } else { count as usize }));
        }
        // The padding after each copy keeps what it has.
        let mut places = (0..count).map(|it| Pointer { offset: start.offset + (it * stride) as i64, ..start });
        places.try_for_each(|place| self.write(place, bytes.clone()))
    }
}
