//! Inline assembly with real instructions, which go through the target's assembly parser. They are taken from what LLVM
//! prints for the corpus, so that irfuzz need know no target's syntax.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker};
use irfuzz_triage::Report;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashSet;

use super::source::{Generation, Input, Origin, Source, SourceFailure, WeightFactors};
use crate::weights::source::MINOR;

const LINES_OF_AN_INPUT: usize = 6;
/// This many parents are compiled in search of new instructions, before the source gives up its turn.
const ATTEMPTS: usize = 4;

pub struct Instructions {
    /// Has no instrumentation.
    worker: Rc<RefCell<Worker>>,
    /// The keyword of inline assembly for the syntax that the worker prints, unless that is the usual one.
    dialect: Option<&'static str>,
    /// The worker's, unless it is the campaign's.
    target: Option<Target>,
    /// The lines so far, without their digits.
    seen: FxHashSet<String>,
    waiting: Vec<String>,
}

/// An instruction may be wrong without those around it.
struct Quoted;

impl Origin for Quoted {
    fn is_trial(&self) -> bool {
        true
    }
}

impl Instructions {
    pub fn new(worker: Rc<RefCell<Worker>>) -> Self {
        Self { worker, dialect: None, target: None, seen: FxHashSet::default(), waiting: Vec::new() }
    }

    /// For X86's second syntax, which is the usual one in Rust and on Windows.
    pub fn in_intel_syntax(llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        let mut target = target.clone();
        target.apply(&["-x86-asm-syntax=intel"])?;
        let mut worker = Worker::start(llvm, &target, Instrumentation::Off)?;
        worker.limits = limits;
        Ok(Self { dialect: Some("inteldialect"), target: Some(target), ..Self::new(Rc::new(RefCell::new(worker))) })
    }

    fn collect(&mut self, assembly: &str) {
        let is_instruction = |line: &&str| line.starts_with(|first: char| first.is_ascii_alphabetic());
        let indented = assembly.lines().filter_map(|line| line.strip_prefix('\t')).filter(is_instruction);
        // Spaces lead up to a comment.
        for line in indented.filter_map(|line| line.split("  ").next()) {
            let is_portable = !line.contains(['"', '\\']) && !line.contains(".L");
            if is_portable && self.seen.insert(line.replace(|letter: char| letter.is_ascii_digit(), "")) {
                self.waiting.push(line.replace('\t', " "));
            }
        }
    }
}

impl Source for Instructions {
    fn name(&self) -> &'static str {
        self.dialect.unwrap_or("instructions")
    }

    fn base_weight(&self, _: WeightFactors) -> f64 {
        MINOR / 2.0
    }

    fn next(
        &mut self,
        Generation { mutator, corpus, failures, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        for _ in 0..ATTEMPTS {
            let Some(parent) = corpus.all.any(rng).filter(|_| self.waiting.len() < LINES_OF_AN_INPUT) else { break };
            let text = parent.text()?;
            let outcome = self.worker.borrow_mut().emit(text.as_bytes(), Emit::Assembly)?;
            match outcome {
                Outcome::Done(assembly) => self.collect(&String::from_utf8_lossy(&assembly)),
                Outcome::Failed(log) => {
                    failures.push(SourceFailure { text, report: Report::of_log(&log), target: self.target.clone() })
                }
                Outcome::Invalid(_) => {}
            }
        }
        let lines = self.waiting.split_off(self.waiting.len().saturating_sub(LINES_OF_AN_INPUT));
        Ok((!lines.is_empty())
            .then(|| Input::new(mutator.with_instructions(&lines, self.dialect, rng.random()), Quoted)))
    }

    fn sleep(&mut self) {
        self.worker.borrow_mut().sleep();
    }
}
