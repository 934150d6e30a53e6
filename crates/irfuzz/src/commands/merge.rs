//! `irfuzz merge`
//!
//! A count in the result is the sum over the sources, or what it was before if that is more. So merging the same
//! directories again, as they grow, counts nothing twice.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::{
    findings::Folder,
    progress::Progress,
    selection::Selection,
    stats::{Stats, TIMELINE},
    store::{self, Directory, Store},
};

#[derive(clap::Args)]
pub struct Args {
    /// Output directories, or directories that shards share. They are only read, and may be in use
    #[arg(required = true, value_name = "DIR")]
    sources: Vec<PathBuf>,
    /// The output directory that gets all they have
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let mut sources = Vec::new();
    for path in &args.sources {
        let shards = Directory::shards_in(path)?;
        sources.extend(if shards.is_empty() { Some(Directory::open(path)?) } else { Directory::at(path)? });
        sources.extend(shards);
    }
    let output = Directory::create(&args.output)?;
    let mut seen = vec![fs::canonicalize(output.path())?];
    sources.retain(|source| {
        fs::canonicalize(source.path()).is_ok_and(|path| (!seen.contains(&path)).then(|| seen.push(path)).is_some())
    });

    let mut targets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for source in &sources {
        source.targets()?.into_iter().for_each(|path| targets.entry(store::name_of(&path)).or_default().push(path));
        copy_missing(&source.tables(), &output.tables())?;
    }
    let (mut progress, mut files) = (Progress::new("merging", targets.len()), 0);
    for (name, parts) in &targets {
        progress.step();
        let store = output.claim(name)?;
        parts.iter().try_for_each(|part| copy_missing(&store::corpus_of(part), &store.corpus()))?;
        store.recount()?;
        merge_figures(parts, &store)?;
        files += store.corpus_size();
    }
    drop(progress);
    let (bugs, path) = (merge_findings(&sources, &output)?, args.output.display());
    Ok(writeln!(
        io::stdout(),
        "merged {} directories into {path}: {} targets, {files} files, {bugs} bugs",
        sources.len(),
        targets.len()
    )?)
}

/// For files whose names stand for their contents.
fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    store::create_directory(to)?;
    for file in store::list(from)?.into_iter().filter(|file| file.is_file()) {
        let copy = to.join(file.file_name().unwrap_or_default());
        if !copy.exists() {
            store::copy(&file, &copy)?;
        }
    }
    Ok(())
}

/// Only LLVM could say what the files cover together, so the coverage is that of the best part. The patterns are known
/// one by one, and are joined. Coverage under another version of LLVM than the newest is left out.
fn merge_figures(parts: &[PathBuf], store: &Store) -> Result<()> {
    let load = |path: &PathBuf| Some(Stats::load(path).transpose()?.map(|stats| (stats, path.clone())));
    let (before, mut parts) =
        (load(&store.path().into()).transpose()?, parts.iter().filter_map(load).collect::<Result<Vec<_>>>()?);
    let sum = parts.iter().fold(Stats::default(), |sum, (stats, _)| Stats {
        seconds: sum.seconds.max(stats.seconds),
        ..stats.after(&sum)
    });
    let counts = before.iter().map(|(stats, _)| stats.clone()).find(|before| before.runs > sum.runs).unwrap_or(sum);
    parts.extend(before);
    let merit = |stats: &Stats| (irfuzz_llvm::Version::parse(&stats.llvm_version), stats.coverage.table_read);
    let Some((best, best_path)) = parts.iter().max_by_key(|(stats, _)| merit(stats)) else { return Ok(()) };

    let (mut coverage, mut selection) = (best.coverage, Selection::load(best_path)?);
    for (stats, path) in parts.iter().filter(|(stats, _)| stats.llvm_version == best.llvm_version) {
        coverage = coverage.or_more(stats.coverage);
        if let Some(other) = Selection::load(path)? {
            selection = selection.map(|it| it.join(&other));
        }
    }
    coverage.patterns_selected = coverage.patterns_selected.max(selection.as_ref().map(Selection::covered));
    selection.iter().try_for_each(|selection| selection.save(store))?;
    if best_path.join(TIMELINE).exists() {
        store::copy(&best_path.join(TIMELINE), &store.path().join(TIMELINE))?;
    }
    Stats { coverage, llvm_version: best.llvm_version.clone(), ..counts }.save(store)
}

/// Gives the number of bugs.
fn merge_findings(sources: &[Directory], output: &Directory) -> Result<usize> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for source in sources {
        let _lock = store::lock(&source.findings());
        for (from, mut finding) in Folder::all_in(&source.findings())? {
            let to = Folder(output.findings().join(from.name()));
            let (_lock, there, count) = (to.lock(), to.load()?, counts.entry(from.name()).or_default());
            *count += finding.count;
            let is_better = there.as_ref().is_none_or(|there| finding.merit() > there.merit());
            finding.count = *count;
            if let Some(mut other) = there {
                if !is_better {
                    std::mem::swap(&mut finding, &mut other);
                }
                finding.count = finding.count.max(other.count);
                finding.details.backends.extend(other.details.backends);
            }
            if is_better { to.copy_from(&from, &finding) } else { to.save(&finding) }?;
        }
    }
    Ok(Folder::all_in(&output.findings())?.iter().filter(|(_, finding)| finding.is_bug()).count())
}
