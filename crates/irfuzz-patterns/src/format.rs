//! How one version of LLVM encodes its tables, as a file under `data` gives it.
//!
//! The file has the number of the type `iPTR`, and then a section for each selector. A section starts with the
//! selector's name and the encoding of its opcodes. It lists the opcodes in the order of their numbers, each with
//! its name, its [`Meaning`] and its operands. `{0-7}` in a name stands for that run of opcodes.
//!
//! | Operand | Is |
//! |---|---|
//! | `u8`, `varint`, … | a number in that [`Encoding`] |
//! | `[u8]` | a list, after its length in the encoding of opcodes. Its first member is the operand. |
//! | `(varint)` | a list that is kept outside the table: its length, and unless that is zero, where it starts |
//! | `i64...` | a list that ends with -1 |
//! | `=7`, `#` | implied by the opcode: this number, or the opcode's place in its run |
//! | `mode`, `=mode0` | a type that depends on the hardware mode: its index in one byte, or index 0 |
//! | `_u8` | read, and of no interest to the meaning |

use serde::{Deserialize, Serialize};

use crate::{
    DecodeError,
    encoding::{BY_MODE, Encoding, Reader},
};

const KNOWN: [(u32, &str); 8] = [
    (16, include_str!("../data/llvm-16.txt")),
    (17, include_str!("../data/llvm-17.txt")),
    (18, include_str!("../data/llvm-18.txt")),
    (19, include_str!("../data/llvm-19.txt")),
    (20, include_str!("../data/llvm-20.txt")),
    (21, include_str!("../data/llvm-21.txt")),
    (22, include_str!("../data/llvm-22.txt")),
    (23, include_str!("../data/llvm-23.txt")),
];

/// The selector that a table belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display, Serialize, Deserialize)]
pub enum TableKind {
    #[strum(serialize = "SelectionDAG")]
    Dag,
    #[strum(serialize = "GlobalISel")]
    Global,
}

/// What an opcode does. A check's first operands say what it checks: in SelectionDAG a child of the current node,
/// or -1 for that node, and in GlobalISel an instruction and perhaps one of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, Serialize, Deserialize)]
pub enum Meaning {
    /// Nothing that a pattern shows.
    #[strum(serialize = "-")]
    Nothing,
    /// An opcode that the headers name, and that no known format has.
    Unknown,

    Scope,
    Try,
    /// A `Try` that begins with a `Feature`.
    TryFeature,
    Reject,
    SwitchOpcode,
    SwitchType,

    Record,
    Enter,
    Sibling,
    Leave,
    /// Numbers the instruction that defines an operand.
    Link,

    /// A predicate on the CPU or the function.
    Feature,
    /// A predicate on a node, in C++.
    Predicate,
    /// A `Predicate` that is also given some of the recorded nodes.
    Relation,
    /// A matcher in C++, such as that of an addressing mode.
    Complex,
    Opcode,
    Intrinsic,
    Type,
    /// The type of a result other than the first.
    ResultType,
    ValueType,
    Integer,
    Condition,
    Same,
    And,
    Or,
    AllOnes,
    AllZeros,

