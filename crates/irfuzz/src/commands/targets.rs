//! `irfuzz targets`

use std::io::{self, Write};

use anyhow::Result;
use irfuzz_llvm::{Instrumentation, ProcessorName, Target, Worker};

use crate::cli::{LlcArgs, LlvmArgs};

#[derive(clap::Args)]
pub struct Args {
    /// List the CPUs and features of this architecture
    triple: Option<Target>,
    /// The same, in the spelling of the other commands
    #[arg(short, long, alias = "mtriple", value_name = "TRIPLE", conflicts_with = "triple")]
    target: Option<Target>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: LlcArgs,
    #[command(flatten)]
    llvm: LlvmArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let llvm = args.llvm.find()?.0;
    let mut out = io::stdout().lock();
    let Some(mut target) = args.triple.clone().or(args.target.clone()) else {
        let (_, architectures) = irfuzz_llvm::architectures(&llvm)?;
        if args.json {
            return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&architectures)?)?);
        }
        return Ok(architectures.iter().try_for_each(|it| writeln!(out, "{:<14} {}", it.triple, it.description))?);
    };

    target.apply(&args.options.llc_arg)?;
    let mut worker = Worker::start(&llvm, &target, Instrumentation::Off)?;
    let processors = worker.processors()?;
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&processors)?)?);
    }
    writeln!(out, "CPUs of {}:", target.triple)?;
    processors.cpus.iter().try_for_each(|cpu| writeln!(out, "  {}", cpu.name))?;
    writeln!(out, "\nFeatures:")?;
    Ok(processors
        .features
        .iter()
        .try_for_each(|ProcessorName { name, description }| writeln!(out, "  {name:<32} {description}"))?)
}
