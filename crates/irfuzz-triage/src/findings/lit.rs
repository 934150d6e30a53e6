//! Writes a finding as a test for lit. Its CHECK lines have the form that `update_llc_test_checks.py` gives them.

use std::sync::LazyLock;

use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Target, Version};
use regex::Regex;

use super::Finding;
use crate::{
    Class, Usage,
    assembly::{Listing, listings, llc_run},
};

/// What may stand between two lines of a CHECK-NOT.
const LINE_BREAK: &str = "{{[[:space:]]+}}";

pub struct LitTest<'a> {
    pub finding: &'a Finding,
    pub target: &'a Target,
    pub ir: &'a str,
    /// The same IR. It is empty if irfuzz cannot parse that.
    pub module: &'a Module,
}

/// The CHECK lines of each function, by its name.
type Checks<'a> = Vec<(&'a str, String)>;

impl LitTest<'_> {
    /// Expects the code that another version gives.
    pub fn with_right_version(&self, version: Version, assembly: &str) -> String {
        if self.own_runs().is_some() {
            return self.write(self.runs(&Checks::new()), &format!("LLVM {version} passes."), &Checks::new());
        }
        let checks = self.checks(assembly, |listing| exact_checks("CHECK", listing));
        let note = format!("The CHECK lines are the code of LLVM {version}, which is right.");
        self.write(self.runs(&checks), &note, &checks)
    }

    /// Expects anything but the wrong code. Other options under which the code is right get a RUN line of their own.
    pub fn without_right_version(&self, wrong: Option<&str>, right: Option<&(Target, String)>) -> String {
        let mut checks = self.checks(wrong.unwrap_or_default(), |listing| {
            let lines: Vec<_> = listing.lines.iter().map(|line| literal(line)).filter(|it| !it.is_empty()).collect();
            format!("; CHECK-LABEL: {}\n; CHECK-NOT: {}\n", literal(listing.label), lines.join(LINE_BREAK))
        });
        let mut runs = self.runs(&checks);
        if let Some((other, assembly)) = right {
            let of_other = self.checks(assembly, |listing| exact_checks("RIGHT", listing));
            runs.extend(
                (!of_other.is_empty()).then(|| format!("{} | FileCheck %s --check-prefix=RIGHT", llc_run(other))),
            );
            checks.extend(of_other);
        }
        self.write(runs, "Once that is mended, update_llc_test_checks.py can add the right code.", &checks)
    }

    fn checks<'a>(&'a self, assembly: &'a str, write: impl Fn(&Listing) -> String) -> Checks<'a> {
        listings(assembly, self.module).iter().map(|listing| (listing.name, write(listing))).collect()
    }

    /// The commands of an oracle whose failure `llc` alone does not show.
    fn own_runs(&self) -> Option<Vec<String>> {
        match (&self.finding.class, &self.finding.oracle().ok()?.usage) {
            (Class::OfOracle(_), Usage::Comparison(comparison)) => Some((comparison.lit_runs)(self.target)),
            (_, Usage::Source(lit_runs)) => Some(lit_runs(self.target)),
            _ => None,
        }
    }

    /// The commands that fail.
    fn runs(&self, checks: &Checks) -> Vec<String> {
        if let Some(runs) = self.own_runs() {
            return runs;
        }
        let needs_plain_run = self.target.emit != Emit::Assembly || checks.is_empty();
        let runs = [
            needs_plain_run.then(|| self.target.command("< %s")),
            (!checks.is_empty()).then(|| format!("{} | FileCheck %s", llc_run(self.target))),
        ];
        runs.into_iter().flatten().collect()
    }

    fn write(&self, runs: Vec<String>, note: &str, checks: &Checks) -> String {
        let note = format!("LLVM {} gave: {}\n; {note}", self.finding.llvm_version, self.finding.title());
        write(&runs, &note, self.ir, checks)
    }
}

/// A test that expects just this assembly. Gives `None` if the assembly has no function of the IR.
pub fn exact_lit_test(target: &Target, ir: &str, assembly: &str, note: &str) -> Option<String> {
    let module = irfuzz_ir::parse(ir).ok()?;
    let checks: Checks = listings(assembly, &module).iter().map(|it| (it.name, exact_checks("CHECK", it))).collect();
    (!checks.is_empty()).then(|| write(&[format!("{} | FileCheck %s", llc_run(target))], note, ir, &checks))
}

fn write(runs: &[String], note: &str, ir: &str, checks: &Checks) -> String {
    let mut test: String = runs.iter().map(|run| format!("; RUN: {run}\n")).collect();
    test += &format!("\n; {note}\n\n");
    for line in ir.trim().lines() {
        test += &format!("{line}\n");
        let is_defined = |name: &str| line.starts_with("define ") && line.contains(&format!("@{name}("));
        test.extend(checks.iter().filter(|(name, _)| is_defined(name)).map(|(_, lines)| lines.as_str()));
    }
    test
}

fn exact_checks(prefix: &str, Listing { label, lines, .. }: &Listing) -> String {
    let mut checks = format!("; {prefix}-LABEL: {}\n", literal(label));
    let lines = lines.iter().skip_while(|line| line.trim().is_empty());
    for (number, line) in lines.enumerate() {
        let indent = if line.starts_with(['\t', ' ']) { "    " } else { "  " };
        checks += &match literal(line) {
            text if number == 0 => format!("; {prefix}:     {indent}{text}\n"),
            _ if line.is_empty() => format!("; {prefix}-EMPTY:\n"),
            text if text.is_empty() => format!("; {prefix}-NEXT:{indent}{{{{^ *$}}}}\n"),
            text => format!("; {prefix}-NEXT:{indent}{text}\n"),
        };
    }
    checks
}

/// A line as a pattern of FileCheck, which gives double brackets a meaning.
fn literal(line: &str) -> String {
    static DOUBLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[|\{\{").expect("it is valid"));
    let text = Vec::from_iter(line.split_whitespace()).join(" ");
    DOUBLE.replace_all(&text, |found: &regex::Captures| format!("{{{{{}}}}}", regex::escape(&found[0]))).into()
}
