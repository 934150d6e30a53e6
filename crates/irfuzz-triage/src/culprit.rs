//! Finds the pass that makes a function's code wrong, by compiling and running it again under other options.

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_exec::{Effort, Executor, FunctionVerdict, Subject};
use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Selector};
use regex::Regex;

use crate::assembly::code_of;

/// Higher than the number of passes that any input gets.
const NO_LIMIT: usize = 1_000_000;

/// The line that `-opt-bisect-limit` prints for each optional pass, with the pass's name and what it runs on.
const BISECT_LINE: &str =
    r"(?m)^BISECT: running pass \(\d+\) (.*?) on ((?:function|module|loop|SCC|region|basic block|\[|\S+$).*)";
/// The names that the backends give their SelectionDAG pass. It is optional in that it can drop to `-O0`.
const SELECTION_PASS: &str = r"(?i)instruction selection|-isel$|^isel$";

pub struct Culprit {
    pub pass: String,
    /// The experiment that points to it.
    pub evidence: String,
    /// The code that the experiment gave.
    pub right_code: Option<String>,
    /// Whether the pass works on IR, as most that all backends share do.
    pub is_on_ir: bool,
    /// Whether the code is right until an optional pass runs that comes after instruction selection.
    pub follows_selection: bool,
}

impl Culprit {
    pub fn new(pass: impl ToString, evidence: String) -> Self {
        Self { pass: pass.to_string(), evidence, right_code: None, is_on_ir: false, follows_selection: false }
    }
}

/// Whether the pass with this title selects instructions.
pub fn is_selection(title: &str) -> bool {
    static SELECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(SELECTION_PASS).expect("it is valid"));
    SELECTION.is_match(title)
}

/// One function that goes wrong.
pub struct CulpritSearch<'a> {
    pub executor: &'a mut Executor,
    pub subject: &'a Subject,
    pub function: usize,
}

impl CulpritSearch<'_> {
    /// The experiments that name the narrowest part of LLVM come first.
    pub fn run(mut self) -> Result<Option<Culprit>> {
        let experiments = [Self::bisect, Self::check_ir_passes, Self::change_allocator];
        for experiment in experiments {
            if let Some(culprit) = experiment(&mut self)? {
                return Ok(Some(culprit));
            }
        }
        Ok(None)
    }

    fn is_right_with(&mut self, option: &str) -> Result<bool> {
        let verdict = self.executor.check_with(self.subject, self.function, &[option.into()])?;
        Ok(matches!(verdict, FunctionVerdict::Agrees(_)))
    }

    /// The code, and what LLVM printed.
    fn compile_with(&mut self, options: &[&str]) -> Result<(String, String)> {
        let options: Vec<_> = options.iter().map(|&option| option.into()).collect();
        let output = self.executor.emit_with(self.subject, self.function, Emit::Assembly, &options)?;
        let (assembly, log) = output.unwrap_or_default();
        Ok((code_of(&String::from_utf8_lossy(&assembly), self.subject.module()), log))
    }

    /// Finds the first optional pass after which the code is wrong.
    fn bisect(&mut self) -> Result<Option<Culprit>> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(BISECT_LINE).expect("it is valid"));
        let limit = |count: usize| format!("-opt-bisect-limit={count}");
        let (_, log) = self.compile_with(&[&limit(NO_LIMIT)])?;
        let passes: Vec<_> = LINE.captures_iter(&log).map(|groups| groups.extract().1).collect();
        if passes.is_empty() || !self.is_right_with(&limit(0))? {
            return Ok(None);
        }
        let mut right = 0;
        let mut wrong = passes.len();
        while wrong - right > 1 {
            let middle = (right + wrong) / 2;
            *(if self.is_right_with(&limit(middle))? { &mut right } else { &mut wrong }) = middle;
        }
        let [name, unit] = passes[right];
        Ok(Some(Culprit {
            pass: if is_selection(name) { Selector::Dag.to_string() } else { name.into() },
            evidence: format!(
                "The code is right if `-opt-bisect-limit` stops just before `{name}`, and wrong if just after."
            ),
            right_code: Some(self.compile_with(&[&limit(right)])?.0),
            is_on_ir: false,
            follows_selection: passes[..right].iter().any(|&[earlier, on]| on == unit && is_selection(earlier)),
        }))
    }

    /// Finds the first IR pass that changes what the function computes. The interpreter then agrees with the code that
    /// LLVM makes of that pass's output, although that code is wrong for the input.
    fn check_ir_passes(&mut self) -> Result<Option<Culprit>> {
        let (_, log) = self.compile_with(&["-print-after-all", "-print-module-scope"])?;
        let name = &self.subject.module().definitions().nth(self.function).expect("it is checked").name;
        let mut previous = None;
        // The first pass that has changed the IR since the interpreter could last judge it.
        let mut suspect = None;
        for (pass, mut module) in ir_dumps(&log) {
            module.functions.retain(|it| !it.is_definition() || self.subject.module().function(&it.name).is_some());
            let text = module.to_string();
            let Some(function) = module.definitions().position(|it| it.name == *name) else { continue };
            if previous.replace(text.clone()) == Some(text) {
                continue;
            }
            let effort = Effort::thorough(&module);
            let subject = self.executor.subject(module, function + 1, effort)?;
            let pass = suspect.get_or_insert(pass).clone();
            if !subject.is_runnable() {
                continue;
            }
            if self.executor.check_with(&subject, function, &[])?.agrees() {
                let evidence =
                    format!("LLVM compiles the IR that `{pass}` leaves rightly, but that IR computes something else.");
                return Ok(Some(Culprit { is_on_ir: true, ..Culprit::new(pass, evidence) }));
            }
            suspect = None;
        }
        Ok(None)
    }

    fn change_allocator(&mut self) -> Result<Option<Culprit>> {
        for option in ["-optimize-regalloc=0", "-optimize-regalloc=1"] {
            if self.is_right_with(option)? {
                let evidence = format!("The code is right with `{option}`, which takes the other allocator.");
                let right_code = Some(self.compile_with(&[option])?.0);
                return Ok(Some(Culprit { right_code, ..Culprit::new("register allocation", evidence) }));
            }
        }
        Ok(None)
    }
}

/// The name that `llc` has for the pass in the title of a dump, such as `x86-isel`, or else the whole title. Some
/// versions spell a name with capitals, so it is put in lower case.
pub fn dumped_pass(title: &str) -> String {
    title.rsplit_once('(').and_then(|(_, rest)| rest.strip_suffix(')')).map_or(title.into(), str::to_lowercase)
}

/// Each IR pass that `-print-after-all` shows, with the module after it.
fn ir_dumps(log: &str) -> impl Iterator<Item = (String, Module)> {
    let (of_ir, _) = log.split_once("# *** IR Dump").unwrap_or((log, ""));
    of_ir.split("*** IR Dump After ").skip(1).filter_map(|dump| {
        let (heading, text) = dump.split_once('\n')?;
        let (title, _) = heading.split_once(" ***")?;
        Some((dumped_pass(title), irfuzz_ir::parse(text).ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_has_one_name_however_a_version_spells_it() {
        let titles = ["X86 LEA Fixup (x86-fixup-LEAs)", "X86 LEA Fixup (x86-fixup-leas)"];
        assert_eq!(titles.map(dumped_pass), ["x86-fixup-leas"; 2]);
    }
}
