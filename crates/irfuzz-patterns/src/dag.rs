//! Decodes SelectionDAG's table. It is one *sequence*: a run of steps that ends at a leaf or at a branch, each of
//! whose arms is a length, perhaps a label, and another sequence.

use crate::{
    DecodeError, Table,
    encoding::{Encoding, Reader},
    format::{Meaning, Opcode, Section},
    table::{Step, StepId},
};

/// LLVM's own tables nest about a dozen deep.
const DEEPEST: usize = 100;

pub fn decode(bytes: &[u8], section: &Section, table: &mut Table) -> Result<(), DecodeError> {
    let mut decoder = Decoder { reader: Reader::new(bytes), section, table };
    decoder.sequence(None, 0)?;
    let Decoder { mut reader, .. } = decoder;
    // A zero follows the sequence in the versions that we know, but the selector never reads it.
    if reader.is_at_end() || reader.read(Encoding::U8)? == 0 && reader.is_at_end() {
        Ok(())
    } else {
        Err(reader.error("something follows its end"))
    }
}

struct Decoder<'a> {
    reader: Reader<'a>,
    section: &'a Section,
    table: &'a mut Table,
}

impl Decoder<'_> {
    fn sequence(&mut self, mut parent: Option<StepId>, depth: usize) -> Result<(), DecodeError> {
        if depth > DEEPEST {
            return Err(self.reader.error("it nests too deeply"));
        }
        loop {
            let start = self.reader.offset;
            let opcode = self.section.read_opcode(&mut self.reader)?;
            let meaning = opcode.meaning;
            if matches!(meaning, Meaning::Scope | Meaning::SwitchOpcode | Meaning::SwitchType) {
                return self.branch(opcode, parent, depth);
            }
            let operands = self.section.read_operands(opcode, &mut self.reader)?;
            let is_leaf = matches!(meaning, Meaning::Morph | Meaning::Done);
            let proof = if is_leaf { start } else { self.reader.offset } as u32;
            parent = self.table.add(Step { parent, meaning, operands, proof });
            if is_leaf {
                return Ok(());
            }
        }
    }

    fn branch(&mut self, opcode: &Opcode, parent: Option<StepId>, depth: usize) -> Result<(), DecodeError> {
        loop {
            let length = self.reader.read(Encoding::Varint)? as usize;
            if length == 0 {
                return Ok(());
            }
            let [label, ..] = self.section.read_operands(opcode, &mut self.reader)?;
            let (meaning, operands) = match opcode.meaning {
                Meaning::SwitchOpcode => (Meaning::Opcode, [label, -1, -1, -1, -1]),
                Meaning::SwitchType => (Meaning::Type, [-1, label, -1, -1, -1]),
                _ => (Meaning::Nothing, [-1; _]),
            };
            let start = self.reader.offset;
            let arm = self.table.add(Step { parent, meaning, operands, proof: start as u32 });
            self.sequence(arm, depth + 1)?;
            if self.reader.offset - start != length {
                return Err(self.reader.error("an arm does not have the length that it states"));
            }
        }
    }
}