    Emit,
    /// Emits an instruction and ends the pattern.
    Morph,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperandEncoding {
    Implied(i64),
    One(Encoding),
    Counted(Encoding),
    Shared(Encoding),
    Terminated(Encoding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperandFormat {
    pub source: OperandEncoding,
    is_kept: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opcode {
    pub name: String,
    pub meaning: Meaning,
    pub operands: Vec<OperandFormat>,
}

/// The kept operands of an opcode. Those that it lacks are -1.
pub type Operands = [i64; 5];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub word: Encoding,
    pub opcodes: Vec<Opcode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    pub(crate) pointer_type: u16,
    pub(crate) sections: [Section; 2],
}

#[derive(Debug, thiserror::Error)]
#[error("line {0} is not part of a table format")]
pub struct FormatError(usize);

impl Format {
    pub fn of_version(major: u32) -> Option<Self> {
        Self::known().find(|(version, _)| *version == major).map(|(_, format)| format)
    }

    /// With their versions, the oldest first.
    pub(crate) fn known() -> impl Iterator<Item = (u32, Self)> {
        KNOWN.into_iter().map(|(major, text)| (major, Self::parse(text).expect("the data files are well formed")))
    }

    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let empty = || Section { word: Encoding::U8, opcodes: Vec::new() };
        let mut format = Self { pointer_type: 0, sections: [empty(), empty()] };
        let mut kind = None;
        let mut take = |line: &str| {
            match *line.split_whitespace().collect::<Vec<_>>() {
                [] | ["#", ..] => {}
                ["pointer-type", number] => format.pointer_type = number.parse().ok()?,
                [name, word] if name.parse::<TableKind>().is_ok() => {
                    kind = name.parse::<TableKind>().ok();
                    format.sections[kind? as usize].word =
                        word.parse().ok().filter(|it: &Encoding| it.width() > None)?;
                }
                [name, meaning, ref operands @ ..] => {
                    format.sections[kind? as usize].opcodes.extend(run(name, meaning.parse().ok()?, operands)?);
                }
                _ => return None,
            }
            Some(())
        };
        text.lines().zip(1..).try_for_each(|(line, number)| take(line).ok_or(FormatError(number)))?;
        Ok(format)
    }

    pub(crate) fn section(&self, kind: TableKind) -> &Section {
        &self.sections[kind as usize]
    }
}

/// The opcodes that one line stands for.
fn run(name: &str, meaning: Meaning, operands: &[&str]) -> Option<Vec<Opcode>> {
    let opcode = |name: String, place: u8| {
        let operands = operands.iter().map(|text| operand(text, place)).collect::<Option<_>>()?;
        Some(Opcode { name, meaning, operands })
    };
    let Some((before, rest)) = name.split_once("{0-") else { return Some(vec![opcode(name.into(), 0)?]) };
    let (last, after) = rest.split_once('}')?;
    (0..=last.parse().ok()?).map(|place| opcode(format!("{before}{place}{after}"), place)).collect()
}

fn operand(text: &str, place: u8) -> Option<OperandFormat> {
    let is_kept = !text.starts_with('_');
    let text = text.trim_start_matches('_');
    let source = match text.as_bytes() {
        b"#" => OperandEncoding::Implied(place.into()),
        b"=mode0" => OperandEncoding::Implied(BY_MODE.into()),
        [b'=', ..] => OperandEncoding::Implied(text[1..].parse().ok()?),
        [b'[', .., b']'] => OperandEncoding::Counted(text[1..text.len() - 1].parse().ok()?),
        [b'(', .., b')'] => OperandEncoding::Shared(text[1..text.len() - 1].parse().ok()?),
        [.., b'.'] => OperandEncoding::Terminated(text.trim_end_matches('.').parse().ok()?),
        _ => OperandEncoding::One(text.parse().ok()?),
    };
    Some(OperandFormat { source, is_kept })
}

impl Section {
    pub fn read_opcode(&self, reader: &mut Reader) -> Result<&Opcode, DecodeError> {
        match self.opcodes.get(reader.read(self.word)? as usize) {
            Some(opcode) if opcode.meaning == Meaning::Unknown => Err(DecodeError::NewOpcode(opcode.name.clone())),
            opcode => opcode.ok_or(reader.error("an opcode is out of range")),
        }
    }

    pub fn read_operands(&self, opcode: &Opcode, reader: &mut Reader) -> Result<Operands, DecodeError> {
        let mut kept: Operands = [-1; _];
        let mut slots = kept.iter_mut();
        for operand in &opcode.operands {
            let value = match operand.source {
                OperandEncoding::Implied(value) => value,
                OperandEncoding::One(encoding) => reader.read(encoding)?,
                OperandEncoding::Counted(encoding) => {
                    let mut first = None;
                    for _ in 0..reader.read(self.word)? {
                        first = first.or(Some(reader.read(encoding)?));
                    }
                    first.unwrap_or(-1)
                }
                OperandEncoding::Shared(encoding) => match reader.read(self.word)? {
                    0 => -1,
                    _ => reader.read(encoding)?,
                },
                OperandEncoding::Terminated(encoding) => {
                    while reader.read(encoding)? != -1 {}
                    -1
                }
            };
            if operand.is_kept
                && let Some(slot) = slots.next()
            {
                *slot = value;
            }
        }
        Ok(kept)
    }
}
