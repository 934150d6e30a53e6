//! `irfuzz repro`

mod results;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use irfuzz_llvm::{Llvm, Version, shell_words};
use irfuzz_triage::{
    Case, Circumstance, Examined, Inapplicable, Inspector, IrVocabulary, LlvmToolchain, Objection, Toolchain, Workshop,
    applicable, classify, import,
    versions::{Trend, VersionResult},
};

use self::results::{FailureResult, LlvmResult, ReproSummary};
use crate::{
    cli::{BUG_FOUND, BaselineArgs, LimitArgs, TargetArgs},
    view,
};

/// A failing input is reduced for at most this long, to find the subject of its signature and its priority.
const REDUCTION_TIME: Duration = Duration::from_secs(10);
/// Once the exit status is sure, further failures are examined only until this much time has passed.
const EXAMINATION_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// An .ll or .bc file
    file: PathBuf,
    /// Also run each function, and compare what it does with an interpreter
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    baseline: BaselineArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let input = import::read(&args.file).map_err(|refusal| anyhow!(refusal.about(&args.file)))?;
    let target = args.target.target()?;
    let mut results = Vec::new();
    let mut standings = Vec::new();
    for (llvm, version) in args.baseline.attach(args.target.llvm.find_all()?)? {
        let result = applicable(args.result_of(&llvm, version, &input));
        llvm.check_unchanged()?;
        let result = result?.unwrap_or_else(|reason| LlvmResult::not_applicable(version, reason.to_string()));
        standings.push((version, result.main.class.clone()));
        results.push(result);
    }
    let trend = Trend::of(standings);
    results.iter_mut().for_each(|result| result.main.apply(trend));
    let first = results.iter().find(|result| result.main.class != VersionResult::NotApplicable);
    let first = first.ok_or_else(|| anyhow!(results[0].main.message.clone()))?;
    let summary = ReproSummary {
        first,
        llc_args: target.llc_args(),
        command: results.iter().find(|result| result.main.signature.is_some()).unwrap_or(first).main.command.clone(),
        llvms: &results,
        trend: trend.map(|trend| trend.to_string()),
    };

    view::print(|out| {
        if args.json { writeln!(out, "{}", serde_json::to_string_pretty(&summary)?) } else { summary.print(out) }
    })?;
    Ok(if results.iter().any(|result| result.main.counts()) { ExitCode::from(BUG_FOUND) } else { ExitCode::SUCCESS })
}

impl Args {
    fn result_of(&self, llvm: &Llvm, version: Version, input: &[u8]) -> Result<LlvmResult> {
        let toolchain = LlvmToolchain::new(llvm, version)?;
        let inspector = Inspector {
            toolchain: Arc::clone(&toolchain) as _,
            target: self.target.target()?,
            limits: self.limits.for_verdicts(input.len()),
            executes: self.execute,
        };
        let inspection = inspector.inspect(input)?.map_err(|refusal| Inapplicable(refusal.about(&self.file)))?;
        let start = if self.file.to_string_lossy().starts_with('-') { "." } else { "" };
        let file = shell_words(&[Path::new(start).join(&self.file)]);

        let started = Instant::now();
        let mut workshop = Workshop::new(Arc::clone(&inspector.toolchain), inspector.limits);
        let mut failures = Vec::<FailureResult>::new();
        for objection in &inspection.objections {
            let has_time = started.elapsed() < EXAMINATION_TIME || !failures.iter().any(FailureResult::counts);
            let mut failure = examine(&inspector, &mut workshop, objection, has_time)?;
            // The command is `llc`'s, unless only a comparison shows the failure.
            failure.command = match objection.kind.is_llc() || objection.report.mismatch.is_some() {
                true => toolchain.llc_command(&objection.target, &file),
                false => toolchain.command(objection.kind, &objection.target, &objection.report.class, &file),
            };
            failures.push(failure);
        }
        let mut result = LlvmResult::new(version, &inspection, failures, self.execute);
        if result.main.command.is_empty() {
            result.main.command = toolchain.llc_command(&inspector.target, &file);
        }
        Ok(result)
    }
}

/// Without time, the failure is only compared with the baseline and classified.
fn examine(
    inspector: &Inspector,
    workshop: &mut Workshop,
    objection: &Objection,
    has_time: bool,
) -> Result<FailureResult> {
    let mut case = Case {
        reproducer: workshop.take(objection.kind, &objection.target)?,
        workshop,
        known: &[],
        input: objection.input.clone(),
        varied_from: None,
        describes_old: true,
        vocabulary: &IrVocabulary::default(),
        reduction_time: REDUCTION_TIME,
    };
    let examined = has_time.then(|| case.examine(objection.report.clone())).transpose()?;
    let classified = match examined {
        Some(Examined::Bug(bug)) => {
            // What the user has asked to compile stands, whatever `llc` says.
            let is_further = objection.target != inspector.target;
            match bug.excused_by_evidence(&case.reproducer.backend().name).filter(|_| is_further) {
                Some(classified) => classified,
                None => return Ok(FailureResult::of_bug(objection, *bug)),
            }
        }
        Some(Examined::Excused(classified)) if !classified.has_gone() => *classified,
        // LLVM was seen to fail on the user's file, and that stands even if it does not each time.
        _ => {
            let report = case.reproducer.compare(&objection.input, objection.report.clone())?;
            classify(report, Circumstance::Plain, &case.reproducer.backend().name)
        }
    };
    Ok(FailureResult::of_classified(objection, classified))
}
