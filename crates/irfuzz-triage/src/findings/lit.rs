//! Writes a finding as a test for lit, which fails for its bug and passes on any LLVM that lacks it.
//!
//! Right code can take many forms, so the test of wrong code only forbids the code that has been seen to be wrong.

use irfuzz_llvm::{Emit, Llc, Target};

use super::Finding;
use crate::{
    Class, Usage,
    assembly::{Listing, listings, llc_run, repro_run},
    file_check::{comment, forbidding, literal, without_directives},
};

pub struct LitTest<'a> {
    pub finding: &'a Finding,
    pub target: &'a Target,
    pub ir: &'a str,
}

/// The CHECK lines of each function, by its name.
type Checks<'a> = Vec<(&'a str, String)>;

impl LitTest<'_> {
    /// `wrong` has the assembly of each LLVM whose code is wrong.
    pub fn write(&self, wrong: &[String]) -> String {
        let mut notes = vec![format!("LLVM {} gave: {}", self.finding.llvm_version, self.finding.title())];
        let module = irfuzz_ir::parse(self.ir).unwrap_or_default();
        let code = wrong.iter().map(|it| Vec::from_iter(listings(it, &module).into_iter().map(|it| it.lines)));
        let mut checks = Vec::from_iter(code.filter(|it| !it.is_empty()).map(|it| forbidding(&it)));
        checks.dedup();
        let runs = self.own_runs().unwrap_or_else(|| {
            notes.push("Once that is fixed, delete the check below and run update_llc_test_checks.py.".into());
            if checks.is_empty() {
                checks.push("CHECK: {{.}}".into());
            }
            let plain = (self.target.emit != Emit::Assembly).then(|| self.target.command("< %s"));
            let details = &self.finding.details;
            let runs = plain.into_iter().chain([format!("{} | FileCheck %s", llc_run(self.target))]);
            let runs = runs.map(|run| if details.needs_poisoned_heap { Llc::poisoned_command(&run) } else { run });
            runs.chain((details.llc_reproduces == Some(false)).then(|| repro_run(self.target))).collect()
        });
        write(
            &runs,
            &Vec::from_iter(notes.iter().map(|it| comment(it)).chain(checks)).join("\n; "),
            self.ir,
            &Checks::new(),
        )
    }

    /// The commands of an oracle whose failure `llc` alone does not show.
    fn own_runs(&self) -> Option<Vec<String>> {
        match (&self.finding.class, &self.finding.oracle().ok()?.usage) {
            (Class::OfOracle(_), Usage::Comparison(comparison)) => Some((comparison.lit_runs)(self.target)),
            (_, Usage::Source(lit_runs)) => Some(lit_runs(self.target)),
            _ => None,
        }
    }
}

/// A test that expects just this assembly, in the form that `update_llc_test_checks.py` gives. Gives `None` if the
/// assembly has no function of the IR.
pub fn exact_lit_test(target: &Target, ir: &str, assembly: &str, note: &str) -> Option<String> {
    let module = irfuzz_ir::parse(ir).ok()?;
    let checks: Checks = listings(assembly, &module).iter().map(|it| (it.name, exact_checks(it))).collect();
    (!checks.is_empty()).then(|| write(&[format!("{} | FileCheck %s", llc_run(target))], note, ir, &checks))
}

fn write(runs: &[String], note: &str, ir: &str, checks: &Checks) -> String {
    let mut test: String = runs.iter().map(|run| format!("; RUN: {run}\n")).collect();
    test += &format!("\n; {note}\n\n");
    for line in without_directives(ir).trim().lines() {
        test += &format!("{line}\n");
        let is_defined = |name: &str| line.starts_with("define ") && line.contains(&format!("@{name}("));
        test.extend(checks.iter().filter(|(name, _)| is_defined(name)).map(|(_, lines)| lines.as_str()));
    }
    test
}

fn exact_checks(Listing { label, lines, .. }: &Listing) -> String {
    let mut checks = format!("; CHECK-LABEL: {}\n", literal(label));
    let lines = lines.iter().skip_while(|line| line.trim().is_empty());
    for (number, line) in lines.enumerate() {
        let indent = if line.starts_with(['\t', ' ']) { "    " } else { "  " };
        checks += &match literal(line) {
            text if number == 0 => format!("; CHECK:     {indent}{text}\n"),
            _ if line.is_empty() => "; CHECK-EMPTY:\n".into(),
            text if text.is_empty() => format!("; CHECK-NEXT:{indent}{{{{^ *$}}}}\n"),
            text => format!("; CHECK-NEXT:{indent}{text}\n"),
        };
    }
    checks
}
