//! Makes a lit test that runs one machine pass on the machine IR that comes before it.

use anyhow::Result;
use irfuzz_llvm::{EMPTY, Emit, Limits, Llc, Target, shell_words};

use crate::{
    Class, Report,
    culprit::is_selection,
    file_check::{forbidding, without_directives},
};

pub struct MachineTest<'a> {
    pub llc: &'a Llc,
    pub target: &'a Target,
    pub limits: Limits,
}

/// The title of the pass in which LLVM has failed, or after which its verifier has objected.
pub fn faulty_pass(report: &Report) -> Option<&str> {
    match report.class {
        Class::Verifier => report.message.lines().find_map(|line| line.strip_prefix("# After ")),
        Class::Hang | Class::OutOfMemory => None,
        _ => report.pass.as_deref(),
    }
}

impl MachineTest<'_> {
    /// Gives nothing unless the pass with this title works on machine IR, and the test is seen to fail.
    pub fn of(&self, input: &[u8], title: &str, report: &Report) -> Result<Option<String>> {
        if is_selection(title) {
            return Ok(None);
        }
        let args = Target { emit: Emit::Assembly, ..self.target.clone() }.llc_args();
        let with = |more: &[&str]| Vec::from_iter(args.iter().cloned().chain(more.iter().map(|&it| it.into())));
        let pipeline = self.llc.printed(&with(&["-print-before-all"]), EMPTY.as_bytes(), self.limits)?;
        let heading = format!("# *** IR Dump Before {title} (");
        let instances = pipeline.lines().filter_map(|line| Some(line.strip_prefix(&heading)?.split_once(')')?.0));
        for (number, name) in instances.enumerate() {
            let stop = with(&[&format!("-stop-before={name},{number}"), "-simplify-mir"]);
            let Ok(before) = self.llc.output(&stop, input, self.limits)? else { continue };
            let alone = with(&[&format!("-run-pass={name}")]);
            let after = self.llc.output(&[&alone[..], &["-x=mir".into()]].concat(), &before, self.limits)?;
            let before = String::from_utf8_lossy(&before);
            let check = match after {
                Err(log) if report.agrees_with(&Report::of_log(&log)) => "CHECK: name:".into(),
                Ok(after) if report.class == Class::WrongCode => {
                    let after = String::from_utf8_lossy(&after);
                    if body_of(&after) == body_of(&before) {
                        continue;
                    }
                    forbidding(&body_of(&after))
                }
                _ => continue,
            };
            let run = format!("llc {} -o - %s | FileCheck %s", shell_words(&alone).replace('%', "%%"));
            return Ok(Some(format!("# RUN: {run}\n\n# {check}\n\n{}", without_directives(&before))));
        }
        Ok(None)
    }
}

/// The instructions of each function.
fn body_of(machine_ir: &str) -> Vec<Vec<&str>> {
    let bodies = machine_ir.split("\nbody:").skip(1);
    let is_instruction =
        |line: &&str| line.starts_with("    ") && !line.contains("liveins:") && !line.contains("successors:");
    let blocks = bodies.flat_map(|body| body.split("\n...").next().unwrap_or_default().split("\n  bb."));
    blocks.map(|block| Vec::from_iter(block.lines().filter(is_instruction))).filter(|it| !it.is_empty()).collect()
}
