//! `irfuzz reduce`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{
    cli::{LimitArgs, TargetArgs},
    examiner::Examiner,
    seeds::{self, Refusal},
    setup, store,
};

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
    let refused = |refusal: Refusal| anyhow!(refusal.line(&args.file));
    let input = seeds::read(&args.file).map_err(refused)?;
    let (llvm, target) = (setup::find_llvm(&args.target.llvm)?, args.target.target()?);
    let mut examiner = Examiner::new(&llvm, &target, args.limits.for_verdicts(input.len()), args.execute)?;
    setup::announce(&llvm, examiner.worker.backend().version);
    let Some(incident) = examiner.run(&input)?.map_err(refused)? else {
        let and = if args.execute { " and no run goes wrong" } else { "" };
        bail!("{} compiles for {target}{and}, so there is nothing to reduce", args.file.display())
    };
    let (diagnosis, before) = (incident.diagnosis, examiner.import(&input)?.map_err(refused)?.size());
    eprintln!("reducing {before} instructions, keeping {}: {}", diagnosis.class, diagnosis.signature);

    let reduced = examiner
        .reduce(&input, &diagnosis, None)?
        .context("the failure is flaky, or it needs debug information, which irfuzz drops")?;
    let text = reduced.to_string();
    if diagnosis.class.is_runaway() {
        let is_kept = matches!(examiner.run(text.as_bytes())?, Ok(Some(it)) if diagnosis.is_kept_by(&it.diagnosis));
        ensure!(is_kept, "a smaller input is slow but finishes, so this is slowness and no endless loop");
    }
    match args.output.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => store::write(path, text.trim_start())?,
        None => write!(io::stdout(), "{}", text.trim_start())?,
    }
    eprintln!("{} instructions are left", reduced.size());
    Ok(())
}
