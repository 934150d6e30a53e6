//! What a run prints when it is over.

use std::{
    io::{self, Write},
    path::Path,
};

use irfuzz_engine::{
    manager::TargetStatus,
    output::OutputDirectory,
    stats::{Stats, Yield},
};
use irfuzz_triage::{Class, Finding};

use super::table::{HEADINGS, cells};

/// A list of regressions has this many that are pending. One cause of wrong code can give hundreds.
const MOST_PENDING: usize = 10;

/// `fixed` are the bugs that only the baseline has, if there is a baseline.
pub fn print(
    rows: &[TargetStatus],
    findings: &[(String, Finding)],
    fixed: Option<&[(String, Finding)]>,
    directory: &OutputDirectory,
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
    if let Some(focus) = rows.iter().filter_map(|row| row.stats.focus.clone()).reduce(|all, next| all.plus(next)) {
        write!(out, "\n{focus}")?;
    }
    match fixed {
        Some(fixed) => print_changes(directory, findings, fixed, out),
        None => print_findings(&directory.findings(), findings, out),
    }
}

fn print_changes(
    directory: &OutputDirectory,
    findings: &[(String, Finding)],
    fixed: &[(String, Finding)],
    out: &mut impl Write,
) -> io::Result<()> {
    let with = |is_wanted: fn(&Finding) -> bool| {
        findings.iter().filter(move |(_, finding)| is_wanted(finding)).collect::<Vec<_>>()
    };
    let (pending, examined): (Vec<_>, Vec<_>) =
        with(|it| it.is_regression() && it.is_bug()).into_iter().partition(|(_, finding)| finding.is_waiting());
    writeln!(
        out,
        "\nregressions    {} confirmed and {} pending, in {}",
        examined.len(),
        pending.len(),
        directory.findings().display()
    )?;
    examined.into_iter().chain(pending.into_iter().take(MOST_PENDING)).try_for_each(|row| print_finding(row, out))?;
    let lists = [
        ("now rejected", with(|it| it.is_regression() && it.class == Class::Unsupported), directory.findings()),
        ("fixed", fixed.iter().collect(), directory.fixed()),
    ];
    for (heading, rows, path) in lists {
        writeln!(out, "\n{heading:<14} {}, in {}", rows.len(), path.display())?;
        rows.into_iter().try_for_each(|(id, finding)| {
            writeln!(out, "{:>8}x  {id:<26}  {:.140}", finding.count, finding.signature)
        })?;
    }
    let old = with(|it| !it.is_regression() && it.is_bug()).len();
    writeln!(out, "\nother bugs     {old} that the baseline has too, or cannot judge; `irfuzz findings` lists them")
}

fn print_finding((id, finding): &(String, Finding), out: &mut impl Write) -> io::Result<()> {
    let Finding { count, details, rank, signature, .. } = finding;
    writeln!(out, "{count:>8}x  {id:<26}  {:<9}  {:<6}  {signature:.140}", details.status, rank.priority)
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
    bugs.into_iter().try_for_each(|row| print_finding(row, out))?;
    let waiting = findings.iter().filter(|(_, finding)| finding.is_waiting()).count();
    if waiting > 0 {
        writeln!(
            out,
            "{waiting} are pending: `irfuzz findings --examine` confirms and reduces them all, and the next run begins with them"
        )?;
    }
    Ok(())
}
