//! Formats for a version of LLVM that has no data file: the numbering of its headers, with known operands.

use std::{fs, path::PathBuf};

use crate::{
    Format, TableKind,
    format::{Meaning, Opcode},
};

impl Format {
    /// The formats to try, the likeliest first: the newest that is no newer than `major`, and then the others from
    /// the newest down. If a header is missing, they keep their own numbering for what it would have given.
    pub fn candidates(major: u32, include_directories: &[PathBuf]) -> Vec<Self> {
        let header = |name| {
            include_directories.iter().find_map(|it| fs::read_to_string(it.join("llvm/CodeGen").join(name)).ok())
        };
        let dag = header("SelectionDAGISel.h").and_then(|text| enumerators(&text, "OPC_Scope", "OPC_"));
        let global = header("GlobalISel/GIMatchTableExecutor.h").and_then(|text| enumerators(&text, "GIM_Try", ""));
        let pointer_type = header("GenVT.inc").and_then(|text| pointer_type(&text));

        let mut known: Vec<_> = Self::known().collect();
        let all_known = known.clone();
        known.sort_by_key(|(version, _)| (*version > major, u32::MAX - version));
        let renumbered = known.into_iter().map(|(_, mut format)| {
            format.pointer_type = pointer_type.unwrap_or(format.pointer_type);
            for (kind, names) in [(TableKind::Dag, &dag), (TableKind::Global, &global)] {
                let section = format.section(kind);
                // A version may have gained an opcode that a later format describes.
                let others = all_known.iter().map(|(_, it)| it.section(kind)).filter(|it| it.word == section.word);
                let described: Vec<_> = [section].into_iter().chain(others).flat_map(|it| &it.opcodes).collect();
                if let Some(names) = names {
                    format.sections[kind as usize].opcodes = names.iter().map(|name| find(name, &described)).collect();
                }
            }
            format
        });
        renumbered.collect()
    }
}

fn find(name: &str, described: &[&Opcode]) -> Opcode {
    let unknown = || Opcode { name: name.into(), meaning: Meaning::Unknown, operands: Vec::new() };
    described.iter().find(|opcode| opcode.name == name).map_or_else(unknown, |&opcode| opcode.clone())
}

/// The members of the enum that starts with `first`, without their prefix and without the one that counts them.
fn enumerators(header: &str, first: &str, prefix: &str) -> Option<Vec<String>> {
    let code: String = header.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
    let (body, _) = code[code.find(first)?..].split_once('}')?;
    let names = body.split(',').map(str::trim).filter(|name| !name.is_empty() && !name.ends_with("NumOpcodes"));
    Some(names.map(|name| name.trim_start_matches(prefix).into()).collect())
}

/// A row of `GenVT.inc` gives the type's number after its name. Where it gives a size of zero instead, the rows are
/// counted from one.
fn pointer_type(header: &str) -> Option<u16> {
    let rows = header.lines().filter_map(|line| line.trim_start().strip_prefix("GET_VT_ATTR("));
    let (rest, row) = rows.zip(1..).find_map(|(text, row)| Some((text.strip_prefix("iPTR,")?, row)))?;
    let number = rest.split(',').next()?.trim().parse().ok()?;
    Some(if number == 0 { row } else { number })
}
