//! Coverage by the names of LLVM's functions.

use std::{collections::BTreeSet, fmt};

use anyhow::Result;
use irfuzz_ir::Architecture;
use irfuzz_llvm::{CodeMap, FunctionId, Llvm};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::coverage::Covered;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionCoverage {
    pub name: String,
    /// These are missing unless LLVM has debug information.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub blocks: usize,
    pub entered: usize,
    /// With a baseline: how many of its blocks differ, and how many of those were entered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_entered: Option<usize>,
    /// The lines at which only blocks that were missed start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missed_lines: Vec<u32>,
    /// Whether its name shows that it belongs to a backend.
    #[serde(skip)]
    pub(crate) is_of_backend: bool,
}

impl FunctionCoverage {
    /// Each of the functions, as if nothing had been entered.
    pub fn all_of(code: &CodeMap, functions: &[FunctionId]) -> Vec<Self> {
        let starts = code.source_lines(functions.iter().map(|&function| code.blocks(function).start));
        let unentered = |(&function, start): (&FunctionId, Option<irfuzz_llvm::SourceLine>)| {
            let (file, line) = start.map(|it| (it.file, it.line)).unzip();
            Self { name: code.name(function), file, line, blocks: code.blocks(function).len(), ..Self::default() }
        };
        functions.iter().zip(starts).map(unentered).collect()
    }

    /// Whether the changed part of it was entered, or else any part.
    pub fn is_reached(&self) -> bool {
        self.changed_entered.unwrap_or(self.entered) > 0
    }

    /// Such as `DAGCombiner.cpp:120`. It is empty without debug information.
    pub fn location(&self) -> String {
        self.file.iter().zip(self.line).map(|(file, line)| format!("{file}:{line}")).collect()
    }
}

impl fmt::Display for FunctionCoverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:>6} of {:<6}", self.entered, self.blocks)?;
        if let Some((entered, changed)) = self.changed_entered.zip(self.changed) {
            write!(f, "{entered:>5} of {changed:<5} changed")?;
        }
        f.write_str(format!("  {}  {}", self.name, self.location()).trim_end())?;
        let lines: Vec<_> = self.missed_lines.iter().map(u32::to_string).collect();
        if lines.is_empty() { Ok(()) } else { write!(f, "\n{:16}  missed lines {}", "", lines.join(", ")) }
    }
}

/// The functions whose names match, or without a pattern all but those of other backends. They are sorted by name.
pub fn measure(llvm: &Llvm, backend: &str, names: Option<&Regex>, covered: &Covered) -> Result<Vec<FunctionCoverage>> {
    let code = llvm.code_map()?;
    let backends = Backends::of(llvm)?;
    let is_wanted = |name: &str| names.map_or_else(|| !backends.is_of_other(name, backend), |it| it.is_match(name));
    let functions: Vec<_> = code.functions().filter(|&function| is_wanted(&code.name(function))).collect();
    let mut rows = FunctionCoverage::all_of(&code, &functions);
    let blocks = functions.iter().filter(|_| names.is_some()).flat_map(|&function| code.blocks(function));
    let mut lines = code.source_lines(blocks).into_iter();
    for (row, &function) in rows.iter_mut().zip(&functions) {
        row.entered = code.blocks(function).filter(|&block| covered.has_block(block)).count();
        let [mut missed, mut entered] = [BTreeSet::new(), BTreeSet::new()];
        for (block, line) in code.blocks(function).zip(&mut lines) {
            let set = if covered.has_block(block) { &mut entered } else { &mut missed };
            set.extend(line.map(|it| it.line));
        }
        row.missed_lines = missed.difference(&entered).copied().collect();
    }
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(rows)
}

/// The backends of an LLVM, each with what its classes start with.
pub struct Backends(Vec<(String, Vec<String>)>);

impl Backends {
    pub fn of(llvm: &Llvm) -> Result<Self> {
        let names: BTreeSet<_> = irfuzz_llvm::architectures(llvm)?.1.into_iter().map(|it| it.backend).collect();
        let with_prefixes = |name: String| {
            let prefixes = Architecture::class_prefixes_of(&name).iter().map(|it| it.to_string());
            (name.clone(), prefixes.chain([name]).collect())
        };
        Ok(Self(names.into_iter().map(with_prefixes).collect()))
    }

    /// Whether a function's name shows that it belongs to another backend, and not to this one.
    pub fn is_of_other(&self, function: &str, backend: &str) -> bool {
        self.owners(function).next().is_some() && !self.is_of(function, backend)
    }

    /// Whether a function's name shows that it belongs to this backend.
    pub(crate) fn is_of(&self, function: &str, backend: &str) -> bool {
        self.owners(function).any(|owner| owner == backend)
    }

    pub(crate) fn owners(&self, function: &str) -> impl Iterator<Item = &str> {
        let has_class = move |prefix: &String| {
            let mut words = function.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            words.any(|word| word.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(char::is_lowercase)))
        };
        self.0.iter().filter(move |(_, prefixes)| prefixes.iter().any(has_class)).map(|(name, _)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_belongs_to_the_backend_whose_class_it_names() {
        let backends = Backends(["X86", "VE"].map(|name| (name.into(), vec![name.into()])).into());
        let functions = ["llvm::X86TargetLowering::LowerCall", "llvm::VEInstrInfo::copyPhysReg", "llvm::Vector::push"];
        assert_eq!(functions.map(|it| backends.is_of_other(it, "VE")), [true, false, false]);
    }
}
