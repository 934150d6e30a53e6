//! What a run prints when it is over.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use irfuzz_engine::{
    Shared,
    manager::TargetStatus,
    output::OutputDirectory,
    stats::{InputCounts, RunDescription, Stats, Yield},
};
use irfuzz_triage::{Class, Finding, MarkState, Ruling, Status};

use super::table::{HEADINGS, cells};

/// A list has this many findings that are pending. One cause of wrong code can give hundreds.
const MOST_PENDING: usize = 10;

/// The findings and the verdict come first. `yields` adds the tables of sources and strategies.
pub fn print(rows: &[TargetStatus], shared: &Shared, yields: bool, out: &mut impl Write) -> io::Result<()> {
    let findings = &shared.findings.met();
    match &shared.fixed {
        Some(fixed) => print_changes(&shared.directory, findings, &fixed.met(), out)?,
        None => print_findings(&shared.directory.findings(), findings, out)?,
    }
    print_counts("excused", shared.findings.excused.counts(), "`irfuzz findings --excused` has examples", out)?;
    writeln!(out, "verdict        {}\n", verdict(shared, findings))?;
    for row in rows {
        let of = if rows.len() > 1 { format!("for {}: ", row.stats.about.target) } else { String::new() };
        row.seeds.iter().try_for_each(|counts| writeln!(out, "seeds          {of}{counts}"))?;
    }
    if let [row] = rows {
        print_one(&row.stats, &row.corpus, out)?;
    } else if !rows.is_empty() {
        let width = rows.iter().map(|row| row.stats.about.target.len()).max().unwrap_or(0);
        let mut line = |name: &str, cells: [String; 9]| {
            writeln!(out, "{name:<width$}{}", cells.map(|it| format!(" {it:>9}")).concat())
        };
        line("target", HEADINGS.map(String::from))?;
        rows.iter().try_for_each(|row| line(&row.stats.about.target, cells(&row.stats, findings)))?;
        for Stats { about: RunDescription { target, .. }, execution, .. } in rows.iter().map(|row| &row.stats) {
            execution.iter().try_for_each(|execution| writeln!(out, "executed       for {target}: {execution}"))?;
        }
    }
    if let Some(focus) = rows.iter().filter_map(|row| row.stats.focus.clone()).reduce(|all, next| all.plus(next)) {
        write!(out, "\n{focus}")?;
    }
    let all = rows.iter().map(|row| row.stats.clone()).reduce(|all, next| all.beside(&next));
    all.filter(|_| yields).iter().try_for_each(|stats| print_yields(stats, out))
}

/// Says what the exit status will say, and why.
fn verdict(shared: &Shared, findings: &[(String, Finding)]) -> String {
    let Some(gate) = shared.gate() else {
        let open = findings.iter().filter(|(_, it)| it.is_bug() && (shared.fixed.is_none() || it.may_be_new()));
        return match open.map(|(_, it)| it.is_confirmed_bug()).max() {
            Some(true) => "bugs were found; they fail a job only with --fail-on-new",
            Some(false) => "failures were found, and are pending; they fail a job only with --fail-on-new",
            None => "no new bug was found",
        }
        .into();
    };
    let rulings = shared.findings.rulings(gate);
    match rulings.iter().filter(|(.., ruling)| *ruling == Ruling::Fails).count() {
        0 if rulings.is_empty() && shared.troubles().is_empty() => "passed: no new bug was found".into(),
        0 => "cannot tell: a finding is pending, or a part of the job was not done".into(),
        new => format!("failed: {new} new"),
    }
}

/// Prints one line, if there are any counts.
fn print_counts(
    heading: &str,
    counts: impl IntoIterator<Item = (impl Display, impl Display)>,
    remark: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let counts = Vec::from_iter(counts.into_iter().map(|(name, count)| format!("{count} {name}")));
    if counts.is_empty() { Ok(()) } else { writeln!(out, "{heading:<14} {}; {remark}", counts.join(", ")) }
}

