//! Knows the instructions that are meant to be illegal.

use crate::{code::functions, stop::Stop};

/// Instructions start at multiples of this. X86's need not, but its trap is only this long.
const ALIGNMENT: usize = 2;

/// The code of `llvm.trap` on one target.
#[derive(Default)]
pub struct Trap(Vec<u8>);

impl Trap {
    /// Takes the object file of `probe.ll`.
    pub fn of_probe(object: &[u8]) -> Self {
        let mut functions = functions(object).into_iter().flatten();
        Self(functions.find(|function| function.name == "trap").map_or_else(Vec::new, |it| it.bytes.into()))
    }

    /// An illegal instruction is the code's own fault if it is part of a trap, or of no function at all.
    pub fn blame(&self, stop: Stop, program: &[u8]) -> Stop {
        if stop.signal() == Some(libc::SIGILL) {
            return Stop::IllegalInstruction(None);
        }
        let Stop::IllegalInstruction(Some(address)) = stop else { return stop };
        let place = functions(program).into_iter().flatten().find_map(|it| Some((it.bytes, it.offset_of(address)?)));
        match place {
            None => Stop::Trapped("an illegal instruction outside every function".into()),
            Some((code, offset)) if self.covers(code, offset) => Stop::Trapped("a trap instruction".into()),
            Some(_) => stop,
        }
    }

    /// SystemZ's trap jumps into its own second half.
    fn covers(&self, code: &[u8], offset: usize) -> bool {
        let mut starts = (0..self.0.len()).step_by(ALIGNMENT).filter_map(|back| offset.checked_sub(back));
        starts.any(|start| code[start..].starts_with(&self.0))
    }
}
