//! Writes a finding up as an issue for LLVM's tracker.

use std::{
    fmt::{self, Display, Formatter},
    sync::LazyLock,
};

use irfuzz_llvm::Target;
use regex::Regex;

use super::{
    Finding,
    finding::{Details, WrongCode},
};
use crate::{Class, OracleKind, Signature, Usage, oracles::execution::PROGRAM, versions::VersionResult};

/// A report quotes this many lines from each end of LLVM's message.
const QUOTED: usize = 20;
/// The parts of a title have at most so many characters.
const LONGEST_HEADLINE: usize = 80;
const LONGEST_SUBJECT: usize = 50;
const SHOWN_CULPRITS: usize = 3;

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
    pub has_machine_test: bool,
    pub wrong_code: Option<String>,
    pub right_code: Option<String>,
}

impl Display for WriteUp<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Finding { pass, llvm_version, details, rank, .. } = self.finding;
        writeln!(f, "# {}\n", self.title())?;
        let pass = pass.as_ref().map(|pass| format!(" in the pass {}", code_span(pass))).unwrap_or_default();
        writeln!(f, "LLVM {llvm_version} {}{pass} on this input.\n", self.complaint())?;
        match &self.ir {
            Some(ir) => f.write_str(&fenced("llvm", ir))?,
            None => writeln!(f, "The input is the attached bitcode file.\n")?,
        }
        f.write_str(&fenced("sh", &self.command()))?;
        details.trigger.iter().try_for_each(|trigger| writeln!(f, "The trigger is {trigger}.\n"))?;
        writeln!(f, "Its priority is {}: {}.\n", rank.priority, rank.priority_reason)?;
        if let Some((status, reason)) = details.baseline.zip(details.baseline_reason.as_ref()) {
            writeln!(f, "On the baseline: {status}; {}.\n", escaped(reason))?;
        }
        self.culprits(f)?;
        if let Some(wrong_code) = &details.wrong_code {
            self.failing_run(f, wrong_code)?;
        } else {
            write!(f, "## Output\n\n{}", fenced("", &abridged(&self.message)))?;
        }
        self.backtrace(f)?;
        self.other_failures(f)?;
        self.versions(f)?;

        let reduced = if details.instructions.is_some() { ", which also reduced it" } else { "" };
        let how = match (details.llc_reproduces, &details.wrong_code) {
            (Some(true), _) => "with the command above",
            (_, Some(_)) => "with code from LLVM's C interface",
            (Some(false), _) => "through LLVM's C interface, but not with `llc`",
            (None, _) => "through LLVM's C interface",
        };
        writeln!(f, "A fuzzer found this: irfuzz {}{reduced}. It was reproduced {how}.", env!("CARGO_PKG_VERSION"))
    }
}

impl WriteUp<'_> {
    /// Such as "[X86] Crash in `combineAdd` for `add on i8`".
    fn title(&self) -> String {
        let Finding { component, signature_parts, details, .. } = self.finding;
        let headline = signature_parts.as_ref().map_or(self.finding.title(), Signature::headline);
        let subject = signature_parts.as_ref().and_then(|it| it.subject.as_ref()).map(ToString::to_string);
        let subject = subject.or_else(|| details.cause.as_ref()?.trigger_in_brief());
        let subject = subject.map(|it| format!(" for {}", code_span(&shortened(&it, LONGEST_SUBJECT))));
        let headline = shortened(headline.trim_end_matches(['!', '.']), LONGEST_HEADLINE);
        let is_plain = |word: &str| escaped(word) == word && !word.contains("::");
        let words = headline.split(' ').map(|word| if is_plain(word) { word.into() } else { code_span(word) });
        let mut title = Vec::from_iter(words).join(" ") + &subject.unwrap_or_default();
        title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        format!("[{component}] {title}")
    }

    /// The finding's command with only the name of each program and library, so that it suits any machine.
    fn command(&self) -> String {
        static LLVM: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r" --(llvm|baseline) (?:'[^']*'|\S+)").expect("it is valid"));
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(^|[|&;] |timeout \d+ |env \w+=\d+ )(?:'/[^']*/([^'/]+)'|/\S*/(\S+))").expect("it is valid")
        });
        let command = LLVM.replace_all(&self.finding.details.command, " --$1 path/to/$1");
        PATH.replace_all(&command, "$1$2$3").replace("rust-lld -flavor gnu", "ld.lld")
    }

    fn culprits(&self, f: &mut Formatter) -> fmt::Result {
        let details = &self.finding.details;
        let evidence = details.wrong_code.as_ref().and_then(|it| it.evidence.as_ref());
        let pass = details.culprit.as_ref().zip(evidence);
        let functions = Vec::from_iter(details.cause.iter().flat_map(|it| &it.culprits).take(SHOWN_CULPRITS));
        if pass.is_none() && functions.is_empty() {
            return Ok(());
        }
        writeln!(f, "## Culprit\n")?;
        pass.iter().try_for_each(|(pass, evidence)| writeln!(f, "{}. {evidence}\n", escaped(pass)))?;
        if !functions.is_empty() {
            writeln!(f, "These are suspects, the likeliest first. Each may only lead to the fault.\n")?;
            functions.iter().try_for_each(|it| writeln!(f, "1. {}. {}", code_span(&it.to_string()), it.method))?;
            writeln!(f)?;
        }
        if self.has_machine_test {
            writeln!(f, "`test.mir` has the machine IR before the pass, and runs that alone.\n")
        } else {
            Ok(())
        }
    }

    fn other_failures(&self, f: &mut Formatter) -> fmt::Result {
        let Details { targets, other_signatures, .. } = &self.finding.details;
        let targets = targets.iter().filter(|it| **it != self.target.to_string()).map(|it| ("On", it));
        let all = Vec::from_iter(targets.chain(other_signatures.iter().map(|it| ("As", it))));
        if all.is_empty() {
            return Ok(());
        }
        writeln!(f, "## Where else it fails\n")?;
        all.iter().try_for_each(|(word, text)| writeln!(f, "- {word} {}", code_span(text)))?;
        writeln!(f)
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
            (Class::OfOracle(_), Usage::Comparison(comparison)) => comparison.complaint,
            (Class::OfOracle(_), _) => "fails",
        }
    }

    fn failing_run(&self, f: &mut Formatter, WrongCode { mismatch, others, .. }: &WrongCode) -> fmt::Result {
        write!(f, "## The failing run\n\nNumbers are shown as their bits.\n\n{}", fenced("", &mismatch.to_string()))?;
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

fn code_span(text: &str) -> String {
    format!("`{}`", text.replace(['`', '\n'], "'"))
}

/// Ends a longer text after its last word that fits.
fn shortened(text: &str, most: usize) -> String {
    let Some((end, _)) = text.char_indices().nth(most) else { return text.into() };
    format!("{} …", text[..end].rsplit_once(' ').map_or(&text[..end], |(start, _)| start))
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
