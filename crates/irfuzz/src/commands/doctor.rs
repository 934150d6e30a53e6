//! `irfuzz doctor`

use std::io::{self, Write};

use anyhow::Result;
use irfuzz_tools::doctor::{Checkup, DoctorCheck};

use crate::cli::TargetArgs;

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.num_args(1..).help("Check these targets [default: one for each backend]")))]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut targets = args.target.targets()?;
    if targets.is_empty() {
        targets.push(args.target.adjusted("all".parse()?)?);
    }
    let checkup = Checkup::of(&args.target.llvm.find()?.0, targets)?;
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&checkup)?)?);
    }
    Ok(print(&checkup, &mut out)?)
}

fn print(Checkup { llvm_version, origin, checks, targets }: &Checkup, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "LLVM {llvm_version} from {}\n", origin.display())?;
    checks.iter().try_for_each(|it| writeln!(out, "{:<22}{}", it.name, it.cell()))?;

    let width = targets.iter().map(|row| row.target.len()).max().unwrap_or(0);
    let line = |first: &str, checks: &[DoctorCheck], cell: fn(&DoctorCheck) -> String| {
        let cells = checks.iter().map(|it| format!("  {:>1$}", cell(it), it.name.len().max(7)));
        format!("{first:<width$}{}", String::from_iter(cells))
    };
    targets.iter().take(1).try_for_each(|row| writeln!(out, "\n{}", line("", &row.checks, |it| it.name.clone())))?;
    targets.iter().try_for_each(|row| writeln!(out, "{}", line(&row.target, &row.checks, DoctorCheck::cell)))?;

    // Each problem is told once, with the targets that have it.
    let of_targets = targets.iter().flat_map(|row| row.checks.iter().map(|check| (check, Some(row.target.as_str()))));
    let mut problems: Vec<(&DoctorCheck, Vec<&str>)> = Vec::new();
    for (check, target) in checks.iter().map(|check| (check, None)).chain(of_targets).filter(|(it, _)| !it.works) {
        match problems.iter_mut().find(|(other, _)| *other == check) {
            Some((_, targets)) => targets.extend(target),
            None => problems.push((check, Vec::from_iter(target))),
        }
    }
    for (DoctorCheck { name, problem, remedy, .. }, targets) in problems {
        let place = if targets.is_empty() { String::new() } else { format!(" ({})", targets.join(", ")) };
        writeln!(out, "\n{name}{place}: {}", problem.as_deref().unwrap_or_default())?;
        remedy.iter().try_for_each(|remedy| writeln!(out, "  to mend it, {remedy}"))?;
    }
    Ok(())
}
