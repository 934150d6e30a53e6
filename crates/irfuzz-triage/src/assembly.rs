//! Finds functions in the assembly that LLVM prints.

use std::collections::BTreeSet;

use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Target, shell_words};

/// One function's code.
pub struct Listing<'a> {
    pub name: &'a str,
    /// The text that marks its start.
    pub label: &'a str,
    /// Consecutive lines.
    pub lines: Vec<&'a str>,
}

/// The code of those of a module's definitions that the assembly has.
pub fn listings<'a>(assembly: &'a str, module: &'a Module) -> Vec<Listing<'a>> {
    module.definitions().filter_map(|function| listing(assembly, function.name.as_str())).collect()
}

fn listing<'a>(assembly: &'a str, name: &'a str) -> Option<Listing<'a>> {
    let bare = name.trim_matches('"');
    let label_in = |line: &'a str| {
        let (label, _) = line.split_once(':')?;
        (label.trim_matches('"').strip_suffix(bare)?.trim_start_matches(['_', '.']).is_empty())
            .then(|| &line[..=label.len()])
    };
    // PTX has no labels for functions.
    let comment_in = |line: &'a str| {
        line.find("Begin function ").map(|at| &line[at..]).filter(|it| it.ends_with(&format!(" {bare}")))
    };
    let lines: Vec<_> = assembly.lines().collect();
    let find = |marker: &dyn Fn(&'a str) -> Option<&'a str>| {
        lines.iter().enumerate().find_map(|(number, line)| Some((number, marker(line)?)))
    };
    let (start, label) = find(&label_in).or_else(|| find(&comment_in))?;
    let is_end = |line: &str| line.contains("func_end") && line.ends_with(':') || line.contains("-- End function");
    let body: Vec<_> = lines[start + 1..].iter().copied().take_while(|line| !is_end(line)).collect();
    let entry = body.iter().position(|line| line.contains("%bb.0")).unwrap_or(0);
    Some(Listing { name, label, lines: body[entry..].to_vec() })
}

/// The code of a module's definitions, and nothing else.
pub fn code_of(assembly: &str, module: &Module) -> String {
    let lines = listings(assembly, module).into_iter().flat_map(|it| [it.label].into_iter().chain(it.lines));
    lines.map(|line| format!("{line}\n")).collect()
}

/// The mnemonics of the instructions in some code.
pub fn mnemonics(code: &str) -> BTreeSet<&str> {
    let instructions = code.lines().filter(|line| line.starts_with(['\t', ' ']));
    let words = instructions.filter_map(|line| line.split_whitespace().next());
    words.filter(|word| word.starts_with(|first: char| first.is_ascii_alphabetic())).collect()
}

/// The command of a lit test that prints the assembly.
pub fn llc_run(target: &Target) -> String {
    format!("llc {} < %s", shell_words(&Target { emit: Emit::Assembly, ..target.clone() }.llc_args()))
}

/// The command of a lit test for a failure that LLVM's tools cannot show. It loads the LLVM of the `llc` under test.
pub fn repro_run(target: &Target) -> String {
    format!("irfuzz repro --llvm llc {} %s", shell_words(&target.llc_args()))
}

/// Quotes two lists from the first line that differs.
pub fn first_difference([one, other]: [(&str, &[String]); 2]) -> String {
    const QUOTED: usize = 5;
    let equal = one.1.iter().zip(other.1).take_while(|(a, b)| a == b).count();
    let quote = |(name, lines): (&str, &[String])| {
        format!("{name}:\n{}", lines[equal..lines.len().min(equal + QUOTED)].join("\n"))
    };
    format!("They differ after {equal} equal lines.\n\n{}\n\n{}", quote(one), quote(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_found_by_its_label_and_ends_at_its_size() {
        let assembly = "run.f:\n\tcall f\n.Lfunc_end0:\nf:  # @f\n\t.cfi_startproc\n# %bb.0:\n\tretq\n.Lfunc_end1:\n";
        let code = code_of(assembly, &irfuzz_ir::parse("define void @f() {\nret void\n}").unwrap());
        assert_eq!((&*code, mnemonics(&code)), ("f:\n# %bb.0:\n\tretq\n", ["retq"].into()));
    }
}
