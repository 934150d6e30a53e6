//! `irfuzz reduce`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use irfuzz_triage::{
    LlvmToolchain, Reproducer, Verdict, files,
    import::{self, Refusal},
    oracles::{self, compilation, execution},
};
use tracing::info;

use crate::cli::{LimitArgs, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// An .ll or .bc file on which LLVM fails
    file: PathBuf,
    /// Where the reduced module goes [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also run the functions, and keep wrong code
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let refused = |refusal: Refusal| anyhow!(refusal.about(&args.file));
    let mut input = import::read(&args.file).map_err(refused)?;
    let (llvm, version) = args.target.llvm.find()?;
    let target = args.target.target()?;
    let kind = if args.execute { &execution::ORACLE } else { &compilation::ORACLE };
    let limits = args.limits.for_verdicts(input.len());
    let mut reproducer = Reproducer::start(LlvmToolchain::new(&llvm, version), kind, &target, limits, None)?;
    let mut verdict = reproducer.check_with_others(&oracles::comparisons(), &input)?;
    if let Some(with_caller) = reproducer.oracle.own_failing_input().filter(|_| verdict.report().is_none()) {
        info!("LLVM miscompiles irfuzz's call of a function, so that caller is added to the file");
        input = with_caller.to_string().into();
        verdict = reproducer.check(&input)?;
    }
    let report = match verdict {
        Verdict::Fails(report) => report,
        Verdict::Refused(refusal) => return Err(refused(refusal)),
        Verdict::Passes | Verdict::Unchecked(_) => {
            let and = if args.execute { " and no run goes wrong" } else { "" };
            bail!("{} compiles for {target}{and}, so there is nothing to reduce", args.file.display())
        }
    };
    let before = reproducer.import(&input)?.map_err(refused)?.size();
    info!("reducing {before} instructions, keeping {}: {}", report.class, report.signature);

    let reduced = reproducer.reduce(&input, &report, &Default::default(), || true)?;
    let reduced = reduced.context("the failure is flaky, or it needs debug information, which irfuzz drops")?;
    let text = reduced.to_string();
    if report.class.is_runaway() {
        let is_kept = reproducer.check(text.as_bytes())?.report().is_some_and(|other| report.is_kept_by(other));
        ensure!(is_kept, "a smaller input is slow but finishes, so this is slowness and no endless loop");
    }
    match args.output.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => files::write(path, text.trim_start())?,
        None => write!(io::stdout(), "{}", text.trim_start())?,
    }
    info!("{} instructions are left", reduced.size());
    Ok(())
}