/// `fixed` are the bugs that only the baseline has.
fn print_changes(
    directory: &OutputDirectory,
    findings: &[(String, Finding)],
    fixed: &[(String, Finding)],
    out: &mut impl Write,
) -> io::Result<()> {
    let with = |is_wanted: &dyn Fn(&Finding) -> bool| Vec::from_iter(findings.iter().filter(|(_, it)| is_wanted(it)));
    let is_open = |it: &Finding| it.is_bug() || it.is_waiting();
    let (pending, examined): (Vec<_>, Vec<_>) =
        with(&|it| it.is_regression() && is_open(it)).into_iter().partition(|(_, finding)| finding.is_waiting());
    let path = directory.findings();
    writeln!(out, "regressions    {} confirmed and {} pending, in {}", examined.len(), pending.len(), path.display())?;
    examined.into_iter().chain(pending.into_iter().take(MOST_PENDING)).try_for_each(|row| print_finding(row, out))?;

    let unjudged = with(&|it| it.may_be_new() && !it.is_regression() && is_open(it));
    let flaky = with(&|it| it.may_be_new() && it.details.status == Status::Flaky);
    for (heading, rows, remark) in [
        ("not compared", unjudged, "that the baseline was not seen to have; they count as new"),
        ("flaky", flaky, "that failed here alone, but too seldom to tell"),
    ] {
        if !rows.is_empty() {
            writeln!(out, "\n{heading:<14} {} {remark}", rows.len())?;
            rows.into_iter().try_for_each(|row| print_finding(row, out))?;
        }
    }
    writeln!(out, "\nfixed          {}, in {}", fixed.len(), directory.fixed().display())?;
    for (id, finding) in fixed {
        writeln!(out, "{:>8}x  {id:<26}  {:.140}", finding.count, finding.signature)?;
    }
    let old = with(&|it| !it.may_be_new() && it.is_bug()).len();
    writeln!(out, "\nold failures   {old} that the baseline has too; `irfuzz findings` lists them")
}

fn print_finding((id, finding): &(String, Finding), out: &mut impl Write) -> io::Result<()> {
    let Finding { count, details, rank, signature, mark, .. } = finding;
    let status = if mark.state == MarkState::New { details.status.to_string() } else { mark.state.to_string() };
    writeln!(out, "{count:>8}x  {id:<26}  {status:<9}  {:<6}  {signature:.140}", rank.priority)?;
    let reason = details.baseline_reason.as_ref().filter(|_| finding.may_be_new());
    reason.iter().try_for_each(|reason| writeln!(out, "{:11}baseline: {reason:.200}", ""))?;
    let is_denied = finding.is_new() && details.llc_reproduces == Some(false);
    if is_denied { writeln!(out, "{:11}`llc` does not show it, and may be from before the change", "") } else { Ok(()) }
}

fn print_one(stats: &Stats, corpus_path: &Path, out: &mut impl Write) -> io::Result<()> {
    let Stats { about: RunDescription { target, llvm_version, .. }, seconds, corpus, coverage, sources, .. } = stats;
    let InputCounts { runs, failures, refused, .. } = stats.inputs;
    let uncompiled: u64 = sources.iter().map(|source| source.failed).sum();
    writeln!(out, "target         {target} on LLVM {llvm_version}")?;
    writeln!(
        out,
        "runs           {runs} in {seconds:.1} s ({:.0} a second): {} compiled, {failures} failed, {refused} were \
         refused guesses and {} were slow or invalid",
        stats.speed(),
        runs.saturating_sub(uncompiled),
        uncompiled.saturating_sub(failures + refused),
    )?;
    stats.execution.iter().try_for_each(|execution| writeln!(out, "executed       {execution}"))?;
    print_counts("unchecked", &stats.inputs.unchecked, "these oracles could not judge so many inputs", out)?;
    writeln!(out, "{coverage}")?;
    writeln!(out, "corpus         {corpus} files in {}", corpus_path.display())
}

/// Each input has one source. A mutant counts for every strategy that had a part in it.
fn print_yields(Stats { sources, strategies, .. }: &Stats, out: &mut impl Write) -> io::Result<()> {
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
    let (pending, bugs): (Vec<_>, Vec<_>) = bugs.into_iter().partition(|(_, finding)| finding.is_waiting());
    writeln!(
        out,
        "findings       {} bugs, {} pending, {} flaky or slow, {unsupported} unsupported, in {}",
        bugs.len(),
        pending.len(),
        rest.len() - unsupported,
        directory.display()
    )?;
    bugs.iter().chain(pending.iter().take(MOST_PENDING)).try_for_each(|row| print_finding(row, out))?;
    if !pending.is_empty() {
        writeln!(
            out,
            "`irfuzz findings --examine` examines those that are pending, and the next run begins with them"
        )?;
    }
    Ok(())
}
