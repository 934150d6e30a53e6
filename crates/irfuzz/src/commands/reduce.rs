//! `irfuzz reduce`

use std::{
    cell::RefCell,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use irfuzz_engine::countdown::Pace;
use irfuzz_triage::{
    Inspector, LlvmToolchain, Objection, Reduction, files,
    import::{self, Refusal},
};
use tracing::info;

use crate::cli::{Interrupts, LimitArgs, TargetArgs};

const PROGRESS_PERIOD: Duration = Duration::from_secs(2);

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

pub fn run(args: &Args) -> Result<ExitCode> {
    let refused = |refusal: Refusal| anyhow!(refusal.about(&args.file));
    let file = import::read(&args.file).map_err(refused)?;
    let (llvm, version) = args.target.llvm.find()?;
    let inspector = Inspector {
        toolchain: LlvmToolchain::new(&llvm, version)?,
        target: args.target.target()?,
        limits: args.limits.for_verdicts(file.len()),
        executes: args.execute,
    };
    let objection = inspector.first_objection(&file)?.map_err(refused)?;
    let Some(Objection { kind, target, input, mut report, .. }) = objection else {
        let and = if args.execute { " and no run goes wrong" } else { "" };
        bail!("{} compiles for {}{and}, so there is nothing to reduce", args.file.display(), inspector.target)
    };
    if report.with_caller.take().is_some() {
        info!("LLVM gets irfuzz's call of a function wrong, so that caller is added to the file");
    }
    let mut reproducer = inspector.start(kind, &target)?;
    let interrupts = Interrupts::catch()?;
    info!("keeping {}: {}", report.class, report.signature);
    let pace = RefCell::new(Pace::every(PROGRESS_PERIOD));
    let goes_on = |size| {
        if pace.borrow_mut().is_due() {
            info!("{size} instructions so far");
        }
        interrupts.status().is_none()
    };
    let vocabulary = &Default::default();
    let reduced =
        Reduction { reproducer: &mut reproducer, report: &report, vocabulary, goes_on: &goes_on, has_slipped: None }
            .run(&input)?;
    let reduced = reduced.context("the failure is flaky, or it needs debug information, which irfuzz drops")?;
    let text = reduced.to_string();
    if report.class.is_runaway() && interrupts.status().is_none() {
        let is_kept = reproducer.check(text.as_bytes())?.report().is_some_and(|other| report.is_kept_by(other));
        ensure!(is_kept, "a smaller input is slow but finishes, so this is slowness and no endless loop");
    }
    match args.output.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => files::write(path, text.trim_start())?,
        None => write!(io::stdout(), "{}", text.trim_start())?,
    }
    info!("{} instructions are left", reduced.size());
    Ok(interrupts.status().map_or(ExitCode::SUCCESS, ExitCode::from))
}
