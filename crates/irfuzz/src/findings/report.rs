//! Writes a finding up as an issue for LLVM's tracker, and as a test for lit.

use std::fmt::Write;

use anyhow::Result;

use super::{Finding, Folder, PROGRAM, Status, WrongCode};
use crate::{store, triage::Class};

/// A report quotes this many lines from each end of LLVM's message.
const QUOTED: usize = 20;

/// Only a confirmed bug gets them.
pub fn write_report(folder: &Folder, finding: &Finding) -> Result<()> {
    if !finding.is_bug() || finding.details.status != Status::Confirmed {
        return Ok(());
    }
    let (path, target) = (folder.best_input(), finding.target()?);
    let ir = if path.extension().is_some_and(|it| it == "ll") {
        Some(String::from_utf8_lossy(&std::fs::read(&path)?).into_owned())
    } else {
        None
    };
    let message = store::read_text(&folder.0.join(super::MESSAGE))?.unwrap_or_default();
    let (diagnosis, details) = (&finding.diagnosis, &finding.details);
    let title = diagnosis.signature.strip_prefix(&format!("{}: ", diagnosis.component)).unwrap_or(&diagnosis.signature);

    let mut text = format!("# [{}] {}\n\n", diagnosis.component, escaped(title));
    let pass = diagnosis.pass.as_ref().map(|pass| format!(" in the pass \"{}\"", escaped(pass))).unwrap_or_default();
    writeln!(text, "LLVM {} {}{pass} on this input.\n", finding.llvm_version, event(diagnosis.class))?;
    match &ir {
        Some(ir) => text += &fenced("llvm", ir),
        None => text += "The input is the attached bitcode file.\n\n",
    }
    text += &fenced("sh", &target.command(&store::name_of(&path)));
    text += &match &details.wrong_code {
        Some(wrong_code) => failing_run(folder, wrong_code)?,
        None => format!("## Output\n\n{}", fenced("", &abridged(&message))),
    };
    // The assembler's stack says nothing of how the text came about.
    let is_rejected_assembly = details.assemble && diagnosis.class == Class::Verifier;
    if !diagnosis.backtrace.is_empty() && !is_rejected_assembly {
        let frames: Vec<_> =
            diagnosis.backtrace.iter().enumerate().map(|(depth, frame)| format!("#{depth} {frame}")).collect();
        let heading =
            if diagnosis.class.is_runaway() { "Frames common to all samples of the stack" } else { "Backtrace" };
        text += &format!("## {heading}\n\n{}", fenced("", &frames.join("\n")));
    }
    text += "## Versions\n\n";
    let mut versions = details.versions.clone();
    versions.entry(finding.llvm_version.clone()).or_insert(diagnosis.class.to_string());
    versions.iter().try_for_each(|(version, result)| writeln!(text, "- {version}: {result}"))?;
    text += if versions.len() == 1 { "\nNo other version was tried.\n\n" } else { "\n" };
    let reduced = if details.instructions.is_some() { ", which also reduced it" } else { "" };
    let how = if details.llc_reproduces == Some(true) {
        "with the command above"
    } else if finding.is_wrong_code() {
        "with code from LLVM's C interface"
    } else {
        "through LLVM's C interface, but not with `llc`"
    };
    writeln!(text, "A fuzzer found this: irfuzz {}{reduced}. It was reproduced {how}.", env!("CARGO_PKG_VERSION"))?;
    store::write(&folder.0.join("report.md"), text)?;

    // What right code looks like is for whoever mends the backend to say.
    let Some(ir) = ir.filter(|_| !finding.is_wrong_code()) else { return Ok(()) };
    let test = format!(
        "; RUN: {}\n\n; This must compile. LLVM {} gave: {title}\n\n{}",
        target.command("< %s"),
        finding.llvm_version,
        ir.trim_start()
    );
    store::write(&folder.0.join("test.ll"), test)
}

fn failing_run(folder: &Folder, WrongCode { mismatch, program_command, others }: &WrongCode) -> Result<String> {
    let mut text =
        format!("## The failing run\n\nNumbers are shown as their bits.\n\n{}", fenced("", &mismatch.to_string()));
    if let Some((command, program)) = program_command.as_ref().zip(store::read_text(&folder.0.join(PROGRAM))?) {
        writeln!(text, "## Reproducer\n\n`{PROGRAM}` makes that call, and exits with 0 unless it goes wrong.\n")?;
        text += &(fenced("llvm", &program) + &fenced("sh", command));
    }
    text += "## Other options and targets\n\n`ok` means that the code agrees with irfuzz's interpreter.\n\n";
    others.iter().try_for_each(|(target, result)| writeln!(text, "- `{target}`: {result}"))?;
    Ok(text + "\n")
}

fn event(class: Class) -> &'static str {
    match class {
        Class::WrongCode => "emits wrong code",
        Class::Crash => "crashes",
        Class::Assertion => "fails an assertion",
        Class::FatalError | Class::Unsupported => "stops with a fatal error",
        Class::MissingPattern => "cannot select an instruction",
        Class::Verifier => "rejects its own code",
        Class::Hang => "does not finish",
        Class::OutOfMemory => "runs out of memory",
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
