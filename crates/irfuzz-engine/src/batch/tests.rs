//! The batch runner, on a fake compiler.

use std::{borrow::Borrow, time::Duration};

use irfuzz_ir::Module;
use irfuzz_llvm::{Emit, Limits, Trace};
use irfuzz_triage::{
    Report,
    fake::{self, FakeCompiler},
};

use super::{BatchOutcome, BatchRunner, CoverageMeter, NoShortcuts, Shortcuts, SuspectAction};

struct Numbered(usize, Module);

impl Borrow<Module> for Numbered {
    fn borrow(&self) -> &Module {
        &self.1
    }
}

/// What became of each input, and then of each batch that fails only as a whole.
fn outcomes(instructions: &[&str], names_suspects: bool, shortcuts: &impl Shortcuts<Numbered>) -> Vec<String> {
    let mut fake = FakeCompiler::default();
    fake.names_suspects = names_suspects;
    let mut compiler =
        CoverageMeter::new(fake, Emit::Assembly, Limits { time: Duration::from_secs(12), ..Limits::default() });
    let inputs = instructions.iter().enumerate().map(|(number, name)| Numbered(number, fake::module(&[name])));
    let mut runner = BatchRunner::new(inputs, &compiler);
    let mut all = Vec::new();
    while let Some(outcome) = runner.next(&mut compiler, shortcuts).unwrap() {
        match outcome {
            BatchOutcome::Passed { inputs, .. } => all.extend(inputs.iter().map(|(input, _)| (input.0, "ok".into()))),
            BatchOutcome::Failed { input, text, verdict, .. } => {
                assert_eq!(text, input.1.to_string());
                all.push((input.0, verdict.report().unwrap().signature.to_string()));
            }
            BatchOutcome::FailedTogether { verdict, .. } => {
                all.push((usize::MAX, format!("together: {}", verdict.report().unwrap().signature)));
            }
            BatchOutcome::NotRetried { input, .. } => all.push((input.0, "not retried".into())),
            BatchOutcome::Dropped { input, .. } => all.push((input.0, "dropped".into())),
        }
    }
    all.sort();
    all.into_iter().map(|(_, outcome)| outcome).collect()
}

#[track_caller]
fn assert_outcomes(instructions: &[&str], expected: &[&str]) {
    for names_suspects in [true, false] {
        assert_eq!(outcomes(instructions, names_suspects, &NoShortcuts), expected, "{instructions:?} {names_suspects}");
    }
}

const UDIV: &str = "Fake: cannot expand udiv";
const UREM: &str = "Fake: cannot expand urem";

#[test]
fn a_crash_in_each_position_is_blamed_on_that_input_alone() {
    for position in 0..7 {
        let mut instructions = ["add"; 7];
        let mut expected = ["ok"; 7];
        instructions[position] = "udiv";
        expected[position] = UDIV;
        assert_outcomes(&instructions, &expected);
    }
}

#[test]
fn one_crash_hides_no_other() {
    for (first, second) in (0..5).flat_map(|first| (0..5).map(move |second| (first, second))).filter(|(a, b)| a != b) {
        let mut instructions = ["add"; 5];
        let mut expected = ["ok"; 5];
        (instructions[first], expected[first]) = ("udiv", UDIV);
        (instructions[second], expected[second]) = ("urem", UREM);
        assert_outcomes(&instructions, &expected);
    }
}

#[test]
fn a_failure_that_needs_two_functions_is_reported_once() {
    let together = "together: Fake: two shifts";
    assert_outcomes(&["shl", "add", "add", "lshr"], &["ok", "ok", "ok", "ok", together]);
    assert_outcomes(&["shl", "lshr", "add", "add"], &["ok", "ok", "ok", "ok", together]);
    assert_outcomes(&["shl", "lshr", "udiv", "add"], &["ok", "ok", UDIV, "ok", together]);
}

#[test]
fn a_hang_fails_alone_and_a_slow_input_gets_the_full_time() {
    assert_outcomes(&["add", "sdiv", "srem", "add"], &["ok", "Fake: hang in an unknown place", "ok", "ok"]);
}

#[test]
fn shortcuts_spare_the_inputs_before_a_suspect_and_the_suspect_itself() {
    struct Hasty;
    impl Shortcuts<Numbered> for Hasty {
        fn needs_retry(&self, trace: &Trace) -> bool {
            trace.entries.is_empty()
        }

        fn on_suspect(&self, _: &Numbered, _: &Trace, _: &str, report: &Report) -> SuspectAction {
            if report.class.is_runaway() { SuspectAction::Drop } else { SuspectAction::Blame }
        }
    }
    assert_eq!(outcomes(&["add", "udiv", "srem", "add"], true, &Hasty), ["not retried", UDIV, "dropped", "ok"]);
}
