//! One HTML page about an output directory. It needs no LLVM to make, and no network to read.

mod patterns;
mod sweep;

use std::{cmp::Reverse, collections::BTreeMap, fs, path::PathBuf};

use anyhow::Result;
use irfuzz_bench::chart::{Chart, Series};
use irfuzz_engine::{
    output::OutputDirectory,
    stats::{self, Stats},
    sweep::SweepMatrix,
};
use irfuzz_triage::{Class, Finding, Folder, import};
use minijinja::{Environment, context};
use serde::Serialize;

use self::sweep::SweepTable;
use crate::view;

/// A page quotes at most this many characters of a file.
const QUOTED: usize = 6000;

#[derive(Serialize)]
struct ShownFinding {
    id: String,
    #[serde(flatten)]
    finding: Finding,
    ir: String,
    message: String,
}

pub fn page(directory: &OutputDirectory) -> Result<String> {
    let targets = Stats::all_in(directory)?;
    let mut all = Folder::all_in(&directory.findings())?;
    all.sort_by_cached_key(|(_, it)| it.importance());
    let findings: Vec<_> = all.iter().map(|(folder, finding)| (folder.name(), finding.clone())).collect();
    let (bugs, rest): (Vec<_>, Vec<_>) = all.into_iter().map(show).partition(|it| it.finding.is_bug());
    let (pending, bugs): (Vec<_>, Vec<_>) = bugs.into_iter().partition(|it| it.finding.is_waiting());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) = rest.iter().partition(|it| it.finding.class == Class::Unsupported);

    let mut table = Vec::new();
    let mut blocks = Vec::new();
    let mut matrices = Vec::new();
    for (path, stats) in &targets {
        let timeline = stats::timeline(path)?;
        let name = stats.about.target.as_str();
        matrices.extend(SweepMatrix::load(path)?.map(|matrix| (name, matrix)));
        let size = stats.coverage.table_size.max(1) as f64;
        table.push(Series {
            name,
            points: timeline.iter().map(|it| [it.seconds, 100.0 * it.table_read / size]).collect(),
        });
        blocks.push(Series { name, points: timeline.iter().map(|it| [it.seconds, it.blocks / 1000.0]).collect() });
    }
    let mut versions: Vec<_> = targets.iter().map(|(_, stats)| &stats.about.llvm_version).collect();
    versions.sort();
    versions.dedup();

    let mut environment = Environment::new();
    // The extension has every value escaped.
    environment.add_template("page.html", include_str!("page.html"))?;
    Ok(environment.get_template("page.html")?.render(context! {
        style => include_str!("style.css"),
        script => include_str!("search.js"),
        filter => include_str!("filter.js"),
        version => env!("CARGO_PKG_VERSION"),
        runs => targets.iter().map(|(_, stats)| stats.inputs.runs).sum::<u64>(),
        headings => view::HEADINGS,
        targets => targets.iter().map(|(_, it)| context!(name => it.about.target, cells => view::cells(it, &findings))).collect::<Vec<_>>(),
        aims => targets.iter().filter_map(|(_, it)| Some(context!(name => it.about.target, focus => it.focus.as_ref()?))).collect::<Vec<_>>(),
        charts => [Chart::new("Matcher table read", "%", &table), Chart::new("Basic blocks of LLVM", "k", &blocks)],
        by_component => tally(bugs.iter().map(|it| it.finding.component.clone())),
        by_priority => tally(bugs.iter().map(|it| it.finding.rank.priority.to_string())),
        by_class => tally(bugs.iter().map(|it| it.finding.class.to_string())),
        sweeps => matrices.iter().map(|(name, matrix)| SweepTable::new(name, matrix)).collect::<Vec<_>>(),
        patterns => patterns::pack(directory, &targets)?,
        versions, bugs, pending, doubtful, unsupported,
    })?)
}

/// A running campaign may move a finding's files at any moment.
fn show((folder, finding): (Folder, Finding)) -> ShownFinding {
    let quote = |path: PathBuf| {
        let bytes = Some(path)
            .filter(|_| finding.class != Class::Unsupported)
            .and_then(|it| fs::read(it).ok())
            .unwrap_or_default();
        let text = if import::is_bitcode(&bytes) { "(bitcode)".into() } else { String::from_utf8_lossy(&bytes) };
        let letters: Vec<_> = text.trim().chars().collect();
        match letters.len().checked_sub(QUOTED) {
            Some(excess @ 1..) => {
                [&letters[..QUOTED / 2], &['\n', '…', '\n'], &letters[QUOTED / 2 + excess..]].concat()
            }
            _ => letters,
        }
        .into_iter()
        .collect()
    };
    ShownFinding { id: folder.name(), ir: quote(folder.best_input()), message: quote(folder.message()), finding }
}

/// The commonest first.
fn tally(names: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}
