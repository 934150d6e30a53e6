//! Compiles an input with its debug information and without, and objects if the instructions differ.
//!
//! They do when a pass counts debug instructions, or stops at one. A build with `-g` then behaves differently from the
//! one whose bug it is meant to show.

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_llvm::{Emit, Limits, Llvm, Outcome, Target, Worker};
use regex::Regex;

use super::nondeterminism::{VARIES, varies};
use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{first_difference, llc_run},
    culprit::dumped_pass,
    import,
    signature::Symptom,
};

const NAME: &str = "debug-info";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "emits other code with debug information than without",
        compiles_once: false,
        suits: |_| true,
        prepare: |module| module.set_debug_info(true),
        lit_runs,
    }),
    start,
};

/// An instruction is indented, unlike a label, and has no dot in front, unlike a directive.
const INSTRUCTION: &str = r"^[[:blank:]]+[a-zA-Z@%]";
/// Debug information needs more of these labels, so their numbers differ.
const TEMPORARY: &str = r"tmp[0-9]+";
/// The lines of machine IR that are no code.
const DEBUG_LINES: &str = r"DBG_|CFI_INSTRUCTION|^\s*(?:#|;|$)";
/// What the other lines have from debug information, and the numbers that it may shift.
const DEBUG_PARTS: &str = r"(?:,? +debug-(?:location|instr-number)| +::|;).*|%\d+|^\d+B|\b(?:killed|dead) ";

fn lit_runs(target: &Target) -> Vec<String> {
    let llc = llc_run(target);
    let filter = format!("-asm-verbose=0 | grep -E '{}' | sed -E 's/{TEMPORARY}//g'", INSTRUCTION.replace('%', "%%"));
    vec![
        format!("{llc} {filter} > %t"),
        format!("opt -strip-debug < %s | {} {filter} | diff %t -", llc.trim_end_matches(" < %s")),
    ]
}

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let mut terse = target.clone();
    terse.apply(&["-asm-verbose=0"])?;
    Ok(Box::new(DebugInfoOracle { worker: artifacts.worker(llvm, &terse)?, last_pass: None }))
}

struct DebugInfoOracle {
    worker: Worker,
    /// The pass at fault in the last full check, or that none was found. Looking takes far longer than the rest, so a
    /// reduction assumes the same.
    last_pass: Option<Option<String>>,
}

impl Oracle for DebugInfoOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    fn check(&mut self, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        // An input with no debug information has none that could change its code.
        if !import::is_bitcode(input) && !String::from_utf8_lossy(input).contains("!llvm.dbg.cu") {
            return Ok(Verdict::Passes);
        }
        self.worker.limits = limits;
        let (input, added_lines) = import::with_data_layout(input, self.worker.backend());
        let stripped = match self.worker.upgrade(&input)? {
            Outcome::Done(text) => text.into_bytes(),
            failed => return Ok(Verdict::of_outcome(&failed, added_lines).by_oracle(NAME)),
        };
        let mut outputs = Vec::new();
        for input in [&input, &stripped] {
            match self.worker.emit(input, Emit::Assembly)? {
                Outcome::Done(assembly) => outputs.push(assembly),
                failed if outputs.is_empty() => return Ok(Verdict::of_outcome(&failed, added_lines)),
                Outcome::Invalid(_) => {
                    return Ok(Verdict::Unchecked("LLVM rejects the input without its debug information".into()));
                }
                failed => return Ok(Verdict::of_outcome(&failed, added_lines).by_oracle(NAME)),
            }
        }
        let code = Vec::from_iter(outputs.iter().map(|assembly| instructions(&String::from_utf8_lossy(assembly))));
        if code[0] == code[1] {
            return Ok(Verdict::Passes);
        }
        if varies(&mut self.worker, &stripped, Emit::Assembly, &outputs[1])? {
            return Ok(Verdict::Unchecked(VARIES.into()));
        }
        if depth != Depth::Reducing || self.last_pass.is_none() {
            self.last_pass = Some(self.diverging_pass(&input, &stripped)?);
        }
        let pass = self.last_pass.clone().flatten();
        let symptom = Symptom::FailedCheck {
            check: "the code first differs with debug information".into(),
            function: pass.clone(),
        };
        let message = first_difference([("With debug information", &code[0]), ("Without", &code[1])]);
        let report =
            Report::new(Class::OfOracle(NAME.into()), Signature::new(&self.worker.backend().name, symptom), message);
        Ok(Verdict::Fails(Report { pass, ..report }.into()).by_oracle(NAME))
    }
}

impl DebugInfoOracle {
    /// The pass after which the machine IR of some function differs for good. An earlier difference may be harmless.
    /// LLVM prints nothing after some passes, so the one at fault may be just before it.
    fn diverging_pass(&mut self, with: &[u8], without: &[u8]) -> Result<Option<String>> {
        let [with, without] = [self.dumps(with)?, self.dumps(without)?];
        let pairs = Vec::from_iter(with.iter().zip(&without));
        let functions = pairs.chunk_by(|(one, _), (next, _)| one.function == next.function);
        let lasting = functions.filter_map(|dumps| dumps.iter().rev().take_while(|(a, b)| a.code != b.code).last());
        Ok(lasting.map(|(dump, _)| dump.pass.clone()).next())
    }

    fn dumps(&mut self, input: &[u8]) -> Result<Vec<Dump>> {
        let outcome = self.worker.emit_with_options(input, Emit::Assembly, &["-print-after-all".into()])?;
        let Outcome::Done((_, log)) = outcome else { return Ok(Vec::new()) };
        Ok(log.split("# *** IR Dump After ").skip(1).filter_map(Dump::parse).collect())
    }
}

/// The machine IR of one function after one pass.
struct Dump {
    pass: String,
    function: String,
    code: Vec<String>,
}

impl Dump {
    fn parse(text: &str) -> Option<Self> {
        static RULES: LazyLock<[Regex; 2]> = LazyLock::new(|| [DEBUG_LINES, DEBUG_PARTS].map(regex));
        let [debug_lines, debug_parts] = &*RULES;
        let (title, rest) = text.split_once(" ***")?;
        let (function, rest) = rest.split_once("Machine code for function ")?.1.split_once(':')?;
        let body = rest.lines().skip_while(|line| !line.contains("bb.")).take_while(|line| !line.starts_with("# End"));
        let code = body.filter(|line| !debug_lines.is_match(line)).map(|line| debug_parts.replace_all(line, ""));
        let code = code.map(|line| line.trim().to_owned()).collect();
        Some(Self { pass: dumped_pass(title), function: function.into(), code })
    }
}

fn instructions(assembly: &str) -> Vec<String> {
    static RULES: LazyLock<[Regex; 2]> = LazyLock::new(|| [INSTRUCTION, TEMPORARY].map(regex));
    let [instruction, temporary] = &*RULES;
    assembly.lines().filter(|line| instruction.is_match(line)).map(|it| temporary.replace_all(it, "").into()).collect()
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}
