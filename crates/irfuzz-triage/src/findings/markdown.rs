//! Writes a finding up as an issue for LLVM's tracker, and as a test for lit.

use std::fmt::{self, Display, Formatter};

use irfuzz_llvm::Target;

use super::{Finding, finding::WrongCode};
use crate::{Class, OracleKind, Usage, oracles::execution::PROGRAM, versions::Standing};

/// A report quotes this many lines from each end of LLVM's message.
const QUOTED: usize = 20;

/// It displays as Markdown.
pub struct WriteUp<'a> {
    pub finding: &'a Finding,
    pub oracle: &'static OracleKind,
    pub target: Target,
    /// The name of the input's file, and its text unless it is bitcode.
    pub file: String,
    pub ir: Option<String>,
    pub message: String,
    /// The program that repeats a run of wrong code.
    pub program: Option<String>,
}

impl Display for WriteUp<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Finding { component, pass, llvm_version, details, .. } = self.finding;
        writeln!(f, "# [{component}] {}\n", escaped(&self.title()))?;
        let pass = pass.as_ref().map(|pass| format!(" in the pass \"{}\"", escaped(pass))).unwrap_or_default();
        writeln!(f, "LLVM {llvm_version} {}{pass} on this input.\n", self.complaint())?;
        match &self.ir {
            Some(ir) => f.write_str(&fenced("llvm", ir))?,
            None => writeln!(f, "The input is the attached bitcode file.\n")?,
        }
        if let Some(wrong_code) = &details.wrong_code {
            f.write_str(&fenced("sh", &self.target.command(&self.file)))?;
            self.failing_run(f, wrong_code)?;
        } else {
            f.write_str(&fenced("sh", &self.oracle.command(&self.target, &self.file)))?;
            write!(f, "## Output\n\n{}", fenced("", &abridged(&self.message)))?;
        }
        self.backtrace(f)?;
        self.versions(f)?;

        let reduced = if details.instructions.is_some() { ", which also reduced it" } else { "" };
        let how = match (details.llc_reproduces, &details.wrong_code) {
            (Some(true), _) => "with the command above",
            (_, Some(_)) => "with code from LLVM's C interface",
            _ => "through LLVM's C interface, but not with `llc`",
        };
        writeln!(f, "A fuzzer found this: irfuzz {}{reduced}. It was reproduced {how}.", env!("CARGO_PKG_VERSION"))
    }
}

impl WriteUp<'_> {
    /// There is one only if `llc` shows the failure. Whoever mends wrong code must say what right code looks like.
    pub fn lit_test(&self) -> Option<String> {
        let ir = self.ir.as_ref().filter(|_| self.oracle.is_llc())?.trim_start();
        let run = self.target.command("< %s");
        Some(format!(
            "; RUN: {run}\n\n; This must compile. LLVM {} gave: {}\n\n{ir}",
            self.finding.llvm_version,
            self.title()
        ))
    }

    fn title(&self) -> String {
        let parts = self.finding.signature_parts.as_ref();
        parts.map_or(self.finding.signature.clone(), |signature| signature.symptom.to_string())
    }

    fn complaint(&self) -> &'static str {
        match (&self.finding.class, &self.oracle.usage) {
            (Class::WrongCode, _) => "emits wrong code",
            (Class::Crash, _) => "crashes",
            (Class::Assertion, _) => "fails an assertion",
            (Class::FatalError | Class::Unsupported, _) => "stops with a fatal error",
            (Class::MissingPattern, _) => "cannot select an instruction",
            (Class::Verifier, _) => "rejects its own code",
            (Class::Hang, _) => "does not finish",
            (Class::OutOfMemory, _) => "runs out of memory",
            (Class::OfOracle(_), Usage::Comparison { complaint, .. }) => complaint,
            (Class::OfOracle(_), _) => "fails",
        }
    }

    fn failing_run(
        &self,
        f: &mut Formatter,
        WrongCode { mismatch, program_command, others }: &WrongCode,
    ) -> fmt::Result {
        write!(f, "## The failing run\n\nNumbers are shown as their bits.\n\n{}", fenced("", &mismatch.to_string()))?;
        if let Some((command, program)) = program_command.as_ref().zip(self.program.as_ref()) {
            writeln!(f, "## Reproducer\n\n`{PROGRAM}` makes that call, and exits with 0 unless it goes wrong.\n")?;
            write!(f, "{}{}", fenced("llvm", program), fenced("sh", command))?;
        }
        writeln!(f, "## Other options and targets\n\n`ok` means that the code agrees with irfuzz's interpreter.\n")?;
        others.iter().try_for_each(|(target, result)| writeln!(f, "- `{target}`: {result}"))?;
        writeln!(f)
    }

    fn backtrace(&self, f: &mut Formatter) -> fmt::Result {
        let Finding { class, backtrace, details, .. } = self.finding;
        // The assembler's stack says nothing about how the text that it rejects came about.
        if backtrace.is_empty() || details.assemble && *class == Class::Verifier {
            return Ok(());
        }
        let frames: Vec<_> = backtrace.iter().enumerate().map(|(depth, frame)| format!("#{depth} {frame}")).collect();
        let heading = if class.is_runaway() { "Frames common to all samples of the stack" } else { "Backtrace" };
        write!(f, "## {heading}\n\n{}", fenced("", &frames.join("\n")))
    }

    fn versions(&self, f: &mut Formatter) -> fmt::Result {
        let mut versions = self.finding.details.versions.clone();
        versions.entry(self.finding.llvm_version.clone()).or_insert(Standing::Fails(self.finding.class.clone()));
        writeln!(f, "## Versions\n")?;
        versions.iter().try_for_each(|(version, standing)| writeln!(f, "- {version}: {standing}"))?;
        f.write_str(if versions.len() == 1 { "\nNo other version was tried.\n\n" } else { "\n" })
    }
}

/// A fence is longer than any run of backticks in what it holds.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", code.trim())
}

fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|letter| r"\`*_<>[]@#&".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

fn abridged(message: &str) -> String {
    let mut lines: Vec<_> = message.lines().collect();
    if lines.len() > 2 * QUOTED {
        lines.splice(QUOTED..lines.len() - QUOTED, ["[…]"]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(fenced("", "a\n```\n# b"), "````\na\n```\n# b\n````\n\n");
        assert_eq!(escaped("<b> @you"), r"\<b\> \@you");
    }
}
