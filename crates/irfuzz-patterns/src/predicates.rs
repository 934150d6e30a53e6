//! Finds out which pattern predicates hold, by making the selector itself evaluate them.
//!
//! A predicate probe is a small table that takes the place of the real one. It checks each predicate, and then fails.
//! The byte after a check is read only if the predicate holds. This needs no knowledge of the selector's C++ object.

use serde::{Deserialize, Serialize};

use crate::{
    Format, TableKind,
    encoding::Encoding,
    format::{Meaning, OperandEncoding, Section},
};

/// The function attributes that predicates depend on. A pattern is reachable if one of these enables it.
pub const SETTINGS: [&[&str]; 6] = [
    &[],
    &["optsize"],
    &["minsize", "optsize"],
    &[r#""denormal-fp-math"="preserve-sign""#],
    &[r#""unsafe-fp-math"="true""#, r#""no-nans-fp-math"="true""#],
    // LLVM 23 ignores the string above, and earlier versions cannot read this.
    &["denormal_fpenv(preservesign)"],
];

/// Some of [`SETTINGS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(u8);

impl Settings {
    pub const ALL: Self = Self((1 << SETTINGS.len()) - 1);

    pub fn insert(&mut self, setting: usize) {
        self.0 |= 1 << setting;
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The attributes of the plainest one.
    pub fn first(self) -> Option<&'static [&'static str]> {
        SETTINGS.get(self.0.trailing_zeros() as usize).copied()
    }
}

pub struct PredicateProbe {
    pub table: Vec<u8>,
    /// Each predicate, and the offset that is read if it holds.
    pub proofs: Vec<(u16, u32)>,
}

impl PredicateProbe {
    /// Builds the probe's table, unless the format lacks an opcode that it needs.
    pub fn new(kind: TableKind, format: &Format, predicates: impl Iterator<Item = u16>) -> Option<Self> {
        let section = format.section(kind);
        let mut probe = Self { table: Vec::new(), proofs: Vec::new() };
        let reject = match kind {
            TableKind::Dag => {
                probe.table = encode(section, Meaning::Scope, &[])?;
                encode(section, Meaning::Opcode, &[0x7fff])?
            }
            TableKind::Global => {
                // GCC may build the real table's first opcode into the selector. This one has no cases.
                let switch = |default| encode(section, Meaning::SwitchOpcode, &[0, 0, 0, default]);
                probe.table = switch(switch(0)?.len() / section.word.width()?)?;
                encode(section, Meaning::Reject, &[])?
            }
        };
        for predicate in predicates {
            let guard = match kind {
                TableKind::Dag => {
                    let check = encode(section, Meaning::Feature, &[predicate.into()])?;
                    [vec![(check.len() + reject.len()) as u8], check].concat()
                }
                TableKind::Global => {
                    let next = probe.table.len() + try_feature(section, predicate, 0)?.len() + reject.len();
                    try_feature(section, predicate, next / section.word.width()?)?
                }
            };
            probe.table.extend(guard);
            probe.proofs.push((predicate, probe.table.len() as u32));
            probe.table.extend(&reject);
        }
        probe.table.extend(if kind == TableKind::Dag { vec![0] } else { reject });
        Some(probe)
    }
}

/// Makes GlobalISel go on if the predicate holds, and to `otherwise` if it or what follows fails.
fn try_feature(section: &Section, predicate: u16, otherwise: usize) -> Option<Vec<u8>> {
    encode(section, Meaning::TryFeature, &[otherwise, predicate.into()]).or_else(|| {
        let check = encode(section, Meaning::Feature, &[predicate.into()])?;
        Some([encode(section, Meaning::Try, &[otherwise])?, check].concat())
    })
}

/// The first opcode of this meaning whose operands can hold the values.
fn encode(section: &Section, meaning: Meaning, values: &[usize]) -> Option<Vec<u8>> {
    let bytes = |value: usize, encoding: Encoding| {
        let all = value.to_le_bytes();
        let (low, high) = all.split_at(encoding.width().or((value == 0).then_some(1))?);
        high.iter().all(|&byte| byte == 0).then(|| low.to_vec())
    };
    let opcodes = section.opcodes.iter().enumerate();
    opcodes.filter(|(_, it)| it.meaning == meaning && it.operands.len() == values.len()).find_map(|(number, opcode)| {
        let mut code = bytes(number, section.word)?;
        for (operand, &value) in opcode.operands.iter().zip(values) {
            let OperandEncoding::One(encoding) = operand.source else { return None };
            code.extend(bytes(value, encoding)?);
        }
        Some(code)
    })
}
