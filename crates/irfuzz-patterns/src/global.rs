//! Decodes GlobalISel's table. It is flat, with absolute jumps, so one pass finds the opcodes and a second one
//! follows the jumps.

use crate::{
    DecodeError, Table,
    encoding::Reader,
    format::{Meaning, OperandEncoding, Operands, Section},
    table::Step,
};

struct TableOp {
    offset: usize,
    meaning: Meaning,
    operands: Operands,
    /// Where a switch goes for each value that has a case.
    cases: Vec<(i64, usize)>,
    /// Where a try or a switch goes on after a failure.
    otherwise: Option<usize>,
}

pub fn decode(bytes: &[u8], section: &Section, table: &mut Table) -> Result<(), DecodeError> {
    let commands = commands(bytes, section)?;
    let malformed = |offset, problem| DecodeError::Malformed { offset, problem };
    if commands.last().is_none_or(|last| last.meaning != Meaning::Reject) {
        return Err(malformed(bytes.len(), "it does not end by rejecting"));
    }

    let mut visited = vec![false; commands.len()];
    let mut pending = vec![(0, None)];
    while let Some((offset, parent)) = pending.pop() {
        let found = commands.binary_search_by_key(&offset, |command| command.offset);
        let index = found.map_err(|_| malformed(offset, "a jump lands inside an opcode"))?;
        if std::mem::replace(&mut visited[index], true) {
            continue;
        }
        let &TableOp { meaning, operands, ref cases, otherwise, .. } = &commands[index];
        let next = commands.get(index + 1).map_or(0, |next| next.offset);
        pending.extend(otherwise.map(|target| (target, parent)));
        match meaning {
            Meaning::Reject => {}
            Meaning::Try => pending.push((next, parent)),
            Meaning::TryFeature => {
                let meaning = Meaning::Feature;
                let operands = [operands[1], -1, -1, -1, -1];
                pending.push((next, table.add(Step { parent, meaning, operands, proof: next as u32 })));
            }
            Meaning::Done => _ = table.add(Step { parent, meaning, operands, proof: offset as u32 }),
            Meaning::SwitchOpcode | Meaning::SwitchType => {
                for &(value, target) in cases {
                    let [instruction, operand, ..] = operands;
                    let (meaning, operands) = match meaning {
                        Meaning::SwitchOpcode => (Meaning::Opcode, [instruction, value, -1, -1, -1]),
                        _ => (Meaning::Type, [instruction, operand, value, -1, -1]),
                    };
                    pending.push((target, table.add(Step { parent, meaning, operands, proof: target as u32 })));
                }
            }
            _ => pending.push((next, table.add(Step { parent, meaning, operands, proof: next as u32 }))),
        }
    }
    match visited.iter().position(|visited| !visited) {
        Some(index) => Err(malformed(commands[index].offset, "an opcode cannot be reached")),
        None => Ok(()),
    }
}

fn commands(bytes: &[u8], section: &Section) -> Result<Vec<TableOp>, DecodeError> {
    // Jumps count the table's elements.
    let in_bytes = |jump: i64| (jump as usize).saturating_mul(section.word.width().unwrap_or(1));
    let mut reader = Reader::new(bytes);
    let mut commands = Vec::new();
    while !reader.is_at_end() {
        let offset = reader.offset;
        let opcode = section.read_opcode(&mut reader)?;
        let meaning = opcode.meaning;
        let operands = section.read_operands(opcode, &mut reader)?;
        let (values, otherwise) = match (meaning, operands) {
            (Meaning::Try | Meaning::TryFeature, [target, ..]) => (0..0, Some(target)),
            (Meaning::SwitchOpcode, [_, lower, upper, default, _])
            | (Meaning::SwitchType, [_, _, lower, upper, default]) => (lower..upper, Some(default)),
            _ => (0..0, None),
        };
        let mut cases = Vec::new();
        // The jump of a case is written as that of the default is.
        if let Some(OperandEncoding::One(jump)) = opcode.operands.last().map(|default| default.source) {
            for value in values {
                cases.extend(Some((value, in_bytes(reader.read(jump)?))).filter(|(_, target)| *target != 0));
            }
        }
        commands.push(TableOp { offset, meaning, operands, cases, otherwise: otherwise.map(in_bytes) });
    }
    Ok(commands)
}
