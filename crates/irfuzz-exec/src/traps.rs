//! Tells an instruction that the processor or the emulator lacks from one that is meant to be illegal.

use object::{File, Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::stop::Stop;

/// Instructions start at multiples of this. X86's need not, but its trap is only this long.
const ALIGNMENT: usize = 2;

/// The code of `llvm.trap` on one target.
#[derive(Default)]
pub struct Trap(Vec<u8>);

impl Trap {
    /// Takes the object file of `probe.ll`.
    pub fn of_probe(object: &[u8]) -> Self {
        let mut functions = functions(object).into_iter();
        Self(functions.find(|function| function.name == "trap").map_or_else(Vec::new, |it| it.code.into()))
    }

    /// An illegal instruction is the code's own fault if it is part of a trap, or of no function at all.
    pub fn blame(&self, stop: Stop, program: &[u8]) -> Stop {
        let Stop::IllegalInstruction(Some(address)) = stop else { return stop };
        let place = functions(program).into_iter().find_map(|function| {
            let offset = address.checked_sub(function.address)? as usize;
            (offset < function.code.len()).then_some((function.code, offset))
        });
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

struct FunctionCode<'a> {
    name: &'a str,
    address: u64,
    code: &'a [u8],
}

fn functions(bytes: &[u8]) -> Vec<FunctionCode<'_>> {
    let Ok(file) = File::parse(bytes) else { return Vec::new() };
    // An odd address marks Thumb and microMIPS code.
    let is_marked = matches!(file.architecture(), object::Architecture::Arm | object::Architecture::Mips);
    let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let functions = symbols.filter_map(|symbol| {
        let address = symbol.address() & !u64::from(is_marked);
        let code = file.section_by_index(symbol.section_index()?).ok()?.data_range(address, symbol.size()).ok()??;
        Some(FunctionCode { name: symbol.name().ok()?, address, code })
    });
    functions.collect()
}
