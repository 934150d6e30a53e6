//! What a run prints when it is over.

use std::{
    io::{self, Write},
    path::Path,
};

use irfuzz_engine::{
    manager::TargetStatus,
    stats::{Stats, Yield},
};
use irfuzz_triage::{Class, Finding};

use super::table::{HEADINGS, cells};

/// `directory` is that of the findings.
pub fn print(
    rows: &[TargetStatus],
    findings: &[(String, Finding)],
    directory: &Path,
    out: &mut impl Write,
) -> io::Result<()> {
    for row in rows {
        let of = if rows.len() > 1 { format!("for {}: ", row.stats.target) } else { String::new() };
        row.seeds.iter().try_for_each(|counts| writeln!(out, "seeds          {of}{counts}"))?;
    }
    if let [row] = rows {
        print_one(&row.stats, &row.corpus, out)?;
    } else {
        let width = rows.iter().map(|row| row.stats.target.len()).max().unwrap_or(0);
        let mut line = |name: &str, cells: [String; 9]| {
            writeln!(out, "{name:<width$}{}", cells.map(|it| format!(" {it:>9}")).concat())
        };
        line("target", HEADINGS.map(String::from))?;
        rows.iter().try_for_each(|row| line(&row.stats.target, cells(&row.stats, findings)))?;
        for Stats { target, execution, .. } in rows.iter().map(|row| &row.stats) {
            execution.iter().try_for_each(|execution| writeln!(out, "executed       for {target}: {execution}"))?;
        }
    }
    print_findings(directory, findings, out)
}

fn print_one(stats: &Stats, corpus_path: &Path, out: &mut impl Write) -> io::Result<()> {
    let Stats { target, llvm_version, seconds, runs, failures, corpus, coverage, sources, strategies, .. } = stats;
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    let speed = stats.speed();
    writeln!(out, "runs           {runs} in {seconds:.1} s ({speed:.0} a second), of which {failures} failed")?;
    stats.execution.iter().try_for_each(|execution| writeln!(out, "executed       {execution}"))?;
    writeln!(out, "{coverage}")?;
    writeln!(out, "corpus         {corpus} files in {}", corpus_path.display())?;

    for (heading, rows) in [("source", sources), ("strategy", strategies)] {
        writeln!(out, "\n{heading:<11}     tried   found  yield  failed")?;
        for Yield { name, tried, found, failed } in rows {
            let percent = 100.0 * *found as f64 / (*tried).max(1) as f64;
            writeln!(out, "{name:<11} {tried:>9} {found:>7} {percent:>5.1}% {failed:>7}")?;
        }
    }
    Ok(())
}

fn print_findings(directory: &Path, findings: &[(String, Finding)], out: &mut impl Write) -> io::Result<()> {
    let (bugs, rest): (Vec<_>, Vec<_>) = findings.iter().partition(|(_, finding)| finding.is_bug());
    let unsupported = rest.iter().filter(|(_, finding)| finding.class == Class::Unsupported).count();
    let doubtful = rest.len() - unsupported;
    writeln!(
        out,
        "\nfindings       {} bugs, {doubtful} flaky or slow, {unsupported} unsupported, in {}",
        bugs.len(),
        directory.display()
    )?;
    for (id, finding) in bugs {
        let Finding { count, details, rank, signature, .. } = finding;
        writeln!(out, "{count:>8}x  {id:<26}  {:<9}  {:<6}  {signature:.140}", details.status, rank.priority)?;
    }
    let waiting = findings.iter().filter(|(_, finding)| finding.is_waiting()).count();
    if waiting > 0 {
        writeln!(
            out,
            "{waiting} are pending: `irfuzz findings --examine` confirms and reduces them all, and the next run begins with them"
        )?;
    }
    Ok(())
}
