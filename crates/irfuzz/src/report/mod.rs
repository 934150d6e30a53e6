//! One HTML page about an output directory. It needs no LLVM to make, and no network to read.

mod patterns;

use std::{cmp::Reverse, collections::BTreeMap, fs, path::PathBuf};

use anyhow::Result;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::{
    chart::{Chart, Series},
    findings::{Finding, Folder, MESSAGE},
    stats::{self, Stats},
    store::Directory,
    triage::Class,
    view,
};

/// A page quotes at most so many characters of a file.
const QUOTED: usize = 6000;

#[derive(Serialize)]
struct Entry {
    id: String,
    #[serde(flatten)]
    finding: Finding,
    ir: String,
    message: String,
}

pub fn page(directory: &Directory) -> Result<String> {
    let (targets, mut all) = (Stats::all_in(directory)?, Folder::all_in(&directory.findings())?);
    all.sort_by_cached_key(|(_, it)| {
        (it.diagnosis.component.clone(), it.diagnosis.class, it.diagnosis.signature.clone())
    });
    let findings: Vec<_> = all.iter().map(|(folder, finding)| (folder.name(), finding.clone())).collect();
    let (bugs, rest): (Vec<_>, Vec<_>) = all.into_iter().map(entry).partition(|it| it.finding.is_bug());
    let (unsupported, doubtful): (Vec<_>, Vec<_>) =
        rest.iter().partition(|it| it.finding.diagnosis.class == Class::Unsupported);

    let (mut table, mut blocks) = (Vec::new(), Vec::new());
    for (path, stats) in &targets {
        let (timeline, name, size) =
            (stats::timeline(path)?, stats.target.as_str(), stats.coverage.table_size.max(1) as f64);
        table.push(Series {
            name,
            points: timeline.iter().map(|it| [it.seconds, 100.0 * it.table_read / size]).collect(),
        });
        blocks.push(Series { name, points: timeline.iter().map(|it| [it.seconds, it.blocks / 1000.0]).collect() });
    }
    let mut versions: Vec<_> = targets.iter().map(|(_, stats)| &stats.llvm_version).collect();
    versions.sort();
    versions.dedup();

    let mut environment = Environment::new();
    // The extension has every value escaped.
    environment.add_template("page.html", include_str!("page.html"))?;
    Ok(environment.get_template("page.html")?.render(context! {
        style => include_str!("style.css"),
        script => include_str!("search.js"),
        version => env!("CARGO_PKG_VERSION"),
        runs => targets.iter().map(|(_, stats)| stats.runs).sum::<u64>(),
        headings => view::HEADINGS,
        targets => targets.iter().map(|(_, it)| context!(name => it.target, cells => view::cells(it, &findings))).collect::<Vec<_>>(),
        charts => [Chart::new("Matcher table read", "%", &table), Chart::new("Basic blocks of LLVM", "k", &blocks)],
        by_component => tally(bugs.iter().map(|it| it.finding.diagnosis.component.clone())),
        by_class => tally(bugs.iter().map(|it| it.finding.diagnosis.class.to_string())),
        patterns => patterns::pack(directory, &targets)?,
        versions, bugs, doubtful, unsupported,
    })?)
}

/// A running campaign may move a finding's files at any moment.
fn entry((folder, finding): (Folder, Finding)) -> Entry {
    let quote = |path: PathBuf| {
        let bytes = Some(path)
            .filter(|_| finding.diagnosis.class != Class::Unsupported)
            .and_then(|it| fs::read(it).ok())
            .unwrap_or_default();
        let text = if crate::seeds::is_bitcode(&bytes) { "(bitcode)".into() } else { String::from_utf8_lossy(&bytes) };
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
    Entry { id: folder.name(), ir: quote(folder.best_input()), message: quote(folder.0.join(MESSAGE)), finding }
}

/// The commonest first.
fn tally(names: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}
