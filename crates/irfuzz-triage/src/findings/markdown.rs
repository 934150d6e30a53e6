//! Writes a finding up as an issue for LLVM's tracker.

use std::fmt::{self, Display, Formatter};

use irfuzz_llvm::{Target, shell_words};

use super::{Finding, finding::WrongCode};
use crate::{Class, OracleKind, Usage, oracles::execution::PROGRAM, versions::VersionResult};

/// A report quotes this many lines from each end of LLVM's message.
const QUOTED: usize = 20;

/// A finding's report, which displays as Markdown.
pub struct WriteUp<'a> {
    pub finding: &'a Finding,
    pub oracle: &'static OracleKind,
    pub target: Target,
    /// The input's text, unless it is bitcode.
    pub ir: Option<String>,
    pub message: String,
    /// The program that repeats a run of wrong code.
    pub program: Option<String>,
    pub wrong_code: Option<String>,
    pub right_code: Option<String>,
}

impl Display for WriteUp<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Finding { component, pass, llvm_version, details, rank, .. } = self.finding;
        writeln!(f, "# [{component}] {}\n", escaped(&self.finding.title()))?;
        let pass = pass.as_ref().map(|pass| format!(" in the pass \"{}\"", escaped(pass))).unwrap_or_default();
        writeln!(f, "LLVM {llvm_version} {}{pass} on this input.\n", self.complaint())?;
        match &self.ir {
            Some(ir) => f.write_str(&fenced("llvm", ir))?,
            None => writeln!(f, "The input is the attached bitcode file.\n")?,
        }
        f.write_str(&fenced("sh", &details.command))?;
        if details.llc_reproduces.is_none() {
            writeln!(f, "The options of `llc` are `{}`.\n", shell_words(&self.target.llc_args()))?;
        }
        writeln!(f, "Its priority is {}: {}.\n", rank.priority, rank.priority_reason)?;
        if let Some((status, reason)) = details.baseline.zip(details.baseline_reason.as_ref()) {
            writeln!(f, "On the baseline: {status}; {}.\n", escaped(reason))?;
        }
        if let Some(wrong_code) = &details.wrong_code {
            self.failing_run(f, wrong_code)?;
        } else {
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
            (Class::OfOracle(_), Usage::Comparison(comparison)) => comparison.complaint,
            (Class::OfOracle(_), _) => "fails",
        }
    }

    fn failing_run(&self, f: &mut Formatter, WrongCode { mismatch, others, evidence, .. }: &WrongCode) -> fmt::Result {
        write!(f, "## The failing run\n\nNumbers are shown as their bits.\n\n{}", fenced("", &mismatch.to_string()))?;
        if let Some((culprit, evidence)) = self.finding.details.culprit.as_ref().zip(evidence.as_ref()) {
            writeln!(f, "## Culprit\n\n{}. {evidence}\n", escaped(culprit))?;
        }
        if let Some(wrong) = &self.wrong_code {
            let code = self.right_code.as_ref().map_or(wrong.clone(), |right| side_by_side(wrong, right));
            write!(f, "## The code\n\n{}", fenced("", &code))?;
        }
        if let Some(program) = &self.program {
            writeln!(f, "## Reproducer\n\n`{PROGRAM}` makes that call, and exits with 0 unless it goes wrong.\n")?;
            f.write_str(&fenced("llvm", program))?;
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
        versions.entry(self.finding.llvm_version.clone()).or_insert(VersionResult::Fails(self.finding.class.clone()));
        writeln!(f, "## Versions\n")?;
        for (version, status) in &versions {
            let reason = self.finding.details.version_reasons.get(version).map(|it| format!(" ({})", escaped(it)));
            writeln!(f, "- {version}: {status}{}", reason.unwrap_or_default())?;
        }
        self.finding.details.trend.iter().try_for_each(|trend| writeln!(f, "\nThis is {trend}."))?;
        f.write_str(if versions.len() == 1 { "\nNo other version was tried.\n\n" } else { "\n" })
    }
}

fn side_by_side(wrong: &str, right: &str) -> String {
    let column = |heading: &str, code: &str| {
        Vec::from_iter([heading, ""].into_iter().chain(code.lines()).map(|line| line.replace('\t', "  ")))
    };
    let left = column("Wrong", wrong);
    let right = column("Right", right);
    let width = left.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    let row = |number: usize| {
        let [left, right] = [&left, &right].map(|lines| lines.get(number).map_or("", String::as_str));
        format!("{left:<width$} | {right}").trim_end().to_owned()
    };
    Vec::from_iter((0..left.len().max(right.len())).map(row)).join("\n")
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
